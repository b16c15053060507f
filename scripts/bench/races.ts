import { mkdir, writeFile } from "node:fs/promises";
import type { Table } from "../../agent/lib/data.ts";
import { agentNode, joinSettings, roleSettings } from "../../test/lab/agent.ts";
import {
  type Artifacts,
  adminOf,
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
import { KUBERNETES_VERSION, PROJECT } from "../../test/lab/layout.ts";
import { planeByHand, type Racer, SUPER_ADMIN, workerByHand } from "./by-hand.ts";

/** Ways to bring a node up. Each makes a fresh node, and gives the seconds until a scheduled pod ran there. */
export type Races = Record<string, (name: string) => Promise<number>>;

export type Cluster = Omit<KubeadmCluster, "dnsIp" | "join">;

/** Whether the node's files are in the page cache. */
type Disk = "warm" | "cold";

const PROFILES = `${PROJECT}/dist/bench`;
const CROWD = 5;
const BY_HAND = "files placed by hand";
const NO_PROOF = { node: { wait_for: "registered" } };

export function initRaces(lab: Lab, disk: Disk): Races {
  async function race(racer: Racer, label: string): Promise<number> {
    await using node = racer.node;
    await settle(node, disk);
    return await time(racer, `${label}-${disk}`, node, SUPER_ADMIN);
  }
  async function kubeadm(name: string, tuning: "none" | "full"): Promise<number> {
    const node = await lab.node(name);
    await prepareStopped(node, FIRST_POD_RANGE);
    return race({ node, command: withContainerd(await kubeadmInitCommand(node, { tuning })) }, "kubeadm");
  }
  async function agent(name: string, run: string): Promise<number> {
    return race(
      await agentRacer(lab, name, { ...roleSettings(lab, "control-plane"), control_plane: { run } }, true),
      run,
    );
  }
  return {
    "kubeadm init": (name) => kubeadm(name, "none"),
    ...(disk === "warm" && { "kubeadm init, tuned": (name: string) => kubeadm(name, "full") }),
    "agent, static pods": (name) => agent(name, "static-pods"),
    "agent, units": (name) => agent(name, "units"),
    ...(disk === "warm" && {
      [`units, ${BY_HAND}`]: async (name: string) => {
        const settings = { ...roleSettings(lab, "control-plane"), control_plane: { run: "units" } };
        return race(await planeByHand(await agentRacer(lab, name, { ...settings, ...NO_PROOF }, true)), "by-hand");
      },
    }),
  };
}

export function joinRaces(lab: Lab, cluster: KubeadmCluster, disk: Disk): Races {
  return {
    "kubeadm join": async (name) => join(cluster, [await kubeadmJoiner(lab, cluster, name, true)], "join", disk),
    agent: async (name) => join(cluster, [await agentRacer(lab, name, workerSettings(cluster), true)], "join", disk),
    ...(disk === "warm" && {
      [BY_HAND]: async (name: string) => join(cluster, [await placedByHand(lab, cluster, name)], "by-hand"),
    }),
  };
}

/** Each worker joins its own tool's control plane. Both control planes run throughout. */
export function ownClusterRaces(lab: Lab, theirs: KubeadmCluster, ours: Cluster): Races {
  return {
    "kubeadm join, to kubeadm's": async (name) => join(theirs, [await kubeadmJoiner(lab, theirs, name, true)], "own"),
    "agent, to the agent's": async (name) =>
      join(ours, [await agentRacer(lab, name, workerSettings(ours), true)], "own"),
  };
}

export async function agentCluster(lab: Lab): Promise<Cluster> {
  const node = await agentNode(lab, "own-cp");
  await node.configure(roleSettings(lab, "control-plane"));
  await node.up();
  const admin = adminOf(node);
  await admin.routePods(node);
  await admin.waitFor(["deployment", "coredns", "--namespace=kube-system"], "jsonpath={.status.readyReplicas}");
  return { ...admin, ...(await admin.joinSettings()), node, token: await admin.createToken() };
}

export function downloadRaces(lab: Lab, cluster: KubeadmCluster, label: string): Races {
  return {
    "curl, sha256sum and tar, then kubeadm join": async (name) =>
      join(cluster, [await kubeadmJoiner(lab, cluster, name, false)], label),
    agent: async (name) => join(cluster, [await agentRacer(lab, name, workerSettings(cluster), false)], label),
  };
}

/** The time is that of the last worker. */
export function crowdRaces(lab: Lab, cluster: KubeadmCluster): Races {
  async function crowd(name: string, make: (name: string) => Promise<Racer>): Promise<number> {
    const racers: Racer[] = [];
    while (racers.length < CROWD) racers.push(await make(`${name}-${racers.length}`));
    return join(cluster, racers, "crowd");
  }
  return {
    "kubeadm join": (name) => crowd(name, (each) => kubeadmJoiner(lab, cluster, each, true)),
    agent: (name) => crowd(name, (each) => agentRacer(lab, each, workerSettings(cluster), true)),
    [BY_HAND]: (name) => crowd(name, (each) => placedByHand(lab, cluster, each)),
  };
}

export function workerSettings(cluster: Cluster): Table {
  return { ...joinSettings(cluster), network: { provider: "bridge" }, kubernetes: { version: KUBERNETES_VERSION } };
}

async function agentRacer(lab: Lab, name: string, settings: Table, baked: boolean): Promise<Racer> {
  const node = await agentNode(lab, name, baked ? {} : { containerd: "none" });
  await node.configure(settings);
  if (baked) await node.sh("agent bake --no-pull");
  return { node, command: ["agent", "up"] };
}

async function placedByHand(lab: Lab, cluster: Cluster, name: string): Promise<Racer> {
  return workerByHand(await agentRacer(lab, name, { ...workerSettings(cluster), ...NO_PROOF }, true), cluster);
}

async function kubeadmJoiner(lab: Lab, cluster: KubeadmCluster, name: string, baked: boolean): Promise<Racer> {
  const node = await lab.node(name);
  await prepareStopped(node, "10.244.200.0/24");
  if (!baked) await node.sh("rm /usr/local/bin/kubelet /opt/cni/bin/* /usr/bin/{containerd*,ctr} /usr/sbin/runc");
  return { node, command: withContainerd(kubeadmJoinCommand(cluster), baked ? "" : fetchInTurn(lab)) };
}

async function join(cluster: Cluster, racers: Racer[], label: string, disk: Disk = "warm"): Promise<number> {
  for (const { node } of racers) await settle(node, disk);
  const seconds = await Promise.all(racers.map((racer) => time(racer, `${label}-${disk}`, cluster.node)));
  for (const { node } of racers) await node.remove();
  await cluster.kubectl("delete", "pods", "--all", "--force", "--grace-period=0");
  await cluster.kubectl("delete", "node", ...racers.map(({ node }) => node.name));
  return Math.max(...seconds);
}

async function settle(node: LabNode, disk: Disk): Promise<void> {
  // What was just copied onto the node would otherwise be flushed during the race, by whoever syncs first.
  await node.sh("sync -f /");
  if (disk === "warm") return;
  await node.sh(`find /usr/bin /usr/sbin /usr/local /opt /var/lib -type f -size +500k -print0 |
    xargs -0 -I{} dd if={} iflag=nocache count=0 status=none`);
}

/** Keeps the profile of the agent's last run under each label. */
async function time(
  { node, command }: Racer,
  label: string,
  controlPlane: LabNode,
  kubeconfig?: string,
): Promise<number> {
  const milestones = await firstPod({ node, command, controlPlane, kubeconfig });
  console.error(JSON.stringify(milestones));
  if (command[0] === "agent") {
    await mkdir(PROFILES, { recursive: true });
    await writeFile(`${PROFILES}/${label}.txt`, await node.sh("agent status --svg /root/timeline.svg; agent status"));
    await writeFile(`${PROFILES}/${label}.svg`, await node.read("/root/timeline.svg"));
  }
  return milestones.pod;
}

async function prepareStopped(node: LabNode, podRange: string): Promise<void> {
  await prepareForKubeadm(node);
  await bridgePods(node, podRange);
  await node.sh("systemctl stop containerd");
}

function withContainerd(command: string[], before = ""): string[] {
  return ["bash", "-ec", `${before}\nsystemctl start containerd\nexec "$@"`, "bash", ...command];
}

/** What the shell in a platform team's user-data does. kubeadm itself is on the disk, as the agent is. */
function fetchInTurn({ artifacts }: Lab): string {
  const fetch = (name: keyof Artifacts, path: string): string =>
    `curl -fsSo ${path} ${artifacts[name].url}; echo '${artifacts[name].sha256}  ${path}' | sha256sum -c --quiet`;
  return [
    fetch("containerd", "/tmp/containerd.tgz"),
    fetch("runc", "/usr/sbin/runc"),
    fetch("kubelet", "/usr/local/bin/kubelet"),
    fetch("cni-plugins", "/tmp/cni.tgz"),
    "chmod +x /usr/local/bin/kubelet /usr/sbin/runc",
    "tar -C /usr -xzf /tmp/containerd.tgz",
    "tar -C /opt/cni/bin -xzf /tmp/cni.tgz",
  ].join("\n");
}
