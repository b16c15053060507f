import { expect, test } from "bun:test";
import { recallDigest } from "../../../agent/clients/download/published.ts";
import { openStore } from "../../../agent/clients/download/store.ts";
import { createTestCa } from "../../support/certificates.ts";
import { digestOf, downloadSite } from "../../support/downloads.ts";

const ca = await createTestCa();
const tls = await ca.issue(["127.0.0.1"]);
const policy = { http: { extraCas: [ca.cert] } };

async function siteWithChecksums() {
  const site = await downloadSite({ tls });
  site.publish("SUMS", `${digestOf("x").hex}  tool.asc\n${digestOf(site.content).hex}  tool\n`);
  return Object.assign(site, { unpinned: { digest: undefined, checksumUrls: [`${site.mirror.url}/SUMS`] } });
}

test("a published digest is remembered, so a later run needs no network", async () => {
  await using site = await siteWithChecksums();
  expect(await site.store.find(site.source(site.unpinned))).toBeUndefined();
  const stored = await site.fetch(site.unpinned, policy);
  expect(stored.digest).toEqual(digestOf(site.content));
  expect(await openStore(site.root).find(site.source(site.unpinned))).toEqual(stored);
  expect(await site.fetch(site.unpinned, policy)).toEqual(stored);
  expect(site.mirror.requests().map(({ path }) => path)).toEqual(["/SUMS", "/tool"]);
  expect(
    await site.store.find(site.source({ ...site.unpinned, urls: [`${site.mirror.url}/v2/tool`] })),
  ).toBeUndefined();
});

test("it is remembered for every name under which the file is asked for", async () => {
  await using site = await siteWithChecksums();
  await site.fetch(site.unpinned, policy);
  const note = await recallDigest(`${site.root}/v1/digests`, { ...site.source(site.unpinned), name: "other" });
  expect(note).toEqual(digestOf(site.content));
});

test("a digest that no file matched is blamed on its checksum file, and not remembered", async () => {
  await using site = await siteWithChecksums();
  site.publish("SUMS", digestOf("x").hex);
  expect((await site.failure(site.unpinned, policy)).evidence[0]).toContain(`${site.mirror.url}/SUMS says`);
  expect(site.filesInStore()).toEqual([]);
});

test("without a digest, or with one only over plain HTTP, nothing is downloaded", async () => {
  await using site = await siteWithChecksums();
  const plain = await site.addMirror();
  for (const checksumUrls of [undefined, [`${plain.url}/SUMS`]]) {
    const failure = await site.failure({ digest: undefined, checksumUrls }, policy);
    expect(failure).toMatchObject({
      exit: 4,
      id: "download-no-digest",
      remedy: expect.stringContaining("artifacts.tool.sha256"),
    });
  }
  site.mirror.misbehave({ kind: "redirect", to: `${plain.url}{path}` });
  expect((await site.failure(site.unpinned, policy)).evidence[0]).toContain("redirects to plain HTTP");
  expect([plain.requests(), site.filesInStore()]).toEqual([[], []]);
});

test("a checksum file that lacks the artifact gives way to the next, which may be local", async () => {
  await using site = await siteWithChecksums();
  site.publish("sha1", digestOf(site.content, "sha1").hex);
  const checksumUrls = [`${site.mirror.url}/sha1`];
  expect((await site.failure({ digest: undefined, checksumUrls }, policy)).evidence[0]).toContain("no single SHA-256");
  checksumUrls.push(`file://${site.served}/SUMS`);
  expect((await site.fetch({ digest: undefined, checksumUrls }, policy)).digest).toEqual(digestOf(site.content));
});

test("headers go to a checksum file only on one of the artifact's own mirrors", async () => {
  await using site = await siteWithChecksums();
  const elsewhere = await site.addMirror({ tls });
  site.mirror.misbehave({ kind: "require-header", name: "X-Key", value: "secret" });
  const checksumUrls = [`${elsewhere.url}/absent`, `${site.mirror.url}/SUMS`];
  await site.fetch({ digest: undefined, checksumUrls, headers: { "X-Key": "secret" } }, policy);
  expect(elsewhere.requests().map(({ headers }) => headers["x-key"])).toStrictEqual([undefined]);
});
