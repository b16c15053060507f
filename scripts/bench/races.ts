import type { Table } from "../../agent/data.ts";
import { type AgentNode, agentNode, joinSettings, roleSettings } from "../../test/lab/agent.ts";
import {
  bridgePods,
  FIRST_POD_RANGE,
  firstPod,
  type KubeadmCluster,
  kubeadmInitCommand,
  kubeadmJoinCommand,
  type Lab,
  type LabNode,
  prepareForKubeadm,
} from "../../test/lab/index.ts";

/** One way to bring a node up. It makes a fresh node, and gives the seconds until a scheduled pod ran there. */
export type Race = (name: string) => Promise<number>;

const SUPER_ADMIN = "/etc/kubernetes/super-admin.conf";
const UP = ["agent", "up"];

export function initRaces(lab: Lab): Record<string, Race> {
  const kubeadm =
    (tuning: "none" | "full"): Race =>
    async (name) => {
      await using node = await lab.node(name);
      await prepareStopped(node, FIRST_POD_RANGE);
      const command = withContainerd(await kubeadmInitCommand(node, { tuning }));
      return await time(node, command, node, SUPER_ADMIN);
    };
  const agent =
    (run: string): Race =>
    async (name) => {
      await using node = await agentNode(lab, name);
      await node.configure(roleSettings(lab, "control-plane"), { control_plane: { run } });
      await bake(node);
      return await time(node, UP, node, SUPER_ADMIN);
    };
  return {
    "kubeadm init": kubeadm("none"),
    "kubeadm init, tuned": kubeadm("full"),
    "agent, static pods": agent("static-pods"),
    "agent, units": agent("units"),
  };
}

export function joinRaces(lab: Lab, cluster: KubeadmCluster): Record<string, Race> {
  const finish = async (node: LabNode, command: string[]): Promise<number> => {
    const seconds = await time(node, command, cluster.node);
    await node.remove();
    await cluster.kubectl("delete", "pods", "--all", "--force", "--grace-period=0");
    await cluster.kubectl("delete", "node", node.name);
    return seconds;
  };
  const agent =
    (baked: boolean): Race =>
    async (name) => {
      const node = await agentNode(lab, name);
      await node.configure(workerSettings(cluster));
      if (baked) await bake(node);
      return finish(node, UP);
    };
  const kubeadm =
    (baked: boolean): Race =>
    async (name) => {
      const node = await lab.node(name);
      await prepareStopped(node, "10.244.200.0/24");
      if (!baked) await node.sh("rm /usr/local/bin/{kubeadm,kubectl,kubelet} /opt/cni/bin/*");
      return finish(node, withContainerd(kubeadmJoinCommand(cluster), baked ? "" : fetchInTurn(lab)));
    };
  return {
    "kubeadm join": kubeadm(true),
    "agent, baked": agent(true),
    "curl, sha256sum and tar, then kubeadm join": kubeadm(false),
    "agent, nothing on disk": agent(false),
  };
}

export function workerSettings(cluster: KubeadmCluster): Table {
  return { ...joinSettings(cluster), network: { provider: "bridge" } };
}

async function time(node: LabNode, command: string[], controlPlane: LabNode, kubeconfig?: string): Promise<number> {
  // What was just copied onto the node would otherwise be flushed during the race, by whoever syncs first.
  await node.sh("sync -f /");
  return (await firstPod({ node, command, controlPlane, kubeconfig })).pod;
}

async function prepareStopped(node: LabNode, podRange: string): Promise<void> {
  await prepareForKubeadm(node);
  await bridgePods(node, podRange);
  await node.sh("systemctl stop containerd");
}

function withContainerd(command: string[], before = ""): string[] {
  return ["bash", "-ec", `${before}\nsystemctl start containerd\nexec "$@"`, "bash", ...command];
}

/** What the shell in a platform team's user-data does. */
function fetchInTurn({ artifacts }: Lab): string {
  const fetch = (name: "kubelet" | "kubeadm" | "cni-plugins", path: string): string =>
    `curl -fsSo ${path} ${artifacts[name].url}; echo '${artifacts[name].sha256}  ${path}' | sha256sum -c --quiet`;
  return [
    fetch("kubelet", "/usr/local/bin/kubelet"),
    fetch("kubeadm", "/usr/local/bin/kubeadm"),
    fetch("cni-plugins", "/tmp/cni.tgz"),
    "chmod +x /usr/local/bin/kube*; tar -C /opt/cni/bin -xzf /tmp/cni.tgz",
  ].join("\n");
}

async function bake(node: AgentNode): Promise<void> {
  await node.sh("agent bake --no-pull");
}
