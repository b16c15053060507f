import { Failure } from "../../lib/errors.ts";
import { formatBytes } from "../../lib/format.ts";
import type { Digest } from "./digest.ts";
import type { Disk } from "./disk.ts";
import { resolveOci } from "./oci.ts";
import type { PartialFile } from "./partial.ts";
import { digestProblem, Problem, webPageProblem } from "./problem.ts";
import { withRanges } from "./ranges.ts";
import { type Job, tryMirrors } from "./retry.ts";
import { type Attempt, openTransfer } from "./transfer.ts";
import type { Remote } from "./types.ts";

export interface Target {
  partial: PartialFile;
  disk: Disk;
  limitBytes: number;
}

/** Fills the partial file from the mirrors. Returns only when it has the expected digest. */
export async function download(remote: Remote & { digest: Digest }, target: Target, job: Job): Promise<void> {
  const { digest, digestOrigin } = remote;
  const { partial } = target;
  const verified = (): boolean => partial.hex(digest.algorithm) === digest.hex;
  if (partial.size() > 0 && verified()) return;

  /** A wrong digest can be blamed on a mirror only if that mirror sent every byte. */
  let soleSender: string | undefined;
  let furthest = partial.size();

  await tryMirrors(remote, job, async function fromMirror(attempt: Attempt): Promise<void> {
    try {
      await receive(attempt, target, job, (start) => {
        soleSender = start === 0 || soleSender === attempt.url ? attempt.url : undefined;
      });
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      // The transfer may have been cut after its last byte.
      if (partial.size() > 0 && verified()) return;
      error.advanced = partial.size() > furthest;
      furthest = Math.max(furthest, partial.size());
      throw error;
    }
    if (verified()) return;
    const problem = digestProblem(partial.head(), partial.hex(digest.algorithm), digest, digestOrigin);
    await partial.clear();
    if (soleSender === attempt.url) throw problem;
    return fromMirror(attempt);
  });
}

/** Appends the rest of the file. Calls `onStart` with the offset at which this mirror's bytes begin. */
async function receive(
  attempt: Attempt,
  target: Target,
  { watcher }: Job,
  onStart: (start: number) => void,
): Promise<void> {
  const { partial, disk, limitBytes } = target;
  const resolved = await resolveOci(attempt);
  const transfer = await openTransfer(resolved, partial.size());
  const { start, total } = transfer;
  const tooLarge = new Problem("unusable", `is larger than the limit of ${formatBytes(limitBytes)}`);
  if ((total ?? 0) > limitBytes) throw tooLarge;
  await disk.requireRoom(Math.max(0, (total ?? 0) - partial.size()));

  let started = false;
  const begin = async (firstChunk: Uint8Array): Promise<void> => {
    if (start < partial.size()) {
      // A captive portal's page must not discard what another mirror has sent.
      const page = webPageProblem(firstChunk);
      if (page && !webPageProblem(partial.head())) throw page;
      await partial.clear();
    }
    started = true;
    onStart(start);
  };

  watcher.progress(start, total);
  try {
    for await (const chunk of withRanges(resolved, transfer, { path: `${partial.path}.range`, disk })) {
      if (!started) await begin(chunk);
      if (partial.size() + chunk.length > limitBytes) throw tooLarge;
      await partial.append(chunk);
      watcher.progress(partial.size(), total);
    }
  } catch (error) {
    // A body with no stated length may be endless, so the next mirror is tried.
    const outgrown = error instanceof Failure && total === undefined && attempt.url !== attempt.remote.urls.at(-1);
    if (error !== tooLarge && !outgrown) throw error;
    await partial.clear();
    throw outgrown ? new Problem("unusable", "sent more than the disk has room for") : error;
  }
  if (!started) await begin(new Uint8Array());
  if (partial.size() < (total ?? 0)) throw new Problem("unavailable", "sent only a part of the file");
}
