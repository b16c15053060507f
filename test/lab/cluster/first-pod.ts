import { join } from "node:path";
import { run, stdoutOf } from "../command.ts";
import { onGateway } from "../network.ts";
import { onNode } from "../node/container.ts";
import type { LabNode } from "../node/node.ts";
import { ADMIN_KUBECONFIG } from "./admin.ts";
import type { Milestones, Race } from "./first-pod-probe.ts";

export interface FirstPodOptions {
  /** Where `command` runs, and where the pod must. */
  node: LabNode;
  command: string[];
  /** Where the kubeconfig is, or will be. Default: `node`. */
  controlPlane?: LabNode;
  /** kubeadm's admin.conf has no rights until late in `init`: give super-admin.conf for that. */
  kubeconfig?: string;
  timeoutMs?: number;
}

/** The finish line of every benchmark: runs a command, and times the steps to a scheduled pod running on the node. */
export async function firstPod(options: FirstPodOptions): Promise<Milestones> {
  const { node, command, controlPlane = node, kubeconfig = ADMIN_KUBECONFIG, timeoutMs = 90_000 } = options;
  const race: Race = {
    node: node.name,
    command: onNode(node.name, command),
    kubeconfig: join(controlPlane.root, kubeconfig),
    address: controlPlane.ip,
    timeoutMs,
  };
  const probe = onGateway([process.execPath, join(import.meta.dir, "first-pod-probe.ts")]);
  return JSON.parse(stdoutOf(await run(probe, { input: JSON.stringify(race) }), `The race of ${command[0]}`));
}
