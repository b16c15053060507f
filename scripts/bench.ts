// Times the agent beside kubeadm, in turn on fresh nodes. docs/performance.md has the method.
// usage: [RUNS=5] bun scripts/bench.ts [init] [join] [costs]
import { startLab } from "../test/lab/index.ts";
import { measureCosts, median } from "./bench/costs.ts";
import { initRaces, joinRaces, type Race } from "./bench/races.ts";

const RUNS = Number(process.env.RUNS ?? 5);
const wanted = (part: string): boolean => process.argv.length === 2 || process.argv.includes(part);

await using lab = await startLab();
if (wanted("init")) await compare("Control plane", initRaces(lab), () => "kubeadm init");
if (wanted("join") || wanted("costs")) {
  const cluster = await lab.kubeadmCluster();
  const peerOf = (name: string): string =>
    /curl|nothing/.test(name) ? "curl, sha256sum and tar, then kubeadm join" : "kubeadm join";
  if (wanted("join")) await compare("Worker", joinRaces(lab, cluster), peerOf);
  if (wanted("costs")) printTable(["Cost", ""], Object.entries(await measureCosts(lab, cluster)));
}

async function compare(title: string, races: Record<string, Race>, peerOf: (name: string) => string): Promise<void> {
  const times: Record<string, number[]> = {};
  for (let run = 0; run < RUNS; run++) {
    for (const [index, [name, race]] of Object.entries(races).entries()) {
      const seconds = await race(`race-${run}-${index}`);
      times[name] = [...(times[name] ?? []), seconds];
      console.error(`${name}: ${seconds} s`);
    }
  }
  const rows = Object.entries(times).map(([name, runs]) => [
    name,
    median(runs).toFixed(1),
    (median(runs) / median(times[peerOf(name)] ?? [])).toFixed(2),
    runs.map((seconds) => seconds.toFixed(1)).join(", "),
  ]);
  printTable([title, "Median seconds to a pod", "Ratio", "Runs"], rows);
}

function printTable(header: string[], rows: string[][]): void {
  console.log(`\n${[header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`);
}
