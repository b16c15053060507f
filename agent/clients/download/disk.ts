import { type FileHandle, statfs } from "node:fs/promises";
import { Exit, Failure } from "../../lib/errors.ts";
import { formatBytes } from "../../lib/format.ts";

export interface Disk {
  /** Throws a `disk-full` Failure unless `bytes` more would fit. */
  requireRoom(bytes: number): Promise<void>;
  write(handle: FileHandle, chunk: Uint8Array, position: number): Promise<void>;
}

const CHECK_EVERY_BYTES = 4e6;
const COLLECT_EVERY_BYTES = 10e6;
const COLLECT_FULLY_ABOVE_BYTES = 132e6;
let uncollectedBytes = 0;

export function openDisk(root: string, name: string, reserveBytes: number): Disk {
  let uncheckedBytes = 0;

  async function requireRoom(bytes: number): Promise<void> {
    const { bavail, blocks, bsize } = await statfs(root);
    const reserve = Math.min(reserveBytes, Math.floor((blocks * bsize) / 20));
    // Some filesystems, such as ramfs, report no size at all.
    if (blocks === 0 || bavail * bsize >= bytes + reserve) return;
    const needs = bytes > 0 ? `${formatBytes(bytes)} more is needed and ` : "";
    throw diskFull(
      root,
      name,
      `${formatBytes(bavail * bsize)} is free, but ${needs}${formatBytes(reserve)} must stay free`,
    );
  }

  async function write(handle: FileHandle, chunk: Uint8Array, position: number): Promise<void> {
    for (let done = 0; done < chunk.length; ) {
      done += (await handle.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
    }
    collectGarbage(chunk.length);
    uncheckedBytes += chunk.length;
    if (uncheckedBytes < CHECK_EVERY_BYTES) return;
    uncheckedBytes = 0;
    await requireRoom(0);
  }

  return { requireRoom, write };
}

export function diskFull(root: string, name: string, evidence: string): Failure {
  return new Failure(Exit.host, {
    id: "disk-full",
    summary: `${name}: the disk that holds ${root} is too full`,
    evidence: [evidence],
    remedy: "Nothing was changed. Free some space or inodes there, then run again.",
  });
}

/**
 * Spent network and gzip buffers would pile up past the memory budget. Only a full collection frees them all, but it
 * stops the process for 10 ms.
 */
export function collectGarbage(bytes: number): void {
  uncollectedBytes += bytes;
  if (uncollectedBytes < COLLECT_EVERY_BYTES) return;
  uncollectedBytes = 0;
  Bun.gc(process.memoryUsage.rss() > COLLECT_FULLY_ABOVE_BYTES);
}
