import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import type { ReadEntry } from "tar";
import { errorCode, errorMessage } from "../../lib/errors.ts";
import { formatBytes } from "../../lib/format.ts";

/** The archive has the expected digest, but cannot be unpacked. */
export class BadArchive extends Error {}

/** A path, or the bytes as they come. */
export type Archive = string | AsyncIterable<Buffer>;

const HEADER_BYTES = 512;
const CHUNK_BYTES = 256 * 1024;

const OTHER_FORMATS: Record<string, string> = {
  "1f8b": "gzipped twice",
  "28b52ffd": "compressed with zstd",
  fd377a58: "compressed with xz",
  "425a68": "compressed with bzip2",
  "504b0304": "a zip file",
  "7f454c46": "a program",
};

export async function* readTar(archive: Archive, limitBytes: number): AsyncGenerator<ReadEntry | Uint8Array> {
  const { Parser } = await import("tar");
  const parsed: (ReadEntry | Uint8Array)[] = [];
  let fault: string | undefined;
  let ended = false;
  const parser = new Parser({ strict: true, zstd: false, brotli: false });
  parser.on("entry", (entry: ReadEntry) => {
    parsed.push(entry);
    entry.on("data", (chunk) => parsed.push(chunk));
  });
  parser.on("ignoredEntry", (entry: ReadEntry) => parsed.push(entry));
  parser.on("error", (error: Error) => (fault ??= error.message));
  parser.on("eof", () => (ended = true));

  let size = 0;
  for await (const chunk of withWholeHead(decompressed(archive))) {
    if (size === 0) refuseOtherFormats(chunk);
    size += chunk.length;
    if (size > limitBytes) throw new BadArchive(`it unpacks to more than the limit of ${formatBytes(limitBytes)}`);
    parser.write(chunk);
    if (fault) break;
    yield* parsed.splice(0);
    if (ended) return;
  }
  parser.end();
  if (fault || size === 0) throw new BadArchive(`it is not a whole tar archive (${fault ?? "it is empty"})`);
  yield* parsed.splice(0);
}

async function* decompressed(archive: Archive): AsyncGenerator<Buffer> {
  const source = typeof archive === "string" ? createReadStream(archive, { highWaterMark: CHUNK_BYTES }) : archive;
  const rest = withWholeHead(source);
  try {
    const { value: first = Buffer.alloc(0) } = await rest.next();
    async function* whole(): AsyncGenerator<Buffer> {
      if (first.length > 0) yield first;
      yield* rest;
    }
    // The parser's own gunzip is synchronous, and holds all that a chunk expands to in memory.
    yield* first[0] === 0x1f && first[1] === 0x8b
      ? pipeline(whole(), createGunzip({ chunkSize: CHUNK_BYTES }), () => {})
      : whole();
  } catch (error) {
    throw errorCode(error)?.startsWith("Z_")
      ? new BadArchive(`its gzip data is damaged (${errorMessage(error)})`)
      : error;
  } finally {
    // Not awaited, as a read of a growing file may be waiting.
    rest.return(undefined).catch(() => undefined);
  }
}

/** A format is told by the first chunk, and a mirror may send a single byte. */
async function* withWholeHead(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer, undefined> {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of chunks) {
    if (!head) yield chunk;
    else if (head.length + chunk.length < HEADER_BYTES) head = Buffer.concat([head, chunk]);
    else {
      yield Buffer.concat([head, chunk]);
      head = undefined;
    }
  }
  if (head?.length) yield head;
}

function refuseOtherFormats(start: Buffer): void {
  if (start.toString("latin1", 257, 262) === "ustar" && start[0] !== 0x1f) return;
  const [, format] =
    Object.entries(OTHER_FORMATS).find(([magic]) => start.toString("hex", 0, 4).startsWith(magic)) ?? [];
  if (format) throw new BadArchive(`it is ${format}, not a plain or gzipped tar archive`);
}
