import { expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync, zstdCompressSync } from "node:zlib";
import { readTar } from "../../../agent/clients/download/tar.ts";
import { digestOf, downloadSite, noise, tarOf } from "../../support/downloads.ts";

const big = noise(700_000);
const facts = (content, mode) => ({ sha256: digestOf(content).hex, size: content.length, mode });
const symlink = (path, linkpath) => ({ path, linkpath, type: "SymbolicLink" });
const file = { path: "file", content: "x" };

function served(site, archive) {
  site.publish("tool", archive);
  return { format: "tar", digest: digestOf(archive) };
}

test.each([
  ["plain", (tar) => tar],
  ["gzipped", gzipSync],
])("unpacks a %s archive, dropping owners and special modes", async (_, compress) => {
  await using site = await downloadSite();
  const archive = tarOf([
    { path: "./", type: "Directory", mode: 0o700 },
    symlink("./early", "bin/tool"),
    { path: "./bin/tool", content: big, mode: 0o6777, uid: 4321 },
    { path: "./notes", content: "first" },
    { path: "./notes", content: "second", mode: 0o600 },
    { path: "./empty" },
    { path: "./bin/alias", type: "Link", linkpath: "./bin/tool" },
    symlink("./dangling", "absent"),
    symlink("./sbin", "bin"),
  ]);
  const source = served(site, compress(archive));
  const stored = await site.fetch(source);
  expect(stored.files).toEqual({
    "bin/tool": facts(big, 0o755),
    "bin/alias": facts(big, 0o755),
    early: facts(big, 0o755),
    notes: facts("second", 0o644),
    empty: facts("", 0o644),
  });
  expect(readdirSync(stored.directory).sort()).toEqual(["bin", "early", "empty", "notes", "sbin"]);
  expect(readFileSync(join(stored.directory, "sbin/tool")).equals(big)).toBe(true);
  expect(statSync(join(stored.directory, "bin/tool"))).toMatchObject({ mode: 0o100755, uid: process.getuid() });
  expect(await site.store.find(site.source(source), { rehash: true })).toEqual(stored);
});

test.each(["gnu", "pax"])("unpacks long names written by tar in %s format", async (format) => {
  await using site = await downloadSite();
  const path = `tree/${"long-é".repeat(30)}`;
  site.publish(path, "x");
  const { stdout } = Bun.spawnSync(["tar", "-cz", `--format=${format}`, "-C", site.served, "tree"]);
  expect(Object.keys((await site.fetch(served(site, stdout))).files)).toEqual([path]);
});

test("hashes an archive as it was sent, whatever its Content-Encoding", async () => {
  await using site = await downloadSite();
  const archive = gzipSync(tarOf([file]));
  const fetch = () => new Response(archive, { headers: { "content-encoding": "gzip" } });
  await using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  expect((await site.fetch({ ...served(site, archive), urls: [server.url.href] })).files).toHaveProperty("file");
});

test("does not open an archive whose digest is wrong", async () => {
  await using site = await downloadSite();
  expect((await site.failure({ format: "tar", digest: digestOf("x") })).id).toBe("download-wrong-digest");
});

// Each path that leads outside still ends within the test's own directory.
test.each([
  ["a path with ..", () => tarOf([file, { path: "../../../../../../escaped" }]), "would be written outside"],
  ["an absolute path", (outside) => tarOf([{ path: `${outside}/escaped` }]), "would be written outside"],
  ["an absolute link", (outside) => tarOf([symlink("out", outside), { path: "out/escaped" }]), "leads outside"],
  ["a link upwards", () => tarOf([file, symlink("a/out", "../..")]), "leads outside"],
  ["links that lead outside together", () => tarOf([file, symlink("a", "."), symlink("b", "a/..")]), "leads outside"],
  ["a file under a link", () => tarOf([symlink("a", "."), symlink("b", "a/.."), { path: "b/escaped" }]), "clash"],
  [
    "a hard link outside",
    (outside) => tarOf([{ path: "a", type: "Link", linkpath: `${outside}/served/tool` }]),
    "hard link",
  ],
  ["a file under a file", () => tarOf([file, { path: "file/a" }]), "clash"],
  ["a device", () => tarOf([{ path: "null", type: "CharacterDevice", devmaj: 1, devmin: 3 }]), "CharacterDevice"],
  ["a FIFO", () => tarOf([{ path: "pipe", type: "FIFO" }]), "FIFO"],
  ["a sparse file", () => tarOf([{ path: "holes", type: "SparseFile" }]), "SparseFile"],
  ["one huge file", () => tarOf([{ path: "huge", size: 5e9 }]), "larger than the limit"],
  [
    "a gzip bomb",
    () => gzipSync(tarOf(["a", "b"].map((path) => ({ path, content: Buffer.alloc(1.5e6) })))),
    "limit of 2.0 MB",
  ],
  ["too many files", () => tarOf(Array(6).fill(file)), "limit of 5 entries"],
  ["too many directories", () => tarOf([{ path: "a/b/c/d/e/f" }]), "limit of 5 entries"],
  ["a truncated tar", () => tarOf([{ path: "a", content: big }]).subarray(0, 400_000), "not a whole tar"],
  [
    "a truncated gzip",
    () => gzipSync(tarOf([{ path: "a", content: big }])).subarray(0, 400_000),
    "gzip data is damaged",
  ],
  ["text", () => Buffer.from("words ".repeat(200)), "not a whole tar"],
  ["an empty file", () => Buffer.alloc(0), "not a whole tar"],
  ["no files", () => tarOf([{ path: "a/", type: "Directory" }]), "holds no file"],
  ["zstd", () => zstdCompressSync(tarOf([file])), "zstd"],
  ["gzip within gzip", () => gzipSync(gzipSync(tarOf([file]))), "gzipped twice"],
])("refuses %s, and leaves nothing behind", async (_, archive, words) => {
  await using site = await downloadSite({ limits: { unpackedBytes: 2e6, entries: 5 } });
  const failure = await site.failure(served(site, archive(site.directory)));
  expect(failure).toMatchObject({ exit: 4, id: "bad-archive", evidence: [expect.stringContaining(words)] });
  expect([site.filesInStore(), readdirSync(site.directory).sort()]).toEqual([[], ["served", "store"]]);
});

test.each([
  ["gzipped", gzipSync, "more than the limit"],
  ["gzipped twice", (tar) => gzipSync(gzipSync(tar)), "gzipped twice"],
])("an archive that is %s keeps to its limit when it comes a byte at a time", async (_, compress, refusal) => {
  async function* bytes() {
    for (const byte of compress(tarOf([{ path: "zeros", content: Buffer.alloc(2e6) }]))) yield Buffer.of(byte);
  }
  await expect(Array.fromAsync(readTar(bytes(), 1e6))).rejects.toThrow(refusal);
});
