import unitTemplate from "../../../units/control-plane.service" with { type: "text" };
import { mergeFlags } from "../../config/rules/exclusions.ts";
import type { PartSettings, Volume } from "../../config/schema/control-plane.ts";
import type { Flags } from "../../config/schema/values.ts";
import { kubernetesImage } from "../../config/versions.ts";
import { merge, type Table } from "../../lib/data.ts";
import { healthy, type Probe } from "../../resources/health.ts";
import { INPUTS_ANNOTATION } from "../../resources/node/outgoing-pod.ts";
import type { Placement, Resource } from "../../resources/resource.ts";
import { INPUTS_MARK, staticPod } from "../../resources/static-pod.ts";
import { unit } from "../../resources/unit.ts";
import { commandLine } from "../formats/systemd.ts";
import { toArguments, toYaml } from "../formats/text.ts";
import { unitFile } from "../formats/units.ts";
import { manifestDirectory } from "../kubelet/index.ts";
import { program } from "../programs/install.ts";
import { criSocket } from "../runtime/address.ts";
import type { NodeSpec } from "../spec.ts";
import { hasLostAddress } from "../spec.ts";

export interface Part {
  name: string;
  flags: Partial<Flags>;
  /** The files that it reads only when it starts. */
  inputs: Resource[];
  /** Those of `inputs` that nothing else provides. */
  own?: Resource[];
  /** Without `type`, the runtime makes a directory of a path that is missing. */
  volumes: (Volume & { type?: "File" })[];
  cpu: string;
  address: { host: string; port: number };
  probe: Probe;
  /** Passes before `probe` does, once the program is of use to a kubelet. */
  earlyProbe?: Probe;
  /** Whether the kubelet may ask those checks, or only connect. */
  openChecks: boolean;
  afterUnit: string;
  settings: PartSettings;
}

export interface Running {
  resources: Resource[];
  /** Its unit or static pod. */
  process: Resource;
  ready: Resource;
  /** A unit's `earlyProbe` has passed. */
  serving?: Resource;
}

export function runPart(node: NodeSpec, part: Part, placement: Placement): Running {
  const args = toArguments(mergeFlags(part.name, part.flags, part.settings.flags));
  const running = (node.config.control_plane.run === "units" ? asUnit : asStaticPod)(node, part, args, placement);
  return { ...running, resources: [...(part.own ?? []), ...running.resources] };
}

function asUnit(
  node: NodeSpec,
  { name, inputs, probe, earlyProbe, afterUnit }: Part,
  args: string[],
  placement: Placement,
): Running {
  const binary = program(node, name);
  const serviceFile = unitFile(`${name}.service`, unitTemplate, {
    NAME: name,
    AFTER: afterUnit,
    COMMAND: commandLine([binary.path, ...args]),
  });
  const service = unit(`${name}.service`, { ...placement, restartOn: [...binary.resources, serviceFile, ...inputs] });
  const timeoutMs = node.config.node.wait_timeout;
  const early = earlyProbe ? [{ ...healthy(service, earlyProbe, timeoutMs), id: `${name} serves` }] : [];
  const ready = healthy(service, probe, timeoutMs, early);
  const resources = [...binary.resources, serviceFile, service, ...early, ready];
  return { process: service, ready, serving: early[0], resources };
}

function asStaticPod(node: NodeSpec, part: Part, args: string[], placement: Placement): Running {
  const fields = {
    name: part.name,
    nodeName: node.name,
    directory: manifestDirectory(node),
    manifest: toYaml(pod(node, part, args)),
    probe: part.probe,
    kubeletIsCutOff: (part.name === "kube-apiserver" && hasLostAddress(node)) || undefined,
    killsOldPod: (part.name !== "kube-apiserver" && hasLostAddress(node)) || undefined,
    criSocket: criSocket(node),
    timeoutMs: node.config.node.wait_timeout,
  };
  const ready = staticPod(fields, { ...placement, restartOn: part.inputs });
  return { process: ready, ready, resources: [ready] };
}

export function imageOf(node: NodeSpec, name: string, settings: PartSettings): string {
  return settings.image ?? kubernetesImage(node.imageRepository, name, node.version);
}

function pod(node: NodeSpec, part: Part, args: string[]): Table {
  const { name, settings, address, openChecks } = part;
  // The system's roots are for webhooks and identity providers.
  const roots = node.installed.caDirectories.map((path) => ({ path, read_only: true }));
  const byTarget = new Map(
    [...roots, ...part.volumes, ...settings.volumes].map((volume: Part["volumes"][number]) => [
      volume.mount_path ?? volume.path,
      volume,
    ]),
  );
  const volumes = [...byTarget].map(([target, volume], index) => ({ ...volume, target, name: `volume-${index}` }));
  const check = (path: string): Table =>
    openChecks ? { httpGet: { ...address, path, scheme: "HTTPS" } } : { tcpSocket: address };
  const isApi = name === "kube-apiserver";
  // An etcd without a quorum is not fixed by restarting the API server.
  const alive = check(isApi ? "/livez?exclude=etcd" : "/healthz");

  // The kubelet expands $(NAME) in a command or a variable, and $$ to $.
  const literal = (text: string): string => text.replaceAll("$", "$$$$");
  const env = Object.entries(settings.env).map(([name, value]) => ({ name, value: literal(value) }));

  const container = {
    name,
    image: imageOf(node, name, settings),
    command: [name, ...args.map(literal)],
    env: env.length > 0 ? env : undefined,
    resources: merge({ requests: { cpu: part.cpu } }, settings.resources),
    startupProbe: { ...alive, periodSeconds: 2, timeoutSeconds: 15, failureThreshold: 120 },
    livenessProbe: { ...alive, periodSeconds: 10, timeoutSeconds: 15, failureThreshold: 8 },
    readinessProbe: isApi ? { ...check("/readyz"), periodSeconds: 2, timeoutSeconds: 15 } : undefined,
    volumeMounts: volumes.map(({ name, target, read_only: readOnly }) => ({ name, mountPath: target, readOnly })),
  };
  const advertised = isApi && {
    "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint": node.localApi.replace("https://", ""),
  };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      namespace: "kube-system",
      labels: { component: name, tier: "control-plane" },
      annotations: { [INPUTS_ANNOTATION]: INPUTS_MARK, ...advertised },
    },
    spec: {
      hostNetwork: true,
      priorityClassName: "system-node-critical",
      priority: 2_000_001_000,
      securityContext: { seccompProfile: { type: "RuntimeDefault" } },
      containers: [container],
      volumes: volumes.map(({ name, path, type }) => ({ name, hostPath: { path, type } })),
    },
  };
}
