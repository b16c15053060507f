import type { NodeSpec } from "../../components/spec.ts";
import { Progress } from "../../engine/progress.ts";
import type { Ending } from "../../engine/result.ts";
import { asFailure, Exit } from "../../errors.ts";
import type { Gathered } from "../../facts/user-data/gather.ts";
import { count, formatDuration } from "../../format.ts";
import { bringUp } from "../bring-up.ts";
import { withDiagnosis } from "../diagnosis.ts";
import { Interrupted, interruption, takeLock } from "../exclusive.ts";
import { requireRoot } from "../load.ts";
import { showProgress } from "../output/live.ts";
import { causeOf, formatCause, paint, printJson, printResult } from "../output/print.ts";
import { scrub } from "../output/secrets.ts";
import type { Options } from "../program.ts";
import { recordRun } from "../record.ts";
import { withFreshConfig } from "../start-over.ts";

interface UpOptions extends Options {
  wait: boolean;
  adopt?: boolean;
}

export async function up(options: UpOptions): Promise<number> {
  requireRoot("up");
  // Directories that the agent makes must be open to services that do not run as root, whatever the caller's umask.
  process.umask(0o022);
  using _lock = await takeLock(options.wait, new AbortController().signal);
  const signal = interruption();
  const progress = new Progress(scrub);
  const recorder = await recordRun(progress);

  let ending: Ending = { outcome: "succeeded", exit: Exit.done };
  let verdict: string;
  try {
    using _display = showProgress(progress);
    const attempt = (gathered: Gathered, signal: AbortSignal): Promise<NodeSpec> =>
      withDiagnosis(progress, signal, (signal) => bringUp(gathered, options, { progress, recorder, signal }));
    verdict = successLine(await withFreshConfig(options.config ?? [], progress, signal, attempt), progress);
  } catch (error) {
    ending = endingOf(signal.reason ?? error);
    verdict = `failed: ${ending.cause?.summary}`;
  }

  const result = await recorder.finish(ending, verdict);
  if (ending.cause) process.stderr.write(`${formatCause(ending.cause, ending.exit)}\n`);
  if (options.json) printJson(result);
  else if (!ending.cause) printResult(`${paint("green", "✓", process.stdout)} ${verdict}`);
  return ending.exit ?? Exit.bug;
}

function successLine({ name, config }: NodeSpec, progress: Progress): string {
  const reached =
    config.role === "etcd"
      ? "is a healthy etcd member"
      : { pod: "is Ready and starts pods", ready: "is Ready", registered: "is registered" }[config.node.wait_for];
  const changes = [...progress.steps.values()].filter(({ action, onlyChecks }) => action && !onlyChecks).length;
  return `${name} ${reached} (${changes === 0 ? "nothing changed" : count(changes, "change")}, ${formatDuration(progress.elapsedMs())})`;
}

function endingOf(error: unknown): Ending {
  if (error instanceof Interrupted) {
    const cause = {
      id: "interrupted",
      summary: error.message,
      evidence: [],
      remedy: "Run `agent up` again to finish.",
    };
    return { outcome: "interrupted", exit: error.exit, cause };
  }
  const failure = asFailure(error);
  return { outcome: "failed", exit: failure.exit, cause: causeOf(failure) };
}
