import { open, rm } from "node:fs/promises";
import { once } from "../../lib/coalesce.ts";
import { stopwatch } from "../../lib/time.ts";
import type { Disk } from "./disk.ts";
import { GrowingFile } from "./growing-file.ts";
import { Problem } from "./problem.ts";
import { type Attempt, openRange, openTransfer, type Transfer } from "./transfer.ts";

/** Where the ranges that are ahead of their turn are kept. */
export interface Spool {
  path: string;
  disk: Disk;
}

interface Range extends AsyncDisposable {
  start: number;
  file: GrowingFile;
}

const CONNECTIONS = 4;
/** A transfer is split if, after this long, it is slower than FAST and still far from its end. */
const SAMPLE_MS = 100;
const FAST_BYTES_PER_MS = 100_000;
const FAR = { bytes: 8e6, ms: 1000 };

/**
 * Gives the chunks of a transfer in order. If one connection is slow, the later ranges of the file are fetched beside
 * it. Those are only a shortcut: whatever one of them fails to bring is read in the ordinary way.
 */
export async function* withRanges(attempt: Attempt, transfer: Transfer, spool: Spool): AsyncGenerator<Uint8Array> {
  const { start, total = 0 } = transfer;
  const elapsed = stopwatch();
  await using opened = new AsyncDisposableStack();
  let ranges: Range[] | undefined;
  let position = start;
  const isSlow = (): boolean => {
    const [rate, left] = [(position - start) / elapsed(), total - position];
    return elapsed() > SAMPLE_MS && rate < FAST_BYTES_PER_MS && left > FAR.bytes && left / rate > FAR.ms;
  };
  /** The range that has brought the next byte. Those that the transfer has caught up with are closed. */
  async function nextRange(): Promise<Range | undefined> {
    while (ranges?.[0] && ranges[0].start <= position) {
      const range = ranges.shift() as Range;
      if (range.start + range.file.size > position) return range;
      await range[Symbol.asyncDispose]();
    }
    return undefined;
  }

  for (let { chunks } = transfer; ; chunks = await resume(attempt, position)) {
    let range: Range | undefined;
    for await (const chunk of chunks) {
      position += chunk.length;
      yield chunk;
      if (!ranges && isSlow()) ranges = await split(attempt, position, total, spool, opened);
      range = await nextRange();
      if (range) break;
    }
    if (!range) return;
    for (; range; range = await nextRange()) {
      for await (const chunk of range.file.follow(position - range.start)) {
        position += chunk.length;
        yield chunk;
      }
      await range[Symbol.asyncDispose]();
    }
    if (position === total) return;
  }
}

async function resume(attempt: Attempt, position: number): Promise<Transfer["chunks"]> {
  const { start, chunks } = await openTransfer(attempt, position);
  if (start !== position) throw new Problem("unavailable", "sent only a part of the file");
  return chunks;
}

/** The first share is left to the connection that is open. */
async function split(
  attempt: Attempt,
  position: number,
  total: number,
  spool: Spool,
  opened: AsyncDisposableStack,
): Promise<Range[]> {
  try {
    // Until a range has had its turn, the disk holds it twice.
    await spool.disk.requireRoom(2 * (total - position));
  } catch {
    return [];
  }
  const edge = (index: number): number => position + Math.floor(((total - position) * index) / CONNECTIONS);
  const ranges: Range[] = [];
  for (let index = 1; index < CONNECTIONS; index++)
    ranges.push(opened.use(await fetchRange(attempt, edge(index), edge(index + 1), spool)));
  return ranges;
}

async function fetchRange(attempt: Attempt, start: number, end: number, { path, disk }: Spool): Promise<Range> {
  const handle = await open(path, "w+", 0o600);
  // With no name, the file is gone however this process ends.
  await rm(path);
  const file = new GrowingFile(handle);
  const over = new AbortController();
  async function fill(): Promise<void> {
    const signal = AbortSignal.any([attempt.signal, over.signal]);
    for await (const chunk of await openRange({ ...attempt, signal }, start, end)) {
      if (start + file.size + chunk.length > end) return;
      await disk.write(handle, chunk, file.size);
      file.grewTo(file.size + chunk.length);
    }
  }
  const filled = fill()
    .catch(() => undefined)
    .finally(() => file.end());
  const close = once(async () => {
    over.abort();
    await filled;
    await handle.close();
  });
  return { start, file, [Symbol.asyncDispose]: close };
}
