import { describe, expect, test } from "bun:test";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { openStore } from "../../../agent/clients/download/store.ts";
import { digestOf, downloadSite, tarOf } from "../../support/downloads.ts";

const modeOf = (path) => fs.statSync(path).mode & 0o7777;
const changeTimes = (site) => site.filesInStore().map((path) => [path, fs.statSync(path, { bigint: true }).ctimeNs]);

/** File times are only as fine as the kernel's tick, so a change within the same one would not show. */
async function nextFileTime(scratch) {
  const touch = () => {
    fs.utimesSync(scratch, 7, 7);
    return fs.statSync(scratch, { bigint: true }).ctimeNs;
  };
  const start = touch();
  while (touch() === start) await Bun.sleep(1);
}

test("stores a bare file as a program, and then needs no network", async () => {
  await using site = await downloadSite();
  expect(await site.store.find(site.source())).toBeUndefined();
  expect(fs.existsSync(site.root)).toBe(false);

  const stored = await site.fetch();
  expect(stored.files).toEqual({ tool: { sha256: digestOf(site.content).hex, size: 300_000, mode: 0o755 } });
  expect(fs.readFileSync(join(stored.directory, "tool"))).toEqual(site.content);
  expect(site.seen.progress.at(-1)).toEqual([300_000, 300_000]);
  expect(site.filesInStore()).toEqual([join(stored.directory, "tool"), join(stored.directory, "../manifest.json")]);

  expect(await openStore(site.root).find(site.source())).toEqual(stored);
  expect(await site.fetch()).toEqual(stored);
  expect(site.mirror.requests()).toHaveLength(1);
});

test("anyone can run what is stored, whatever the umask", async () => {
  await using site = await downloadSite();
  const archive = tarOf([{ path: "a/b/tool", mode: 0o700 }]);
  site.publish("tool", archive);
  const umask = process.umask(0o077);
  const { directory } = await site
    .fetch({ format: "tar", digest: digestOf(archive) })
    .finally(() => process.umask(umask));
  for (let path = join(directory, "a/b/tool"); path !== site.directory; path = dirname(path)) {
    expect([path, modeOf(path)]).toEqual([path, 0o755]);
  }
});

test.each([
  ["sha512", 0],
  ["sha1", 1],
])("verifies by %s, with %d warnings", async (algorithm, warnings) => {
  await using site = await downloadSite();
  expect((await site.failure({ digest: digestOf("other", algorithm) })).id).toBe("download-wrong-digest");
  site.seen.warnings.length = 0;
  const stored = await site.fetch({ digest: { algorithm, hex: digestOf(site.content, algorithm).hex.toUpperCase() } });
  expect(stored.files.tool.sha256).toBe(digestOf(site.content).hex);
  expect(site.seen.warnings).toEqual(Array(warnings).fill(expect.stringContaining("SHA-1")));
});

test("stores an empty file", async () => {
  await using site = await downloadSite();
  site.publish("tool", "");
  expect((await site.fetch({ digest: digestOf("") })).files.tool.size).toBe(0);
});

test("reads a file URL, and says what is wrong with others", async () => {
  await using site = await downloadSite();
  const base = `file://${site.served}`;
  const { evidence } = await site.failure({ urls: [`${base}/absent`, base, "file://served/tool"] });
  expect(evidence.map((line) => line.replace(/.* {3}/, ""))).toEqual([
    "does not exist",
    "is not a regular file",
    "names a host: a file URL starts with three slashes",
  ]);
  site.publish("my tool", site.content);
  expect((await site.fetch({ urls: [`${base}/my%20tool`] })).files.tool.size).toBe(300_000);
});

test("sources with one digest can be fetched at the same time", async () => {
  await using site = await downloadSite();
  const [first, second, renamed] = await Promise.all([site.fetch(), site.fetch(), site.fetch({ name: "other" })]);
  expect(second).toEqual(first);
  expect(fs.readFileSync(join(renamed.directory, "other"))).toEqual(site.content);
  expect(site.mirror.requests()).toHaveLength(2);
});

test("refuses a name or a digest that is no safe part of a path", async () => {
  await using site = await downloadSite();
  expect(await site.failure({ name: "../tool" })).toMatchObject({ exit: 2, id: "bad-artifact-name" });
  expect(await site.failure({ digest: { algorithm: "sha256", hex: "../x" } })).toMatchObject({
    exit: 2,
    id: "bad-digest",
  });
  expect(fs.existsSync(site.root)).toBe(false);
});

describe("damage", () => {
  const manifest = (tool) => join(tool, "../../manifest.json");

  test.each([
    ["an edit of the same size", (tool) => fs.writeFileSync(tool, Buffer.alloc(300_000))],
    ["a truncated file", (tool) => fs.truncateSync(tool, 5)],
    ["a missing file", (tool) => fs.rmSync(tool)],
    ["a changed mode", (tool) => fs.chmodSync(tool, 0o4755)],
    ["a torn manifest", (tool) => fs.truncateSync(manifest(tool), 20)],
    ["a manifest of another shape", (tool) => fs.writeFileSync(manifest(tool), '{"version":1,"files":[null]}')],
  ])("find notices %s and writes nothing; fetch repairs it", async (_, damage) => {
    await using site = await downloadSite();
    const stored = await site.fetch();
    const whole = site.filesInStore();
    await nextFileTime(site.served);
    damage(join(stored.directory, "tool"));
    const before = changeTimes(site);
    expect(await site.store.find(site.source())).toBeUndefined();
    expect(changeTimes(site)).toEqual(before);

    expect(await site.fetch()).toEqual(stored);
    expect(fs.readFileSync(join(stored.directory, "tool"))).toEqual(site.content);
    expect(site.filesInStore()).toEqual(whole);
  });

  test("a file that looks unchanged is hashed only on request", async () => {
    await using site = await downloadSite();
    const stored = await site.fetch();
    const path = manifest(join(stored.directory, "tool"));
    fs.writeFileSync(path, fs.readFileSync(path, "utf8").replace(stored.digest.hex, digestOf("other").hex));
    expect(await site.store.find(site.source())).toBeDefined();
    expect(await site.store.find(site.source(), { rehash: true })).toBeUndefined();
    expect(await site.store.fetch(site.source(), site.policy(), site.watcher, { rehash: true })).toEqual(stored);
  });

  test("a file that was only touched is kept, and fetch notes its new stamp", async () => {
    await using site = await downloadSite();
    const stored = await site.fetch();
    const tool = join(stored.directory, "tool");
    fs.utimesSync(tool, 7, 7);
    const before = changeTimes(site);
    expect(await site.store.find(site.source())).toEqual(stored);
    expect(changeTimes(site)).toEqual(before);
    await site.fetch();
    expect(fs.readFileSync(manifest(tool), "utf8")).toContain(":7000000000:");
    expect(site.mirror.requests()).toHaveLength(1);
  });
});

describe("space", () => {
  test("a file that would not fit is refused at once, and the store stays as it was", async () => {
    await using site = await downloadSite({ limits: { downloadBytes: Infinity } });
    await site.fetch();
    const before = changeTimes(site);
    const socket = {
      data: (client) => void client.write("HTTP/1.1 200 OK\r\nContent-Length: 9000000000000000\r\n\r\n"),
    };
    using server = Bun.listen({ hostname: "127.0.0.1", port: 0, socket });
    const failure = await site.failure({ urls: [`http://127.0.0.1:${server.port}/`], digest: digestOf("new") });
    expect(failure).toMatchObject({ exit: 3, id: "disk-full", evidence: [expect.stringContaining("must stay free")] });
    expect(changeTimes(site)).toEqual(before);
  });

  test("an endless body stops at the limit, and the next mirror is used", async () => {
    await using site = await downloadSite({ limits: { downloadBytes: 1e6 } });
    site.mirror.misbehave({ kind: "endless" });
    expect((await site.failure()).evidence).toEqual([expect.stringContaining("larger than the limit of 1.0 MB")]);
    expect(site.filesInStore()).toEqual([]);
    const second = await site.addMirror();
    await site.fetch({ urls: [`${site.mirror.url}/tool`, `${second.url}/tool`] });
    expect(second.requests()).toMatchObject([{ status: 200 }]);
  });

  test("a partial download that nobody resumed for a week is removed", async () => {
    await using site = await downloadSite();
    const [old, recent] = ["old", "recent"].map((name) => join(site.root, "v1/incoming", name, "partial"));
    await Promise.all([Bun.write(old, "x"), Bun.write(recent, "x")]);
    fs.utimesSync(old, 7, 7);
    await site.fetch();
    expect([fs.existsSync(old), fs.existsSync(recent)]).toEqual([false, true]);
  });
});
