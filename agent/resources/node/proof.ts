import { randomUUID } from "node:crypto";
import { dirname } from "node:path";
import { type Cri, connectCri } from "../../clients/cri.ts";
import { readText, removeFile, statLink, writeAtomically } from "../../clients/files.ts";
import type { Kube } from "../../clients/kube.ts";
import { recentStates } from "../../clients/systemd.ts";
import { contains } from "../../lib/cidr.ts";
import { parseJson, valueAt } from "../../lib/data.ts";
import { Exit, errorMessage } from "../../lib/errors.ts";
import { Retryable, until } from "../../lib/retry.ts";
import { sleep, stopwatch } from "../../lib/time.ts";
import { whileAlive } from "../health.ts";
import { connectAsNode } from "../join/node-certificate.ts";
import { type Context, type Kind, type Placement, place, type Resource, type View } from "../resource.ts";
import { kubeletComplaint } from "./complaint.ts";
import { livePodsPath, type NodeObject, nodePath } from "./object.ts";
import { pauseManifest } from "./pause-pod.ts";
import { cniConfigInForce, outsideRange } from "./pod-range.ts";
import { requireReady } from "./readiness.ts";
import { registered } from "./registration.ts";
import type { NetworkSettings } from "./traffic/judge.ts";
import { type ProofPod, proveTraffic } from "./traffic/prove.ts";

/**
 * Since the last change, a pod with its own network has started here, and has reached what it should. Ready alone only
 * says that a CNI config parsed.
 */
export interface ProofResource extends Resource {
  kind: "proof";
  name: string;
  image: string;
  manifestPath: string;
  criSocket: string;
  /** Set if the pod's address must be in the Node's range: the config that would give it one. */
  cniConfig?: string;
  /** The kubelet's limit, which the Node may not show yet. */
  maxPods: number;
  /** The services whose restart, a reboot included, calls for a new proof. */
  units: string[];
  network: NetworkSettings;
  timeoutMs: number;
}

export function proof(fields: Omit<ProofResource, keyof Resource>, placement: Placement): ProofResource {
  return { ...place("proof", "a pod starts", placement), ...fields };
}

interface Proved {
  manifestPath: string;
  /** The starts of the services under which it was shown. */
  invocations?: string;
}

interface Pod {
  metadata: { name: string };
  status: { phase: string; containerStatuses?: { state?: { waiting?: { reason?: string } } }[] };
}

const POD_NAME = "node-agent-proof";
/** The kubelet retries a failed sandbox, and an add-on may need a while after it has written its config. */
const FAILURE_RETRY_MS = 60_000;
/** The proof waits this long at most for the user's first pods to arrive and start, so as not to delay them. */
const COURTESY_MS = 5000;
const COURTESY_LOOK_MS = 400;
/** The kubelet's log is read only after this, as reading it slows the pod's start. */
const USUAL_START_MS = 2000;
/** How long our pod may take once another has shown that pods start. */
const OWN_POD_MS = 20_000;
const RUN_ANNOTATION = "node-agent/run";

export const proofKind: Kind<ProofResource, Proved> = {
  async observe(resource, view) {
    if (await statLink(resource.manifestPath)) return { action: "run", reason: "an earlier run left its pod behind" };
    const stands = view.changedInputs.length === 0 && view.state?.invocations === (await invocations(resource, view));
    return stands ? undefined : { action: "run", onlyChecks: true };
  },

  claim: async ({ manifestPath }, { state }) => ({ ...state, manifestPath }),

  async apply(resource, context) {
    const { manifestPath } = resource;
    await context.remember({ manifestPath });
    const shownUnder = await invocations(resource, context);
    try {
      await removeFile(manifestPath);
      await awaitOtherPods(resource, context);
      if (!(await awaitPod(resource, context)))
        return context.warn("could not tell whether a pod starts: the node already runs as many as it may");
      const pod = await ownPod(resource, context);
      if (typeof pod === "string") context.warn(`could not tell whether pods reach anything: ${pod}`);
      else await proveTraffic(pod, resource, context);
      await context.remember({ manifestPath, invocations: shownUnder });
    } finally {
      await removeFile(manifestPath);
    }
  },

  remove: ({ manifestPath }) => removeFile(manifestPath),
};

async function invocations({ units }: ProofResource, { signal }: View): Promise<string> {
  return (await recentStates(units, signal)).map(({ invocation }) => invocation).join(" ");
}

/** A fault of the API ends the wait, and the steps that follow report it. */
async function awaitOtherPods({ name }: ProofResource, context: Context<Proved>): Promise<void> {
  await using kube = await connectAsNode(context);
  const elapsed = stopwatch();
  for (let busy = true; busy && elapsed() < COURTESY_MS; ) {
    await sleep(COURTESY_LOOK_MS, context.signal);
    busy = (await otherPods(kube, name).catch(() => [])).some(isStarting);
  }
}

async function otherPods(kube: Kube, name: string): Promise<Pod[]> {
  const pods = await kube.get<{ items: Pod[] }>(livePodsPath(name));
  return pods?.items.filter(({ metadata }) => metadata.name !== `${POD_NAME}-${name}`) ?? [];
}

/** A static pod is critical to the kubelet, which on a full node would evict someone's pod to make room for it. */
async function hasRoom({ name, maxPods }: ProofResource, context: Context<Proved>): Promise<boolean> {
  await using kube = await connectAsNode(context);
  const [node, others] = await Promise.all([kube.get<NodeObject>(nodePath(name)), otherPods(kube, name)]);
  return others.length < Math.min(maxPods, Number(node?.status.allocatable?.pods ?? maxPods));
}

/** A pod that cannot get its image, or whose init container runs, is pending too, and may be so for long. */
function isStarting({ status: { phase, containerStatuses = [] } }: Pod): boolean {
  return phase === "Pending" && containerStatuses.every(({ state }) => state?.waiting?.reason === "ContainerCreating");
}

/** Gives `false` if there is no room for one. */
function awaitPod(resource: ProofResource, context: Context<Proved>): Promise<boolean> {
  const cri = connectCri(resource.criSocket, context.signal);
  const newSandboxes = sandboxesSince(cri, context.inputsChangedAtMs);
  const { cniConfig } = resource;
  const ranges = cniConfig ? context.facts.nodePodCidrs : undefined;
  let asked: { under?: string; atMs: number } | undefined;
  return whileAlive("kubelet.service", context, resource.timeoutMs, async (waitedMs) => {
    const seen = await judgePods(cri, newSandboxes, ranges).catch((error) => ({ error: errorMessage(error) }));
    if ("proved" in seen) {
      // On a Node that was there before, the Ready that let this step begin may have been the last kubelet's.
      await using kube = await connectAsNode(context);
      requireReady(await registered(kube, resource.name));
      return true;
    }
    const inForce = cniConfig && (await cniConfigInForce(dirname(cniConfig)));
    // A pod keeps its address, so it takes a new one to try a config that an add-on has written since.
    if (asked && asked.under !== inForce) asked = undefined;
    if (!asked) {
      if (!(await hasRoom(resource, context))) return false;
      asked = { under: inForce, atMs: waitedMs };
      await writeAtomically(resource.manifestPath, manifest(resource.image));
    }
    if ("stray" in seen && seen.stray && ranges && cniConfig)
      throw outsideRange(seen.stray, ranges, inForce, cniConfig);

    const failure = "error" in seen ? seen.error : undefined;
    const overdue = waitedMs - asked.atMs > USUAL_START_MS;
    const trouble = failure || (overdue ? await kubeletComplaint(POD_NAME, context.signal) : undefined);
    const cause = {
      id: trouble ? "pod-failed" : "pod-pending",
      summary: trouble ? `a pod cannot start on this node: ${trouble}` : "the test pod has not started",
      remedy: "See `journalctl -u kubelet -u containerd`.",
    };
    // After a reboot flannel's CNI config is there at once, while its own pod may back off until kube-proxy works.
    const awaitsFlannel = trouble?.includes("subnet.env");
    throw new Retryable(Exit.service, cause, trouble && !awaitsFlannel ? FAILURE_RETRY_MS : undefined);
  });
}

/** Traffic is never sent in the name of someone else's pod. Gives a reason if ours cannot be found. */
async function ownPod(resource: ProofResource, context: Context<Proved>): Promise<ProofPod | string> {
  const { manifestPath, image, criSocket, timeoutMs } = resource;
  const cri = connectCri(criSocket, context.signal);
  if (!(await statLink(manifestPath))) {
    if (!(await until(context, timeoutMs, () => hasRoom(resource, context))))
      return "the node has no room for a test pod";
    await writeAtomically(manifestPath, manifest(image));
  }
  const run = valueAt(parseJson((await readText(manifestPath)) ?? ""), ["metadata", "annotations", RUN_ANNOTATION]);
  for (const elapsed = stopwatch(); elapsed() < OWN_POD_MS; await sleep(100, context.signal)) {
    const sandboxes = await cri.sandboxes().catch(() => []);
    const id = sandboxes.find(({ ready, annotations }) => ready && annotations[RUN_ANNOTATION] === run)?.id;
    const address = id && (await cri.sandboxAddress(id).catch(() => undefined));
    if (!id || !address) continue;
    const pid = await cri.sandboxPid(id).catch(() => undefined);
    return pid ? { address, pid } : "the runtime does not name the test pod's process";
  }
  return "the test pod has not started";
}

/** Only the first look goes by the clock, which may be set back during the wait, as at a first boot. */
export function sandboxesSince(cri: Cri, momentMs: number): Cri["sandboxes"] {
  let old: Set<string> | undefined;
  const isOld = (createdAtMs: number): boolean => createdAtMs < momentMs || createdAtMs > Date.now();
  return async () => {
    const sandboxes = await cri.sandboxes();
    old ??= new Set(sandboxes.filter(({ createdAtMs }) => isOld(createdAtMs)).map(({ id }) => id));
    return sandboxes.filter(({ id }) => !old?.has(id));
  };
}

/** Whether a new pod runs with an address, within `ranges` if they are given. If not, an address outside them. */
export async function judgePods(
  cri: Cri,
  newSandboxes: Cri["sandboxes"],
  ranges?: string[],
): Promise<{ proved: true } | { stray?: string }> {
  const sandboxes = await newSandboxes();
  const containers = sandboxes.length > 0 ? await cri.containers() : [];
  const running = new Set(containers.filter((container) => container.running).map(({ sandboxId }) => sandboxId));
  let stray: string | undefined;
  for (const { id, ready } of sandboxes) {
    const address = ready && running.has(id) && (await cri.sandboxAddress(id));
    if (!address) continue;
    if (!ranges || ranges.some((range) => contains(range, address))) return { proved: true };
    stray = address;
  }
  return { stray };
}

/** The kubelet names a static pod by a hash of its manifest; without the annotation it would reuse the last proof's. */
function manifest(image: string): string {
  return pauseManifest(POD_NAME, image, { [RUN_ANNOTATION]: randomUUID() });
}
