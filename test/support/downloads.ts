import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Header } from "tar";
import { openStore } from "../../agent/clients/download/store.ts";
import { startMirror } from "../lab/mirror/server.ts";

export function digestOf(content, algorithm = "sha256") {
  return { algorithm, hex: createHash(algorithm).update(content).digest("hex") };
}

/** Bytes that neither repeat nor compress, and are the same in every run. */
export function noise(length) {
  return createHash("shake256", { outputLength: length }).digest();
}

/** A store, and mirrors on loopback that serve a program at /tool. Declare it with `await using`. */
export async function downloadSite({ limits, tls } = {}) {
  const directory = mkdtempSync(join(tmpdir(), "downloads-"));
  const served = join(directory, "served");
  const root = join(directory, "store");
  const mirrors = [];
  const abort = new AbortController();
  const seen = { progress: [], waiting: [], warnings: [] };
  const site = {
    directory,
    served,
    root,
    abort,
    seen,
    content: noise(300_000),
    store: openStore(root, limits),
    watcher: {
      signal: abort.signal,
      progress: (bytes, total) => seen.progress.push([bytes, total]),
      waiting: (reason) => seen.waiting.push(reason),
      warn: (message) => seen.warnings.push(message),
    },
    async addMirror(options = {}) {
      const mirror = await startMirror({ root: served, ...options });
      mirrors.push(mirror);
      return mirror;
    },
    publish(path, content) {
      mkdirSync(dirname(join(served, path)), { recursive: true });
      writeFileSync(join(served, path), content);
    },
    source: (changes = {}) => ({
      name: "tool",
      urls: [`${site.mirror.url}/tool`],
      digest: digestOf(site.content),
      digestOrigin: "the built-in catalog",
      format: "file",
      ...changes,
    }),
    policy: (changes = {}) => ({ http: {}, deadlineMs: Infinity, graceMs: 0, ...changes }),
    fetch: (source, policy) => site.store.fetch(site.source(source), site.policy(policy), site.watcher),
    /** What a fetch that must fail throws. */
    failure: (source, policy) =>
      site.fetch(source, policy).then(
        () => Promise.reject(new Error("the fetch succeeded")),
        (error) => error,
      ),
    /** Every file under the store's root. */
    filesInStore: () =>
      readdirSync(directory, { recursive: true, withFileTypes: true })
        .filter((entry) => !entry.isDirectory() && entry.parentPath.startsWith(root))
        .map((entry) => join(entry.parentPath, entry.name))
        .sort(),
    async [Symbol.asyncDispose]() {
      abort.abort();
      await Promise.all(mirrors.map((mirror) => mirror.close()));
      rmSync(directory, { recursive: true });
    },
  };
  site.publish("tool", site.content);
  site.mirror = await site.addMirror({ tls });
  return site;
}

/** A tar archive of exactly these headers, however odd. */
export function tarOf(entries) {
  const blocks = entries.flatMap(({ content = "", ...fields }) => {
    const body = Buffer.from(content);
    const header = Buffer.alloc(512);
    new Header({ type: "File", mode: 0o644, size: body.length, mtime: new Date(0), ...fields }).encode(header);
    return [header, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}
