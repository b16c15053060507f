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
/** This bounds the lab's load. Three keep two cores busy. */
const MOST_AT_ONCE = 3;

let running = 0;
const waiting: (() => void)[] = [];

/**
 * Gives a function that makes sequences. A sequence stands in for `test`: its tests run in order, beside those of other
 * sequences. `afterLast` runs once all of these sequences have ended.
 */
export function sequences(afterLast: () => Promise<void>): () => Sequence {
  let unfinished = 0;
  return () => {
    let last: Promise<unknown> = Promise.resolve();
    let queued = 0;

    async function run(name: string, body: Body): Promise<void> {
      try {
        await timed(name, body);
      } finally {
        if (--queued === 0) leave();
        if (--unfinished === 0) await afterLast();
      }
    }

    function add(name: string, body: Body): void {
      function queue(): Promise<void> {
        if (queued++ === 0) last = enter();
        const outcome = last.then(() => run(name, body));
        last = outcome.catch(() => undefined);
        return outcome;
      }
      unfinished++;
      test.concurrent(name, queue, QUEUED_TIMEOUT_MS);
    }

    const each: Sequence["each"] = (rows) => (name, body) => {
      for (const values of rows.map((row) => (Array.isArray(row) ? row : [row])))
        add(format(name, ...values.slice(0, name.split("%s").length - 1)), () => body(...values));
    };
    return Object.assign(add, { each });
  };
}

async function enter(): Promise<void> {
  if (running < MOST_AT_ONCE) running++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
}

function leave(): void {
  const next = waiting.shift();
  if (next) next();
  else running--;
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
