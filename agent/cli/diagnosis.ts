import { sleep } from "../clients/time.ts";
import type { Link } from "../doctor/chain.ts";
import type { RootCause } from "../doctor/fold.ts";
import type { Progress } from "../engine/progress.ts";
import { Exit, Failure } from "../errors.ts";

/** The waits that come after a service has been given all that the run has for it, and what each waits for. */
const WAITS: [step: RegExp, link: Link][] = [
  [/^(containerd|docker|cri-docker|the runtime) answers$/, "runtime"],
  [/^kubelet answers$/, "kubelet"],
  [/^etcd answers$/, "etcd"],
  [/^(static pod kube-apiserver|kube-apiserver answers)$/, "kube-apiserver"],
  [/^(static pod kube-controller-manager|kube-controller-manager answers)$/, "kube-controller-manager"],
  [/^(static pod kube-scheduler|kube-scheduler answers)$/, "kube-scheduler"],
  [/^kube-proxy answers$/, "kube-proxy"],
  [/^node (is |registration)/, "node"],
  [/^a pod starts$/, "pods"],
];

const LONG_WAIT_MS = 5000;

/** Runs `work`, and asks doctor for the cause when one of its waits runs long or a service dies. */
export async function withDiagnosis<T>(
  progress: Progress,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const ended = new AbortController();
  const hopeless = new AbortController();
  watch(progress, AbortSignal.any([signal, ended.signal])).then(
    (failure) => hopeless.abort(failure),
    () => undefined,
  );
  try {
    return await work(AbortSignal.any([signal, hopeless.signal]));
  } catch (error) {
    ended.abort();
    if (signal.aborted) throw error;
    if (hopeless.signal.aborted) throw hopeless.signal.reason;
    if (error instanceof Failure && error.exit === Exit.service) await explain(error, progress, signal);
    throw error;
  } finally {
    ended.abort();
  }
}

/** Ends only when waiting cannot help: the same cause has stood in the way of a wait at two looks in a row. */
async function watch(progress: Progress, signal: AbortSignal): Promise<Failure> {
  let earlier: string[] = [];
  for (let pauseMs = LONG_WAIT_MS; ; ) {
    await sleep(pauseMs, signal);
    const running = [...progress.steps.values()].filter(({ state }) => state === "running");
    // While anything else is being done, the run may yet mend what doctor would find.
    const links = running.every(({ waiting, id }) => waiting && linksOf([id]).length > 0)
      ? linksOf(running.map(({ id }) => id))
      : [];
    const causes = links.length > 0 ? (await causesFor(links, signal)).filter((cause) => cause.hopeless) : [];
    const lasting = causes.find(({ summary }) => earlier.includes(summary));
    if (lasting) return new Failure(Exit.service, lasting);
    earlier = causes.map(({ summary }) => summary);
    if (links.length > 0) pauseMs = causes.length > 0 ? 2000 : Math.min(pauseMs * 1.5, 30_000);
  }
}

/** The failure keeps its id, which scripts may know. It gains the cause, and that cause's remedy. */
async function explain(failure: Failure, progress: Progress, signal: AbortSignal): Promise<void> {
  const links = linksOf([...progress.steps.values()].filter(({ state }) => state === "failed").map(({ id }) => id));
  const [cause] = links.length > 0 ? await causesFor(links, signal) : [];
  // A mere symptom would only say again what the failure says.
  if (!cause || cause.needs.length > 0) return;
  failure.evidence.unshift(
    `the cause: ${cause.summary} [${cause.id}]`,
    ...cause.evidence.filter((line) => !failure.evidence.some((known) => known.includes(line))),
  );
  failure.remedy = cause.remedy;
}

function linksOf(steps: string[]): Link[] {
  return WAITS.filter(([pattern]) => steps.some((id) => pattern.test(id))).map(([, link]) => link);
}

/** Doctor is loaded only now, so that a healthy run pays nothing for it. Its own failure must not fail the run. */
async function causesFor(links: Link[], signal: AbortSignal): Promise<RootCause[]> {
  const [{ ALL_CHECKS }, { anyRestsOn }, { diagnose }] = await Promise.all([
    import("../doctor/checks/index.ts"),
    import("../doctor/chain.ts"),
    import("./commands/doctor-records.ts"),
  ]);
  const checks = ALL_CHECKS.filter(({ id }) => id !== "last-run-failed" && id !== "config-invalid");
  const diagnosis = await diagnose(checks, signal, true).catch(() => undefined);
  return (
    diagnosis?.report.causes.filter(({ severity, breaks }) => severity === "error" && anyRestsOn(links, breaks)) ?? []
  );
}
