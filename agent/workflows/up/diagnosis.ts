import { anyRestsOn, LINKS, type Link } from "../../doctor/chain.ts";
import type { RootCause } from "../../doctor/fold.ts";
import type { Progress, Step } from "../../engine/progress.ts";
import { Exit, Failure } from "../../lib/errors.ts";
import { sleep } from "../../lib/time.ts";
import type { HealthResource } from "../../resources/health.ts";
import type { Resource } from "../../resources/resource.ts";
import type { StaticPodResource } from "../../resources/static-pod.ts";
import type { Run } from "../run.ts";

const LONG_WAIT_MS = 5000;
const IDLE_MS = 500;

/** Runs `work`, and asks doctor for the cause when one of its waits runs long or a service dies. */
export async function withDiagnosis<T>({ progress, signal }: Run, work: (run: Run) => Promise<T>): Promise<T> {
  const ended = new AbortController();
  const fatal = new AbortController();
  watch(progress, AbortSignal.any([signal, ended.signal])).then(
    (failure) => fatal.abort(failure),
    () => undefined,
  );
  try {
    return await work({ progress, signal: AbortSignal.any([signal, fatal.signal]) });
  } catch (error) {
    ended.abort();
    if (signal.aborted) throw error;
    if (fatal.signal.aborted) throw fatal.signal.reason;
    if (error instanceof Failure && error.exit === Exit.service) await explain(error, progress, signal);
    throw error;
  } finally {
    ended.abort();
  }
}

/** Ends only when waiting cannot help: the same cause has stood in the way of a wait at two looks in a row. */
async function watch(progress: Progress, signal: AbortSignal): Promise<Failure> {
  let earlier: string[] = [];
  for (let [pauseMs, links] = [LONG_WAIT_MS, [] as Link[]]; ; ) {
    await sleep(links.length > 0 ? pauseMs : IDLE_MS, signal);
    const running = [...progress.steps.values()].filter(({ state }) => state === "running");
    // While anything else is being done, the run may yet fix what doctor would find.
    const onlyWaits = running.every((step) => step.waiting && linksOf([step], progress).length > 0);
    // A diagnosis takes CPU from what is awaited, so a wait that has only just begun gets none.
    const isLong = running.some(({ startMs }) => progress.elapsedMs() - startMs >= LONG_WAIT_MS);
    links = onlyWaits && isLong ? linksOf(running, progress) : [];
    const causes = links.length > 0 ? (await causesFor(links, signal)).filter((cause) => cause.fatal) : [];
    const lasting = causes.find(({ summary }) => earlier.includes(summary));
    if (lasting) return new Failure(Exit.service, lasting);
    earlier = causes.map(({ summary }) => summary);
    if (links.length > 0) pauseMs = causes.length > 0 ? 2000 : Math.min(pauseMs * 1.5, 30_000);
  }
}

/** The failure keeps its id, which scripts may know. It gains the cause, and that cause's remedy. */
async function explain(failure: Failure, progress: Progress, signal: AbortSignal): Promise<void> {
  const links = linksOf(
    [...progress.steps.values()].filter(({ state }) => state === "failed"),
    progress,
  );
  const [cause] = links.length > 0 ? await causesFor(links, signal) : [];
  // A symptom would only repeat the failure.
  if (!cause || cause.needs.length > 0) return;
  failure.evidence.unshift(
    `the cause: ${cause.summary} [${cause.id}]`,
    ...cause.evidence.filter((line) => !failure.evidence.some((known) => known.includes(line))),
  );
  failure.remedy = cause.remedy;
}

function linksOf(steps: Step[], { resources }: Progress): Link[] {
  return steps.flatMap(({ id }) => awaitedLink(resources.get(id)) ?? []);
}

/** The link that a resource waits for, if its only work is to wait for a service. */
function awaitedLink(resource: Resource | undefined): Link | undefined {
  const named = (name?: string): Link | undefined => LINKS.find((link) => link === name);
  switch (resource?.kind) {
    case "health": {
      const { unit, probe } = resource as HealthResource;
      return "criSocket" in probe ? "runtime" : named(unit?.replace(".service", ""));
    }
    case "static-pod":
      return named((resource as StaticPodResource).name);
    case "registration":
    case "readiness":
      return "node";
    case "proof":
      return "pods";
    default:
      return undefined;
  }
}

/** Doctor is loaded only now, so that a healthy run pays nothing for it. Its own failure must not fail the run. */
async function causesFor(links: Link[], signal: AbortSignal): Promise<RootCause[]> {
  const [{ ALL_CHECKS }, { diagnose }] = await Promise.all([
    import("../../doctor/checks/index.ts"),
    import("../diagnose.ts"),
  ]);
  const checks = ALL_CHECKS.filter(({ id }) => id !== "last-run-failed" && id !== "config-invalid");
  const diagnosis = await diagnose(checks, signal, true).catch(() => undefined);
  return (
    diagnosis?.report.causes.filter(({ severity, breaks }) => severity === "error" && anyRestsOn(links, breaks)) ?? []
  );
}
