import { type Cause, type ExitCode, Failure } from "./errors.ts";
import { formatDuration } from "./format.ts";
import { sleep, stopwatch } from "./time.ts";

/** A failure that may pass. `retryForMs` is how long it is worth waiting for this cause in particular. */
export class Retryable extends Failure {
  readonly retryForMs: number;

  constructor(exit: ExitCode, cause: Cause, retryForMs = Number.POSITIVE_INFINITY) {
    super(exit, cause);
    this.retryForMs = retryForMs;
  }
}

export interface Waiter {
  signal: AbortSignal;
  waiting(reason: string): void;
}

const QUIET_MS = 1000;

/** Repeats `attempt` while it throws `Retryable`. The pause grows with the wait, so it adds a tenth to it at most. */
export async function until<T>(
  waiter: Waiter,
  timeoutMs: number,
  attempt: (waitedMs: number) => Promise<T>,
  shortestPauseMs = 20,
): Promise<T> {
  const elapsed = stopwatch();
  let cause = { id: "", since: 0 };
  for (;;) {
    try {
      return await attempt(elapsed());
    } catch (error) {
      waiter.signal.throwIfAborted();
      if (!(error instanceof Retryable)) throw error;
      if (error.id !== cause.id) cause = { id: error.id, since: elapsed() };
      if (elapsed() >= timeoutMs || elapsed() - cause.since >= error.retryForMs) {
        error.evidence.push(`gave up after ${formatDuration(elapsed())}`);
        throw error;
      }
      if (elapsed() >= QUIET_MS) waiter.waiting(error.message);
      await sleep(Math.min(2000, Math.max(shortestPauseMs, (elapsed() - cause.since) / 10)), waiter.signal);
    }
  }
}
