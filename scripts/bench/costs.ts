import { stopwatch } from "../../agent/lib/time.ts";
import { type AgentNode, agentNode, roleSettings } from "../../test/lab/agent.ts";
import { must } from "../../test/lab/command.ts";
import type { KubeadmCluster, Lab } from "../../test/lab/index.ts";
import { PROJECT } from "../../test/lab/layout.ts";
import { workerSettings } from "./races.ts";

const BIG_ARTIFACT_MB = 1000;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[Math.floor((sorted.length - 1) / 2)] ?? 0) + (sorted[Math.floor(sorted.length / 2)] ?? 0)) / 2;
}

/** The agent's own costs, each with its unit. */
export async function measureCosts(lab: Lab, cluster: KubeadmCluster, runs: number): Promise<Record<string, string>> {
  const peak = async (name: string, extra: Record<string, unknown>): Promise<[string, number]> => {
    await using node = await agentNode(lab, name, { containerd: "none" });
    await node.configure(workerSettings(cluster), extra);
    const { megabytes } = await peakOf(node, "agent up");
    const reruns = await node.sh(`TIMEFORMAT=%R; for _ in 1 2 3 4 5; do time agent up >/dev/null 2>&1; done 2>&1`);
    return [`${megabytes} MB`, median(reruns.split("\n").map(Number))];
  };

  const big = new Uint8Array(BIG_ARTIFACT_MB * 1e6);
  const archive = await new Bun.Archive({ big }, { compress: "gzip", level: 1 }).bytes();
  const published = async (name: string, bytes: Uint8Array): Promise<Record<string, string>> => ({
    urls: await lab.mirror.publish(name, bytes),
    sha256: Bun.SHA256.hash(bytes, "hex"),
  });
  const artifacts = {
    big: await published("big", big),
    archive: { ...(await published("big.tgz", archive)), format: "tar" },
  };
  const [usual, rerun] = await peak("usual", {});
  const [withBig] = await peak("big", { artifacts });
  await using idle = await agentNode(lab, "idle");
  await idle.configure(workerSettings(cluster));
  await idle.up();
  const [report, poll] = [await cpuSeconds(idle, "agent report"), await cpuSeconds(idle, "agent follow-rollout")];
  return {
    ...(await bakedStart(lab, cluster, runs)),
    "CPU of one report, and of one look for a rollout": `${report.toFixed(2)} s, ${poll.toFixed(2)} s`,
    "both timers, of one core": `${((report / 240 + poll / 60) * 100).toFixed(2)}%`,
    "peak memory of a join with nothing on disk": usual,
    [`the same, with a program and an archive of ${BIG_ARTIFACT_MB} MB each`]: withBig,
    "`agent up` with nothing to do": `${rerun.toFixed(2)} s`,
    "`agent --version`": `${(await startUpMs()).toFixed(0)} ms`,
  };
}

/** Prints when `agent up` began, its CPU with that of its child processes, and when systemd started the kubelet. */
const TIMED_UP = `sync -f /; echo $EPOCHREALTIME; TIMEFORMAT="%U %S"; { time agent up >/dev/null 2>&1; } 2>&1
  date +%s.%N --date "$(systemctl show kubelet --value --property=ExecMainStartTimestamp --timestamp=us)"`;

async function bakedStart(lab: Lab, cluster: KubeadmCluster, runs: number): Promise<Record<string, string>> {
  const [kubelet, cpu]: [number[], number[]] = [[], []];
  for (let run = 0; run < runs; run++) {
    await using node = await agentNode(lab, `baked-${run}`);
    await node.configure(workerSettings(cluster));
    await node.sh("agent bake --no-pull");
    const [began = 0, user = 0, system = 0, started = 0] = (await node.sh(TIMED_UP)).split(/\s+/).map(Number);
    kubelet.push(started - began);
    cpu.push(user + system);
    await cluster.kubectl("delete", "node", node.name);
  }
  return {
    "from `agent up` to the kubelet's start, baked": `${median(kubelet).toFixed(2)} s`,
    "CPU of that whole run": `${median(cpu).toFixed(2)} s`,
  };
}

/** VmHWM only ever rises, so the last reading before the process ends is its peak. */
export async function peakOf(node: AgentNode, command: string): Promise<{ megabytes: number; seconds: number }> {
  const elapsed = stopwatch();
  const kilobytes = await node.sh(
    `${command} >&2 & pid=$!
    while now=$(grep -s VmHWM /proc/$pid/status); do last=$now; sleep 0.05; done; wait $pid; echo $last | tr -dc 0-9`,
    { timeoutMs: 1_200_000 },
  );
  return { megabytes: Math.round((Number(kilobytes) * 1024) / 1e6), seconds: elapsed() / 1000 };
}

/** With its child processes. */
async function cpuSeconds(node: AgentNode, command: string): Promise<number> {
  const times = await node.sh(`TIMEFORMAT="%U %S"; for _ in 1 2 3 4 5; do time ${command} >/dev/null 2>&1; done 2>&1`);
  return median(times.split("\n").map((line) => line.split(" ").reduce((sum, part) => sum + Number(part), 0)));
}

/** What a config's size costs on a control plane that runs. */
export async function measureScale(lab: Lab, runs: number): Promise<string[][]> {
  await using node = await agentNode(lab, "scale");
  await node.configure(roleSettings(lab, "control-plane"), { control_plane: { run: "units" } });
  await node.up();

  async function addAndRemove(size: number): Promise<number[]> {
    const names = Array.from({ length: size }, (_, index) => `item-${index}`);
    const objects = names.map((name) =>
      JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace: "default" } }),
    );
    await node.write("/root/many.yaml", objects.join("\n---\n"));
    await node.override({
      files: Object.fromEntries(names.map((name) => [`/etc/many/${name}`, { content: name }])),
      addons: { manifests: { many: { path: "/root/many.yaml" } } },
    });
    const results = [await node.up(), await node.up()];
    await node.override({});
    return [...results, await node.up()].map(({ seconds }) => seconds);
  }

  const rows: string[][] = [];
  for (const size of [100, 1000]) {
    const samples: number[][] = [];
    while (samples.length < runs) samples.push(await addAndRemove(size));
    const medians = [0, 1, 2].map((step) => median(samples.map((seconds) => seconds[step] ?? 0)).toFixed(2));
    rows.push([`${size} of each`, ...medians]);
  }
  return rows;
}

async function startUpMs(): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < 21; run++) {
    const elapsed = stopwatch();
    await must([`${PROJECT}/dist/agent`, "--version"]);
    times.push(elapsed());
  }
  return median(times);
}
