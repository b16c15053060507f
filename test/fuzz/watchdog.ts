// A thread of its own, since no timer fires in a parser that is stuck in a loop.
import { writeSync } from "node:fs";

const STALL_MS = 60_000;
const MAX_GROWTH_BYTES = 1e9;

self.onmessage = ({ data: { name, beats } }) => {
  const memoryAtStart = process.memoryUsage.rss();
  let [input, since] = [0, performance.now()];
  const stop = (why: string): void => {
    writeSync(2, `${name}: input ${input} ${why}\n`);
    process.kill(process.pid, "SIGKILL");
  };
  setInterval(() => {
    if (Atomics.load(beats, 0) !== input) [input, since] = [Atomics.load(beats, 0), performance.now()];
    if (performance.now() - since > STALL_MS) stop("hangs");
    if (process.memoryUsage.rss() - memoryAtStart > MAX_GROWTH_BYTES) stop("takes too much memory");
  }, 50);
  self.postMessage("watching");
};
