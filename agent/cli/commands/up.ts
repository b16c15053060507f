import { pinsOf } from "../../components/expectations.ts";
import { renderNode } from "../../components/node.ts";
import { type NodeSpec, specOf } from "../../components/spec.ts";
import { downloadPolicy } from "../../config/download-policy.ts";
import { converge } from "../../engine/converge.ts";
import { Progress } from "../../engine/progress.ts";
import type { Ending } from "../../engine/result.ts";
import { asFailure, Exit } from "../../errors.ts";
import { storeClusterFacts } from "../../facts/cluster.ts";
import type { Gathered } from "../../facts/user-data/gather.ts";
import { remember } from "../../facts/user-data/remembered.ts";
import { count, formatDuration } from "../../format.ts";
import { KINDS } from "../../resources/kinds.ts";
import { foreignNode, hostVetting } from "../admit.ts";
import { withDiagnosis } from "../diagnosis.ts";
import { Interrupted, interruption, takeLock } from "../exclusive.ts";
import { loadNode, requireRoot } from "../load.ts";
import { showProgress } from "../output/live.ts";
import { causeOf, formatCause, paint, printJson, printResult } from "../output/print.ts";
import { scrub } from "../output/secrets.ts";
import type { Options } from "../program.ts";
import { type Recorder, recordRun } from "../record.ts";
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

interface Running {
  progress: Progress;
  recorder: Recorder;
  signal: AbortSignal;
}

async function bringUp(
  gathered: Gathered,
  options: UpOptions,
  { progress, recorder, signal }: Running,
): Promise<NodeSpec> {
  const waiter = { signal, waiting: (reason: string) => progress.waiting("facts", reason) };
  const loaded = await progress.during("facts", signal, () =>
    loadNode(gathered, waiter, { patient: true, adopt: options.adopt }),
  );
  const { survey, ledger, facts } = loaded;
  let node = specOf(survey, facts);
  recorder.node = describe(node);
  explainAddress(node, progress);
  for (const warning of survey.warnings) progress.warn(warning);

  const foreign = foreignNode(loaded);
  if (foreign && !options.adopt) throw foreign;
  const vet = hostVetting((message) => progress.warn(message));
  await progress.during("preflight", signal, () => vet(node));

  await remember(gathered.remembered);
  const resources = await converge({
    kinds: KINDS,
    ledger,
    progress,
    signal,
    facts,
    vetFacts: (learnt) => vet(specOf(survey, learnt)),
    storeFacts: storeClusterFacts,
    render(learnt) {
      node = specOf(survey, learnt);
      recorder.node = describe(node);
      return renderNode(node);
    },
    downloadPolicy: () => downloadPolicy(survey.config),
  });
  await ledger.recordSuccess(resources, pinsOf(node, resources));
  return node;
}

function describe({ name, address, version }: NodeSpec): Recorder["node"] {
  return { name, addresses: address.ips, interface: address.interface, version };
}

function explainAddress({ name, address, pins }: NodeSpec, progress: Progress): void {
  progress.note(`${name} is ${address.ips.join(" and ")} on ${address.interface}: ${address.reason}`);
  if (String(pins?.addresses) === String(address.ips)) return;
  for (const { ip, interface: link, reason } of address.rejected) progress.note(`  not ${ip} on ${link}: ${reason}`);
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
