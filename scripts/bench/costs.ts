import { stopwatch } from "../../agent/clients/time.ts";
import { agentNode } from "../../test/lab/agent.ts";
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
export async function measureCosts(lab: Lab, cluster: KubeadmCluster): Promise<Record<string, string>> {
  const peak = async (name: string, extra: Record<string, unknown>): Promise<[string, number]> => {
    await using node = await agentNode(lab, name, { containerd: "none" });
    await node.configure(workerSettings(cluster), extra);
    // VmHWM only ever rises, so the last reading before the process ends is its peak.
    const kilobytes = await node.sh(`agent up >/dev/null 2>&1 & pid=$!
      while now=$(grep -s VmHWM /proc/$pid/status); do last=$now; sleep 0.05; done; wait $pid; echo $last | tr -dc 0-9`);
    const reruns = await node.sh(`TIMEFORMAT=%R; for _ in 1 2 3 4 5; do time agent up >/dev/null 2>&1; done 2>&1`);
    return [`${Math.round((Number(kilobytes) * 1024) / 1e6)} MB`, median(reruns.split("\n").map(Number))];
  };

  const big = new Uint8Array(BIG_ARTIFACT_MB * 1e6);
  const artifacts = { big: { urls: await lab.mirror.publish("big", big), sha256: Bun.SHA256.hash(big, "hex") } };
  const [usual, rerun] = await peak("usual", {});
  const [withBig] = await peak("big", { artifacts });
  return {
    "peak memory of a join with nothing on disk": usual,
    [`the same, with one more artifact of ${BIG_ARTIFACT_MB} MB`]: withBig,
    "`agent up` with nothing to do": `${rerun.toFixed(2)} s`,
    "`agent --version`": `${(await startUpMs()).toFixed(0)} ms`,
  };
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
