// Most of a test on a node is waiting, so tests that share no node run side by side.
import { test } from "bun:test";
import { appendFileSync } from "node:fs";
import { format } from "node:util";
import { stopwatch } from "../../agent/clients/time.ts";
import { TIMES_VARIABLE } from "./layout.ts";

type Body<Arguments extends unknown[] = []> = (...values: Arguments) => unknown;

export interface Sequence {
  (name: string, body: Body): void;
  each(rows: unknown[]): (name: string, body: Body<unknown[]>) => void;
}

/** bun counts a test's time in the queue too. Each wait inside a test has a limit of its own. */
export const QUEUED_TIMEOUT_MS = 24 * 3_600_000;

/** Stands in for `test`. Its tests run in order, beside those of the file's other sequences. */
export function sequence(): Sequence {
  let last: Promise<unknown> = Promise.resolve();
  function add(name: string, body: Body): void {
    function queue(): Promise<unknown> {
      const outcome = last.then(() => timed(name, body));
      last = outcome.catch(() => undefined);
      return outcome;
    }
    test.concurrent(name, queue, QUEUED_TIMEOUT_MS);
  }
  const each: Sequence["each"] = (rows) => (name, body) => {
    for (const values of rows.map((row) => (Array.isArray(row) ? row : [row])))
      add(format(name, ...values.slice(0, name.split("%s").length - 1)), () => body(...values));
  };
  return Object.assign(add, { each });
}

/** Tells the runner how long a test took once it had left the queue. */
export async function timed(name: string, body: Body): Promise<void> {
  const elapsed = stopwatch();
  try {
    await body();
  } finally {
    const file = process.env[TIMES_VARIABLE];
    if (file) appendFileSync(file, `${JSON.stringify({ name, seconds: elapsed() / 1000 })}\n`);
  }
}
