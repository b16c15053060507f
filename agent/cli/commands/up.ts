import type { NodeSpec } from "../../components/spec.ts";
import type { Progress } from "../../engine/progress.ts";
import type { Gathered } from "../../facts/user-data/gather.ts";
import { count, formatDuration } from "../../format.ts";
import { takeLock } from "../exclusive.ts";
import { requireRoot } from "../load.ts";
import type { Options } from "../program.ts";
import { upOrBack } from "../roll-back.ts";
import { recordedRun } from "../run.ts";
import { withFreshConfig } from "../start-over.ts";

interface UpOptions extends Options {
  wait: boolean;
  adopt?: boolean;
  retry?: boolean;
}

export async function up(options: UpOptions): Promise<number> {
  requireRoot("up");
  using _lock = await takeLock(options.wait, new AbortController().signal);
  return await recordedRun({ json: options.json, again: "agent up" }, async (running) => {
    const attempt = (gathered: Gathered, signal: AbortSignal): Promise<NodeSpec> =>
      upOrBack(gathered, options, { ...running, signal });
    return successLine(
      await withFreshConfig(options.config ?? [], running.progress, running.signal, attempt),
      running.progress,
    );
  });
}

function successLine({ name, config }: NodeSpec, progress: Progress): string {
  const reached =
    config.role === "etcd"
      ? "is a healthy etcd member"
      : { pod: "is Ready and starts pods", ready: "is Ready", registered: "is registered" }[config.node.wait_for];
  const changes = [...progress.steps.values()].filter(({ action, onlyChecks }) => action && !onlyChecks).length;
  return `${name} ${reached} (${changes === 0 ? "nothing changed" : count(changes, "change")}, ${formatDuration(progress.elapsedMs())})`;
}
