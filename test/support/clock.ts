import { onTestFinished, spyOn } from "bun:test";
import transferTimers from "undici/lib/util/timers.js";

// These clocks belong to the whole process, so a test that moves one must not be concurrent.

/** Stops the agent's stopwatches and deadlines until the test ends or advances them. Sleeps stay real. */
export function manualClock(): { advance(ms: number): void } {
  let now = 0;
  const deadlines: { at: number; controller: AbortController }[] = [];
  const spies = [
    spyOn(performance, "now").mockImplementation(() => now),
    spyOn(AbortSignal, "timeout").mockImplementation((ms) => {
      const controller = new AbortController();
      deadlines.push({ at: now + ms, controller });
      return controller.signal;
    }),
  ];
  onTestFinished(() => {
    for (const spy of spies) spy.mockRestore();
  });
  return {
    advance(ms) {
      now += ms;
      for (const { at, controller } of deadlines)
        if (at <= now) controller.abort(new DOMException("The operation timed out.", "TimeoutError"));
    },
  };
}

/** Advances the clock on which undici measures a connection's silence. It is exact to a second. */
export function advanceStallClock(ms: number): void {
  // A timer that was just set starts at the next tick, and would miss this time.
  transferTimers.tick(1);
  transferTimers.tick(ms);
}
