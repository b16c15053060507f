import { createHash, type Hash } from "node:crypto";
import { constants, open } from "node:fs/promises";
import type { Digest } from "./digest.ts";
import type { Disk } from "./disk.ts";
import { GrowingFile } from "./growing-file.ts";
import { HEAD_BYTES } from "./problem.ts";
import { readChunks } from "./transfer.ts";

export interface PartialFile extends AsyncDisposable {
  path: string;
  size(): number;
  /** The first bytes, which tell an error page from the real thing. */
  head(): Uint8Array;
  hex(algorithm: Digest["algorithm"]): string;
  append(chunk: Uint8Array): Promise<void>;
  clear(): Promise<void>;
  /** For a reader of the bytes as they come. It ends early if the file is cleared. */
  arriving: GrowingFile;
  wasCleared(): boolean;
}

export async function openPartial(
  path: string,
  algorithms: Digest["algorithm"][],
  disk: Disk,
  signal: AbortSignal,
): Promise<PartialFile> {
  const newHashes = (): Map<string, Hash> => new Map(algorithms.map((name) => [name, createHash(name)]));
  let hashes = newHashes();
  let head = Buffer.alloc(0);
  let size = 0;
  const absorb = (chunk: Uint8Array): void => {
    for (const hash of hashes.values()) hash.update(chunk);
    if (size < HEAD_BYTES) head = Buffer.concat([head, chunk.subarray(0, HEAD_BYTES - size)]);
    size += chunk.length;
  };

  const handle = await open(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    for await (const chunk of readChunks(path, 0, signal)) absorb(chunk);
  } catch (error) {
    await handle.close();
    throw error;
  }
  const arriving = new GrowingFile(handle);
  arriving.grewTo(size);
  let cleared = false;
  return {
    path,
    arriving,
    wasCleared: () => cleared,
    size: () => size,
    head: () => head,
    hex: (algorithm) => hashes.get(algorithm)?.copy().digest("hex") ?? "",
    async append(chunk: Uint8Array): Promise<void> {
      const written = disk.write(handle, chunk, size);
      absorb(chunk);
      await written;
      if (!cleared) arriving.grewTo(size);
    },
    async clear(): Promise<void> {
      cleared = true;
      arriving.grewTo(0);
      arriving.end();
      await handle.truncate(0);
      hashes = newHashes();
      head = Buffer.alloc(0);
      size = 0;
    },
    [Symbol.asyncDispose]: () => handle.close(),
  };
}
