import { overlaps } from "../../cidr.ts";
import type { Kube } from "../../clients/kube.ts";
import { NotYet } from "../../clients/patience.ts";
import { systemctl } from "../../clients/systemd.ts";
import type { HostSubnet } from "../../config/rules/ranges.ts";
import { formatTaint, type Taint } from "../../config/schema/node.ts";
import { Exit, Failure } from "../../errors.ts";
import { whileAlive } from "../health.ts";
import { connectAsNode } from "../join/node-certificate.ts";
import { type Context, type Kind, type Placement, place, type Resource } from "../resource.ts";
import { type NodeObject, nodePath } from "./object.ts";

/** The Node exists, with the config's labels. The kubelet creates it; the agent keeps it up to date. */
export interface RegistrationResource extends Resource {
  kind: "registration";
  name: string;
  labels: Record<string, string>;
  taints: Taint[];
  /** Set if the Node's pod range is wanted for a bridge: the subnets that it must stay clear of. */
  bridgeBeside?: HostSubnet[];
  timeoutMs: number;
}

export function registration(
  fields: Omit<RegistrationResource, keyof Resource>,
  placement: Placement,
): RegistrationResource {
  return { ...place("registration", "node registration", placement), ...fields };
}

/** What the Node was last seen to have from us. Without it, a label of ours could not be told from an admin's. */
interface Applied {
  labels: Record<string, string>;
  taints: Taint[];
}

const KUBELET = "kubelet.service";
const LOOK_TIMEOUT_MS = 2000;
const RANGE_PATIENCE_MS = 60_000;

export const registrationKind: Kind<RegistrationResource, Applied> = {
  async observe({ name, labels }, view) {
    if (!view.memory) return { action: "create" };
    let present = view.memory.labels;
    try {
      await using kube = await connectAsNode(view, LOOK_TIMEOUT_MS);
      const node = await kube.get<NodeObject>(nodePath(name));
      if (!node) return { action: "start", reason: "the Node was deleted" };
      present = node.metadata.labels ?? {};
    } catch (error) {
      if (!(error instanceof NotYet)) throw error;
    }
    const changes = Object.entries(labelPatch(labels, view.memory.labels, present));
    const described = changes.map(([key, value]) => (value === null ? `${key}-` : `${key}=${value}`));
    return changes.length > 0 ? { action: "update", reason: `labels ${described.join(" ")}` } : undefined;
  },

  async apply(resource, context, { action }) {
    // A kubelet registers only when it starts.
    if (action === "start") await systemctl("restart", KUBELET, context.signal);
    await using kube = await connectAsNode(context);
    await whileAlive(KUBELET, context, resource.timeoutMs, async () => {
      const node = await registered(kube, resource.name);
      const labels = labelPatch(resource.labels, context.memory?.labels ?? {}, node.metadata.labels ?? {});
      if (Object.keys(labels).length === 0) return;
      await kube.send("PATCH", nodePath(resource.name), { metadata: { labels } }, "application/merge-patch+json");
    });
    await context.remember({ labels: resource.labels, taints: context.memory?.taints ?? [] });
  },

  async settle(resource, context) {
    await using kube = await connectAsNode(context, LOOK_TIMEOUT_MS);
    const look = async (): Promise<void> => {
      const node = await registered(kube, resource.name);
      if (resource.bridgeBeside) await learnPodRange(node, resource.bridgeBeside, context);
      await context.remember({ labels: resource.labels, taints: adviseOnTaints(node, resource.taints, context) });
    };
    await whileAlive(KUBELET, context, resource.timeoutMs, () =>
      look().catch((error) => {
        // While the API is away, what follows can be repaired from the stored range. The Node's own wait reports it.
        const away = error instanceof NotYet && error.id.startsWith("api-un");
        if (!away || (resource.bridgeBeside && !context.facts.nodePodCidrs)) throw error;
      }),
    );
  },
};

export async function registered(kube: Kube, name: string): Promise<NodeObject> {
  const node = await kube.get<NodeObject>(nodePath(name));
  if (node) return node;
  throw new NotYet(Exit.service, {
    id: "node-not-registered",
    summary: `the kubelet has not registered the node ${name}`,
    remedy: "See `journalctl -u kubelet`.",
  });
}

/** A merge patch: `null` takes a label away. */
export function labelPatch(
  wanted: Record<string, string>,
  ours: Record<string, string>,
  present: Record<string, string>,
): Record<string, string | null> {
  const dropped = Object.keys(ours).filter((key) => !Object.hasOwn(wanted, key) && Object.hasOwn(present, key));
  const differing = Object.entries(wanted).filter(([key, value]) => present[key] !== value);
  return Object.fromEntries([...dropped.map((key) => [key, null]), ...differing]);
}

/** Gives the taints to remember. One that was there and is gone was lifted on purpose, as start-up taints are. */
function adviseOnTaints(node: NodeObject, wanted: Taint[], context: Context<Applied>): Taint[] {
  const within = (taints: Taint[] | undefined) => (taint: Taint) =>
    (taints ?? []).map(formatTaint).includes(formatTaint(taint));
  const [present, known, isWanted] = [within(node.spec.taints), within(context.memory?.taints), within(wanted)];
  const missing = wanted.filter((taint) => !present(taint) && !known(taint));
  const stale = (context.memory?.taints ?? []).filter((taint) => !isWanted(taint) && present(taint));

  const overwritten = (taint: Taint): boolean =>
    missing.some(({ key, effect }) => key === taint.key && effect === taint.effect);
  const removals = stale.filter((taint) => !overwritten(taint)).map(({ key, effect }) => `${key}:${effect}-`);
  const edits = [...missing.map(formatTaint), ...removals];
  if (edits.length > 0) {
    context.warn(
      `a node may not change its own taints; have an admin run: kubectl taint node ${node.metadata.name} ${edits.join(" ")} --overwrite`,
    );
  }
  return [...wanted.filter((taint) => !missing.includes(taint)), ...stale];
}

async function learnPodRange(node: NodeObject, hostSubnets: HostSubnet[], context: Context<Applied>): Promise<void> {
  const ranges = node.spec.podCIDRs ?? [];
  if (ranges.length === 0) {
    const summary = "the cluster has not given this node a pod range, which the bridge network needs";
    const remedy =
      "The controller manager needs --allocate-node-cidrs and a pod range with room left. Or choose another network.provider.";
    throw new NotYet(Exit.cluster, { id: "pod-range-missing", summary, remedy }, RANGE_PATIENCE_MS);
  }
  const clash = hostSubnets.find(({ cidr }) => ranges.some((range) => overlaps(range, cidr)));
  if (clash) {
    throw new Failure(Exit.config, {
      id: "pod-range-overlaps-host",
      summary: `this node's pod range ${ranges.join(", ")} overlaps the host's ${clash.cidr} on ${clash.interface}`,
      remedy:
        "No bridge was made, as it would cut the host off. The cluster needs another pod range, or this node another network.provider.",
    });
  }
  await context.learn({ nodePodCidrs: ranges });
}
