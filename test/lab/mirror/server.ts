import { once } from "node:events";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { join, normalize } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

export interface MirrorOptions {
  root: string;
  /** 127.0.0.1 by default. */
  host?: string;
  /** A free one by default. */
  port?: number;
  tls?: { cert: string; key: string };
}

/** Plain data, so that it can be sent to a mirror in another process. Faults that match one request combine. */
export type Fault = {
  /** Only requests whose path contains this. */
  path?: string;
  /** Only this many requests. */
  times?: number;
} & (
  | { kind: "status"; status: number; retryAfter?: number | string }
  | { kind: "html" }
  | { kind: "corrupt" }
  | { kind: "cut"; afterBytes: number }
  /** Without `afterBytes`, not even the headers are sent. */
  | { kind: "stall"; afterBytes?: number }
  | { kind: "ignore-range" }
  /** Answers a Range with 206, but from the first byte. */
  | { kind: "wrong-range" }
  | { kind: "endless" }
  /** `{path}` in `to` stands for the path that was asked for. */
  | { kind: "redirect"; to: string; status?: number }
  | { kind: "require-header"; name: string; value: string }
  | { kind: "rate"; bytesPerSecond: number }
);

export interface MirrorRequest {
  method: string;
  /** With the query. */
  path: string;
  headers: Record<string, string | string[] | undefined>;
  /** 0 until the mirror answers. */
  status: number;
  /** How much of the file was sent. */
  bytes: number;
}

export interface Mirror {
  url: string;
  misbehave(fault: Fault): void;
  /** Forgets every fault. */
  behave(): void;
  requests(): MirrorRequest[];
  close(): Promise<void>;
}

type Faults = { [Kind in Fault["kind"]]?: Extract<Fault, { kind: Kind }> };

const PORTAL_PAGE = "<!DOCTYPE html>\n<html><head><title>Sign in</title></head><body>Sign in to go on.</body></html>\n";

/** Serves the files under `root`, with Range, and misbehaves on request. */
export async function startMirror({ root, host = "127.0.0.1", port = 0, tls }: MirrorOptions): Promise<Mirror> {
  let faults: Fault[] = [];
  const log: MirrorRequest[] = [];
  const sockets = new Set<Socket>();

  const handle = (request: IncomingMessage, response: ServerResponse): void => {
    const seen = {
      method: request.method ?? "",
      path: request.url ?? "/",
      headers: request.headers,
      status: 0,
      bytes: 0,
    };
    log.push(seen);
    answer(root, seen, takeFaults(faults, seen.path), response).catch(() => response.destroy());
  };
  const server = tls ? createTlsServer(tls, handle) : createServer(handle);
  server.on("connection", (socket: Socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(port, host), "listening");

  const authority = `${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`;
  return {
    url: `${tls ? "https" : "http"}://${authority}`,
    misbehave: (fault) => void faults.push({ ...fault }),
    behave(): void {
      faults = [];
    },
    requests: () => structuredClone(log),
    async close(): Promise<void> {
      for (const socket of sockets) socket.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** The oldest fault of each kind that applies to `path`. Each uses up one of its `times`. */
function takeFaults(faults: Fault[], path: string): Faults {
  const taken: Record<string, Fault> = {};
  for (const fault of faults) {
    if (fault.times === 0 || !path.includes(fault.path ?? "") || taken[fault.kind]) continue;
    if (fault.times !== undefined) fault.times--;
    taken[fault.kind] = fault;
  }
  return taken;
}

async function answer(root: string, seen: MirrorRequest, faults: Faults, response: ServerResponse): Promise<void> {
  const head = (status: number, headers: Record<string, string | number> = {}): ServerResponse => {
    seen.status = status;
    return response.writeHead(status, headers);
  };
  const { status, redirect, stall, "require-header": required } = faults;
  if (stall && stall.afterBytes === undefined) return;
  if (required && seen.headers[required.name.toLowerCase()] !== required.value) return void head(401).end();
  if (status)
    return void head(status.status, status.retryAfter === undefined ? {} : { "retry-after": status.retryAfter }).end();
  if (redirect) return void head(redirect.status ?? 302, { location: redirect.to.replace("{path}", seen.path) }).end();
  if (faults.html) return void head(200, { "content-type": "text/html" }).end(PORTAL_PAGE);
  if (faults.endless) return send(zeros(), seen, faults, head(200));

  const path = join(root, normalize(`/${decodeURIComponent(seen.path.replace(/\?.*/, ""))}`));
  const file = await stat(path).catch(() => undefined);
  if (!file?.isFile()) return void head(404).end();
  const range = faults["ignore-range"] ? null : /^bytes=(\d+)-(\d*)$/.exec(String(seen.headers.range));
  const start = range && !faults["wrong-range"] ? Number(range[1]) : 0;
  const end = Math.min(file.size - 1, range?.[2] ? Number(range[2]) : Infinity);
  if (range && start > end) return void head(416, { "content-range": `bytes */${file.size}` }).end();
  head(range ? 206 : 200, {
    "content-length": end - start + 1,
    ...(range && { "content-range": `bytes ${start}-${end}/${file.size}` }),
  });
  if (seen.method === "HEAD" || file.size === 0) return void response.end();
  const highWaterMark = Math.min(256 * 1024, Math.ceil((faults.rate?.bytesPerSecond ?? Infinity) / 20));
  await send(createReadStream(path, { start, end, highWaterMark }), seen, faults, response);
}

async function send(
  chunks: AsyncIterable<Buffer>,
  seen: MirrorRequest,
  faults: Faults,
  response: ServerResponse,
): Promise<void> {
  const limit = faults.cut?.afterBytes ?? faults.stall?.afterBytes ?? Infinity;
  const closed = Promise.withResolvers<void>();
  response.on("close", closed.resolve).flushHeaders();
  const started = performance.now();
  for await (const whole of chunks) {
    if (response.destroyed) return;
    const chunk = whole.subarray(0, Math.min(whole.length, limit - seen.bytes));
    if (faults.corrupt && seen.bytes === 0 && chunk.length > 0) chunk.writeUInt8(chunk.readUInt8(0) ^ 0xff);
    seen.bytes += chunk.length;
    if (faults.rate)
      await delay(Math.max(0, started + (seen.bytes / faults.rate.bytesPerSecond) * 1000 - performance.now()));
    if (chunk.length > 0)
      await Promise.race([new Promise((resolve) => response.write(chunk, resolve)), closed.promise]);
    if (chunk.length < whole.length) return void (faults.cut && response.socket?.end());
  }
  response.end();
}

async function* zeros(): AsyncGenerator<Buffer> {
  for (;;) yield await delay(0, Buffer.alloc(256 * 1024));
}
