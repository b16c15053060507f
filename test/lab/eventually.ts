import { errorMessage } from "../../agent/errors.ts";
import { formatDuration } from "../../agent/format.ts";

type Reached<T> = Exclude<T, false | null | "">;

/**
 * Repeats `check` until it neither throws nor gives `false`, `null` or `""`, and returns what it gave.
 * A check made of `expect` calls fails best: the last mismatch is shown.
 */
export async function eventually<T>(
  description: string,
  check: () => T | Promise<T>,
  timeoutMs = 60_000,
): Promise<Reached<T>> {
  const deadline = performance.now() + timeoutMs;
  let lastSeen = "the check never finished";
  for (let pauseMs = 20; performance.now() < deadline; pauseMs = Math.min(pauseMs * 1.5, 300)) {
    let timer: Timer | undefined;
    const expired = new Promise<undefined>((resolve) => {
      timer = setTimeout(resolve, deadline - performance.now());
    });
    try {
      const seen = await Promise.race([(async () => ({ value: await check() }))(), expired]);
      if (!seen) break;
      if (seen.value !== false && seen.value !== null && seen.value !== "") return seen.value as Reached<T>;
      lastSeen = JSON.stringify(seen.value);
    } catch (error) {
      lastSeen = errorMessage(error);
    } finally {
      clearTimeout(timer);
    }
    await Bun.sleep(pauseMs);
  }
  throw new Error(`Waited ${formatDuration(timeoutMs)} in vain for ${description}. Last seen: ${lastSeen}`);
}
