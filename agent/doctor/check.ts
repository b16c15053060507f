import { errorMessage } from "../errors.ts";
import { formatDuration } from "../format.ts";

export interface Finding {
  /** Stable and kebab-case, for scripts. */
  id: string;
  severity: "error" | "warning";
  summary: string;
  evidence: string[];
  remedy: string;
}

/** One thing that must be true. A check only looks; it throws when it cannot tell. */
export interface Check<Context> {
  id: string;
  /** Completes "Could not tell whether ...". */
  verifies: string;
  run(context: Context, signal: AbortSignal): Finding[] | Promise<Finding[]>;
}

export type CheckResult = { check: string; verifies: string } & (
  | { status: "passed" }
  | { status: "failed"; findings: Finding[] }
  | { status: "unknown"; why: string }
);

const DEADLINE_MS = 5000;

/** Runs all checks side by side. One that throws or hangs costs only its own result. */
export function runChecks<Context>(
  checks: Check<Context>[],
  context: Context,
  deadlineMs = DEADLINE_MS,
): Promise<CheckResult[]> {
  return Promise.all(checks.map((check) => runCheck(check, context, deadlineMs)));
}

/** Errors first. A check that could not tell is a warning: it is no reason to refuse a host. */
export function findingsOf(results: CheckResult[]): Finding[] {
  const findings = results.flatMap((result): Finding[] => {
    if (result.status !== "unknown") return result.status === "failed" ? result.findings : [];
    return [
      {
        id: "could-not-tell",
        severity: "warning",
        summary: `could not tell whether ${result.verifies}`,
        evidence: [result.why],
        remedy: "If the node does not come up, check this by hand.",
      },
    ];
  });
  return findings.sort((a, b) => Number(b.severity === "error") - Number(a.severity === "error"));
}

async function runCheck<Context>(check: Check<Context>, context: Context, deadlineMs: number): Promise<CheckResult> {
  const about = { check: check.id, verifies: check.verifies };
  const controller = new AbortController();
  const deadline = Promise.withResolvers<never>();
  const timer = setTimeout(() => {
    deadline.reject(new Error(`no answer within ${formatDuration(deadlineMs)}`));
    controller.abort();
  }, deadlineMs);
  try {
    const findings = await Promise.race([check.run(context, controller.signal), deadline.promise]);
    return findings.length > 0 ? { ...about, status: "failed", findings } : { ...about, status: "passed" };
  } catch (error) {
    return { ...about, status: "unknown", why: errorMessage(error) };
  } finally {
    clearTimeout(timer);
  }
}
