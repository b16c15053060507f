import { setMaxListeners } from "node:events";
import { sleep, stopwatch } from "../clients/time.ts";
import { formatDuration } from "../format.ts";
import { anyRestsOn } from "./chain.ts";
import type { NodeCheck } from "./declare.ts";
import type { Exam } from "./exam.ts";
import { NeedsRoot } from "./exam.ts";
import type { Observation, RootCause } from "./fold.ts";
import { fold } from "./fold.ts";
import { withOwnFiles } from "./own-files.ts";

export interface Report {
  causes: RootCause[];
  checks: CheckOutcome[];
  seconds: number;
}

export interface CheckOutcome {
  id: string;
  verifies: string;
  /** `blocked`: it could not tell because of a cause in the report. */
  status: "passed" | "failed" | "unknown" | "blocked" | "needs-root";
  why?: string;
}

const DEADLINE_MS = 8500;
/** How long a check may go on once its failure would only be a symptom. */
const SYMPTOM_MS = 2500;

/** Runs the checks side by side. One that throws or hangs costs only its own result. */
export async function examine(
  checks: NodeCheck[],
  given: Omit<Exam, "cleanUp">,
  deadlineMs = DEADLINE_MS,
): Promise<Report> {
  const elapsed = stopwatch();
  const ending = new AbortController();
  await using cleanUp = new AsyncDisposableStack();
  const exam = { ...given, cleanUp, signal: AbortSignal.any([given.signal, ending.signal]) };
  setMaxListeners(0, exam.signal);

  const results = new Map<NodeCheck, Observation[] | Error>();
  for (const check of checks) void observe(check, exam).then((result) => results.set(check, result));
  const observations = (): Observation[] =>
    checks.map((check) => results.get(check)).flatMap((result) => (Array.isArray(result) ? result : []));
  const isBlocked = ({ needs = [] }: NodeCheck): boolean =>
    observations().some(({ severity, breaks }) => severity === "error" && anyRestsOn(needs, breaks));
  // An error that is itself a symptom may yet be explained by one of the checks that it blocks.
  const isMoot = (check: NodeCheck): boolean =>
    elapsed() > SYMPTOM_MS &&
    isBlocked(check) &&
    !observations().some(({ needs }) => anyRestsOn(needs, check.breaks ?? []));
  try {
    while (elapsed() < deadlineMs && !checks.every((check) => results.has(check) || isMoot(check)))
      await sleep(15, given.signal);

    const outcomes = checks.map((check): CheckOutcome => {
      const { id, verifies } = check;
      const result = results.get(check) ?? new Error(`no answer within ${formatDuration(deadlineMs)}`);
      if (Array.isArray(result)) return { id, verifies, status: result.length > 0 ? "failed" : "passed" };
      if (given.probe.uid !== 0 && isDenial(result)) return { id, verifies, status: "needs-root" };
      return isBlocked(check)
        ? { id, verifies, status: "blocked" }
        : { id, verifies, status: "unknown", why: result.message };
    });
    return {
      causes: fold(observations()).map((cause) => withOwnFiles(cause, given.agent)),
      checks: outcomes,
      seconds: Math.round(elapsed()) / 1000,
    };
  } finally {
    ending.abort();
  }
}

async function observe(check: NodeCheck, exam: Exam): Promise<Observation[] | Error> {
  const { id, severity = "error", breaks = [], needs = [], upMends = false, hopeless = false } = check;
  try {
    const problems = [await check.run(exam)].flat().filter((problem) => problem !== undefined);
    return problems.map((problem) => ({ id, severity, breaks, needs, upMends, hopeless, ...problem }));
  } catch (error) {
    return error instanceof Error ? error : new Error(String(error));
  }
}

function isDenial(error: Error): boolean {
  return error instanceof NeedsRoot || /EACCES|EPERM|permission denied|only root/i.test(error.message);
}
