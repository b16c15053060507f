import { onTestFinished } from "bun:test";
import { createHash } from "node:crypto";

/** Bytes that are framed as a snapshot is: whole pages with bbolt's mark, then their digest. */
export function snapshotOf(pages = 20, fill = "data") {
  const database = Buffer.alloc(pages * 4096, fill);
  database.writeUInt32LE(0xed0cdaed, 16);
  return Buffer.concat([database, createHash("sha256").update(database).digest()]);
}

/** The lines in which etcd's gateway sends a snapshot. */
export function framesOf(snapshot) {
  const size = snapshot.length - 32;
  const frame = (blob, left) => ({ result: { blob: blob.toString("base64"), remaining_bytes: String(left) } });
  const frames = [];
  for (let at = 0; at < size; at += 32768) {
    const end = Math.min(size, at + 32768);
    frames.push(frame(snapshot.subarray(at, end), size - end));
  }
  return [...frames, frame(snapshot.subarray(size), 0)];
}

/** A gateway that sends these frames, for the faults that a real etcd does not make on request. */
export function gateway(frames) {
  const body = frames.map((frame) => `${JSON.stringify(frame)}\n`).join("");
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(body) });
  onTestFinished(() => server.stop(true));
  return { endpoints: [server.url.origin] };
}
