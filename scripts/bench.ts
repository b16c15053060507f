// Times the agent beside kubeadm, in turn on fresh nodes. docs/development/performance.md has the method.

import { type KubeadmCluster, startLab } from "../test/lab/index.ts";
import { measureBackup } from "./bench/backup.ts";
import { measureController } from "./bench/controller.ts";
import { measureCosts, measureScale, median } from "./bench/costs.ts";
import {
  agentCluster,
  crowdRaces,
  downloadRaces,
  initRaces,
  joinRaces,
  ownClusterRaces,
  type Races,
} from "./bench/races.ts";

const RUNS = Number(process.env.RUNS ?? 5);
const CAPPED_BYTES_PER_SECOND = 20e6;
const PARTS = ["init", "join", "own", "download", "cold", "crowd", "costs", "scale", "controller", "backup"];
const asked = process.argv.slice(2);
if (asked.some((part) => !PARTS.includes(part)) || !Number.isInteger(RUNS) || RUNS < 1) {
  console.error(`usage: [RUNS=5] bun scripts/bench.ts [PART...]\nparts: ${PARTS.join(", ")}`);
  process.exit(2);
}
const wanted = (part: string): boolean => asked.length === 0 || asked.includes(part);

await using lab = await startLab();
// Control planes race first, as this one would take from their cores.
let made: KubeadmCluster | undefined;
const cluster = async (): Promise<KubeadmCluster> => (made ??= await lab.kubeadmCluster());

if (wanted("init"))
  await compare("Control plane, baked", initRaces(lab, "warm"), { "agent, static pods": 0.55, "agent, units": 0.42 });
if (wanted("cold")) await compare("Control plane, cold disk", initRaces(lab, "cold"));
if (wanted("controller"))
  printTable(["With 5,000 Nodes", "Controller", "Peer", "Ratio", "Target"], await measureController(lab));
if (wanted("backup")) printTable(["With 2 GB in etcd", "Peak memory", "Seconds", "Ratio"], await measureBackup(lab));
if (wanted("join")) await compare("Worker, baked", joinRaces(lab, await cluster(), "warm"), { agent: 0.95 });
if (wanted("own")) {
  const ours = await agentCluster(lab);
  await compare("Worker, baked, in its own tool's cluster", ownClusterRaces(lab, await cluster(), ours));
  await ours.node.remove();
}
if (wanted("cold")) await compare("Worker, cold disk", joinRaces(lab, await cluster(), "cold"));
if (wanted("download")) {
  await compare("Worker, nothing on disk", downloadRaces(lab, await cluster(), "download"), { agent: 0.75 });
  await lab.mirror.misbehave({ kind: "rate", bytesPerSecond: CAPPED_BYTES_PER_SECOND });
  await compare("The same, at 20 MB/s a connection", downloadRaces(lab, await cluster(), "capped"), { agent: 0.35 });
  await lab.mirror.start();
}
if (wanted("crowd")) await compare("Five workers at once, baked", crowdRaces(lab, await cluster()), { agent: 1.1 });
if (wanted("costs")) printTable(["Cost", ""], Object.entries(await measureCosts(lab, await cluster(), RUNS)));
if (wanted("scale"))
  printTable(
    ["Files and objects", "Seconds to add them", "With nothing to do", "To remove them"],
    await measureScale(lab, RUNS),
  );

/** The first race is the peer of the others. */
async function compare(title: string, races: Races, targets: Record<string, number> = {}): Promise<void> {
  const times: Record<string, number[]> = {};
  for (let run = 0; run < RUNS; run++) {
    for (const [index, [name, race]] of Object.entries(races).entries()) {
      const seconds = await race(`race-${run}-${index}`);
      times[name] = [...(times[name] ?? []), seconds];
      console.error(`${name}: ${seconds} s`);
    }
  }
  const peer = median(Object.values(times)[0] ?? []);
  const rows = Object.entries(times).map(([name, runs]) => [
    name,
    median(runs).toFixed(2),
    (median(runs) / peer).toFixed(2),
    verdict(median(runs) / peer, targets[name]),
    runs.map((seconds) => seconds.toFixed(2)).join(", "),
  ]);
  printTable([title, "Median seconds to a pod", "Ratio", "Target", "Runs"], rows);
}

function verdict(ratio: number, target?: number): string {
  return target === undefined ? "" : `${target}: ${ratio <= target ? "met" : "missed"}`;
}

function printTable(header: string[], rows: string[][]): void {
  console.log(`\n${[header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`);
}
