import { open, stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { errorCode } from "../../lib/errors.ts";
import { basicAuthorization, type Http, type HttpResponse } from "../http.ts";
import { networkProblem, Problem, statusProblem } from "./problem.ts";
import type { Remote } from "./types.ts";

export interface Attempt {
  url: string;
  remote: Remote;
  http: Http;
  /** Also fires when the try is over, which drops a body that was not read to its end. */
  signal: AbortSignal;
}

export interface Transfer {
  /** Where `chunks` begins in the file: the offset asked for, or 0 if the mirror cannot resume there. */
  start: number;
  total: number | undefined;
  /** A chunk is valid only until the next is asked for. */
  chunks: AsyncIterable<Uint8Array>;
}

const MAX_REDIRECTS = 10;
const CHUNK_BYTES = 256 * 1024;

/** Starts reading at `offset`. Whatever is the mirror's fault, now or while reading, is thrown as a Problem. */
export async function openTransfer(attempt: Attempt, offset: number): Promise<Transfer> {
  const url = URL.parse(attempt.url);
  if (url?.protocol === "file:") return openFile(url, offset, attempt.signal);
  if (!url || !isWeb(url)) throw new Problem("unusable", "is not an https, http or file URL");

  const response = await follow(url, attempt, offset > 0 ? `${offset}-` : undefined);
  const { status, body } = response;
  const { first, size } = contentRange(response);
  if (status === 200) return { start: 0, total: number(header(response, "content-length")), chunks: readBody(body) };
  if (status === 206 && first === offset) return { start: offset, total: size, chunks: readBody(body) };
  body.destroy();
  if (offset > 0 && (status === 206 || status === 416)) return openTransfer(attempt, 0);
  throw statusProblem(status, header(response, "retry-after"), header(response, "date"));
}

/** The bytes from `start` up to `end`, or none if the mirror does not serve just those. */
export async function openRange(attempt: Attempt, start: number, end: number): Promise<Transfer["chunks"] | []> {
  const url = new URL(attempt.url);
  if (!isWeb(url)) return [];
  const response = await follow(url, attempt, `${start}-${end - 1}`);
  if (response.status === 206 && contentRange(response).first === start) return readBody(response.body);
  response.body.destroy();
  return [];
}

function contentRange(response: HttpResponse): { first?: number; size?: number } {
  const [, first, size] = /^bytes (\d+)-\d+\/(\d+|\*)$/i.exec(header(response, "content-range") ?? "") ?? [];
  return { first: number(first), size: number(size) };
}

async function follow(first: URL, { remote, http, signal }: Attempt, bytes: string | undefined): Promise<HttpResponse> {
  let url = first;
  let secrets = secretHeaders(first, remote.headers);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (remote.secureOnly && url.protocol !== "https:") {
      throw new Problem("insecure", `${redirects > 0 ? "redirects to" : "is"} plain HTTP, which anyone could alter`);
    }
    const range: Record<string, string> = bytes ? { range: `bytes=${bytes}` } : {};
    const headers = { "user-agent": "node-agent", ...secrets, "accept-encoding": "identity", ...range };
    const response = await http.request(url, { headers, signal }).catch((error) => {
      const problem = networkProblem(error);
      // A firewall must allow this host too, and the config does not name it.
      if (url.origin !== first.origin) problem.message = `redirects to ${url.host}: ${problem.message}`;
      throw problem;
    });
    const location = header(response, "location");
    if (![301, 302, 303, 307, 308].includes(response.status) || !location) return response;
    response.body.destroy();
    const next = URL.parse(location, url.href);
    if (!next || !isWeb(next)) throw new Problem("unusable", "redirects to something that is not an https or http URL");
    if (next.origin !== url.origin) secrets = secretHeaders(next);
    url = next;
  }
  throw new Problem("unusable", `redirects more than ${MAX_REDIRECTS} times`);
}

function secretHeaders(url: URL, given: Record<string, string> = {}): Record<string, string> {
  const authorization = basicAuthorization(url);
  const entries = Object.entries(given).map(([name, value]) => [name.trim().toLowerCase(), value.trim()]);
  return { ...(authorization && { authorization }), ...Object.fromEntries(entries) };
}

async function* readBody(body: HttpResponse["body"]): AsyncGenerator<Uint8Array> {
  try {
    yield* body;
  } catch (error) {
    // What arrived just before a cut is still in the buffer, and worth keeping.
    for (let rest = body.read(); rest; rest = body.read()) yield rest;
    throw networkProblem(error);
  }
}

async function openFile(url: URL, offset: number, signal: AbortSignal): Promise<Transfer> {
  if (url.host) throw new Problem("unusable", "names a host: a file URL starts with three slashes");
  try {
    const path = fileURLToPath(url);
    const file = await stat(path);
    if (!file.isFile()) throw new Problem("unusable", "is not a regular file");
    const start = offset < file.size ? offset : 0;
    return { start, total: file.size, chunks: readMirrorFile(path, start, signal) };
  } catch (error) {
    throw fileProblem(error);
  }
}

async function* readMirrorFile(path: string, start: number, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  try {
    yield* readChunks(path, start, signal);
  } catch (error) {
    throw fileProblem(error);
  }
}

/** Reads a file through one buffer, so that its size makes no garbage. */
export async function* readChunks(path: string, start = 0, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  await using handle = await open(path, "r");
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let position = start; ; ) {
    signal?.throwIfAborted();
    const { bytesRead } = await handle.read(buffer, 0, buffer.length, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function fileProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const code = errorCode(error);
  if (code === "ENOENT" || code === "ENOTDIR") return new Problem("not-found", "does not exist");
  return new Problem("unusable", `cannot be read (${code})`);
}

function isWeb(url: URL): boolean {
  return url.protocol === "https:" || url.protocol === "http:";
}

function header(response: HttpResponse, name: string): string | undefined {
  return [response.headers[name]].flat()[0];
}

function number(text: string | undefined): number | undefined {
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}
