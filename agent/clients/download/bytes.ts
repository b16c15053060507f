import { createHash } from "node:crypto";
import { formatBytes } from "../../format.ts";
import { digestProblem, Problem, webPageProblem } from "./problem.ts";
import { startJob, tryMirrors } from "./retry.ts";
import { type Attempt, openTransfer } from "./transfer.ts";
import type { DownloadPolicy, DownloadWatcher, Remote } from "./types.ts";

/** Fetches something small into memory, under the same retry rules as an artifact. */
export function fetchBytes(
  remote: Remote,
  policy: DownloadPolicy,
  watcher: DownloadWatcher,
  limitBytes: number,
): Promise<Uint8Array> {
  warnOfSha1(remote, watcher);
  return tryMirrors(remote, startJob(policy, watcher), (attempt) => readWhole(attempt, limitBytes, watcher));
}

export function warnOfSha1({ name, digest }: Remote, watcher: DownloadWatcher): void {
  if (digest?.algorithm === "sha1")
    watcher.warn(`${name} is checked only by SHA-1, which can be forged. Give its SHA-256.`);
}

/** One try. Without a digest to vouch for it, an HTML page counts as an error page. */
export async function readWhole(attempt: Attempt, limitBytes: number, watcher?: DownloadWatcher): Promise<Uint8Array> {
  const { total, chunks } = await openTransfer(attempt, 0);
  const tooLarge = new Problem("unusable", `is larger than the limit of ${formatBytes(limitBytes)}`);
  if ((total ?? 0) > limitBytes) throw tooLarge;
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limitBytes) throw tooLarge;
    parts.push(Buffer.from(chunk));
    watcher?.progress(size, total);
  }
  if (size < (total ?? 0)) throw new Problem("unavailable", "sent only a part of the file");

  const bytes = Buffer.concat(parts);
  const { digest, digestOrigin } = attempt.remote;
  if (digest) {
    const hex = createHash(digest.algorithm).update(bytes).digest("hex");
    if (hex !== digest.hex.toLowerCase()) throw digestProblem(bytes, hex, digest, digestOrigin);
    return bytes;
  }
  const page = webPageProblem(bytes);
  if (page) throw page;
  return bytes;
}
