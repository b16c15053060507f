import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseDigest } from "../../agent/clients/download/digest.ts";
import { mirrored, release } from "../../agent/config/catalog.ts";
import { formatCatalog } from "../../scripts/refresh-catalog.ts";
import { createTestCa } from "../support/certificates.ts";
import { downloadSite } from "../support/downloads.ts";

const text = readFileSync(join(import.meta.dir, "../../agent/config/catalog.json"), "utf8");

test("gives a release's address, checksum file and digest", () => {
  expect(release("kubelet", "v1.36.4", "arm64")).toEqual({
    url: "https://dl.k8s.io/release/v1.36.4/bin/linux/arm64/kubelet",
    checksumUrl: "https://dl.k8s.io/release/v1.36.4/bin/linux/arm64/kubelet.sha256",
    digest: { algorithm: "sha256", hex: "fd53ea3fcbd077844f50a3c67e9b52f62972a563674956bab0c0f4fb7ea37d50" },
  });
  expect(release("node-problem-detector", "1.34.0", "amd64").digest.algorithm).toBe("sha512");
});

test("an unlisted version has addresses but no digest, and an unknown name has nothing", () => {
  expect(release("etcd", "3.9.0", "amd64")).toEqual({
    url: "https://github.com/etcd-io/etcd/releases/download/v3.9.0/etcd-v3.9.0-linux-amd64.tar.gz",
    checksumUrl: "https://github.com/etcd-io/etcd/releases/download/v3.9.0/SHA256SUMS",
  });
  expect(release("constructor", "1.0.0", "amd64")).toBeUndefined();
});

test("every digest is well formed, unique and credited, and versions are newest first", () => {
  const catalog = JSON.parse(text);
  const digests = [];
  for (const { algorithm, versions } of Object.values(catalog.components)) {
    expect(Object.keys(versions)).toEqual(Object.keys(versions).sort(Bun.semver.order).reverse());
    for (const [amd64, arm64, source] of Object.values(versions)) {
      expect([amd64, arm64].map((hex) => parseDigest(algorithm, hex)?.hex)).toEqual([amd64, arm64]);
      expect(catalog.sources[source]).toBeDefined();
      digests.push(amd64, arm64);
    }
  }
  expect(digests).toContain(release("kubelet", "1.36.4", "arm64").digest.hex);
  expect(new Set(digests).size).toBe(digests.length);
  expect(formatCatalog(catalog)).toBe(text);
});

test.each([
  ["https://m.test", "https://m.test/dl.k8s.io/a/b"],
  ["https://me:pw@m.test/cache/", "https://me:pw@m.test/cache/dl.k8s.io/a/b"],
  ["https://m.test/cache?sig=1", "https://m.test/cache/dl.k8s.io/a/b?sig=1"],
  ["file:///", "file:///dl.k8s.io/a/b"],
])("the mirror %s holds files under their upstream host", (mirror, expected) => {
  expect(mirrored("https://dl.k8s.io/a/b", mirror)).toBe(expected);
});

describe.concurrent("the refresh script", () => {
  const [A, B, C, D] = [..."abcd"].map((digit) => digit.repeat(64));

  /** Refreshes a catalog that has 1.9.0 from a mirror that also has 1.10.0, and 1.11.0 without checksums. */
  async function refresh(publishedForKnown, fault) {
    const ca = await createTestCa();
    await using site = await downloadSite({ tls: await ca.issue(["127.0.0.1"]) });
    const tool = {
      repository: "o/tool",
      since: "1.9.0",
      url: "https://up.test/v{version}/tool.{arch}",
      checksumUrl: "https://up.test/v{version}/SUMS",
      algorithm: "sha256",
      versions: { "1.9.0": [A, B, "old"] },
    };
    const before = JSON.stringify({ version: 1, sources: { old: {} }, components: { tool } });
    const tags = ["v1.12.0-rc.1", "v1.11.0", "v1.10.0", "v1.9.0", "v1.8.0", "api/v1.10.1"];
    site.publish("api.github.com/repos/o/tool/releases", JSON.stringify(tags.map((tag_name) => ({ tag_name }))));
    site.publish("up.test/v1.9.0/SUMS", `${publishedForKnown}  tool.amd64\n${B}  tool.arm64\n`);
    for (const tag of ["v1.8.0", "v1.10.0", "v1.12.0-rc.1"])
      site.publish(`up.test/${tag}/SUMS`, `${C}  tool.amd64\n${D}  tool.arm64\n`);
    site.publish("catalog.json", before);
    site.publish("ca.pem", ca.cert);
    if (fault) site.mirror.misbehave(fault);

    const script = join(import.meta.dir, "../../scripts/refresh-catalog.ts");
    const command = [
      process.execPath,
      script,
      "--catalog",
      "catalog.json",
      "--ca",
      "ca.pem",
      "--mirror",
      site.mirror.url,
    ];
    const child = Bun.spawn(command, { cwd: site.served, stderr: "pipe" });
    const [exit, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
    return { exit, stdout, stderr, before, after: readFileSync(join(site.served, "catalog.json"), "utf8") };
  }

  test("adds new stable releases, and says which it skipped", async () => {
    const { exit, stdout, after } = await refresh(A);
    expect(exit).toBe(0);
    expect(stdout).toContain("skipped tool 1.11.0");
    expect(Object.entries(JSON.parse(after).components.tool.versions)).toEqual([
      ["1.10.0", [C, D, "upstream"]],
      ["1.9.0", [A, B, "old"]],
    ]);
  });

  test("changes nothing when upstream disagrees with a known digest", async () => {
    const { exit, stderr, before, after } = await refresh(C);
    expect([exit, after]).toEqual([1, before]);
    expect(stderr).toContain(`tool 1.9.0: the catalog has ${A}, but upstream now publishes ${C}`);
  });

  test("changes nothing when a checksum file is refused", async () => {
    const { exit, before, after } = await refresh(A, { kind: "status", status: 403, path: "v1.10.0" });
    expect([exit, after]).toEqual([4, before]);
  });
});
