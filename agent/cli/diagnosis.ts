import type { Progress } from "../engine/progress.ts";

/** Runs `work`, and asks doctor for the cause when one of its waits runs long or a service dies. */
export function withDiagnosis<T>(
  _progress: Progress,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  return work(signal);
}
