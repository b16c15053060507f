import { expect, test } from "bun:test";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { digestOf, downloadSite, noise, tarOf } from "../../support/downloads.ts";

const LARGE = noise(12e6);

/**
 * The first connection trickles until the other three have been answered, so the transfer is split however fast this
 * machine is. `answer` may spoil the nth request for a range.
 */
async function slowServer(answer = () => false, content = LARGE) {
  const asked = [];
  const server = createServer(async (request, response) => {
    const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "") ?? [];
    const nth = asked.push(request.headers.range) - 1;
    if (nth === 0) {
      response.writeHead(200, { "content-length": content.length });
      let sent = 0;
      for (; asked.length < 4 && !response.destroyed; sent += 100) {
        response.write(content.subarray(sent, sent + 100));
        await Bun.sleep(10);
      }
      await Bun.sleep(100);
      return response.end(content.subarray(sent));
    }
    const [start, end] = [Number(first ?? 0), last ? Number(last) + 1 : content.length];
    const part = content.subarray(start, end);
    const head = () =>
      response.writeHead(first ? 206 : 200, {
        "content-length": part.length,
        "content-range": `bytes ${start}-${end - 1}/${content.length}`,
      });
    if (!last || !answer({ nth, response, head, part })) head().end(part);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    asked,
    source: { urls: [`http://127.0.0.1:${server.address().port}/tool`], digest: digestOf(content) },
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/** One try of the mirror: a range that fails must not use it up. */
async function expectWhole(site, { source }) {
  const { directory } = await site.fetch(source, { deadlineMs: 0 });
  expect(readFileSync(join(directory, "tool")).equals(LARGE)).toBe(true);
  expect(site.filesInStore().map((path) => path.split("/").at(-1))).toEqual(["tool", "manifest.json"]);
}

test("a slow transfer is split in four, and the ranges meet at the file's end", async () => {
  await using site = await downloadSite();
  using server = await slowServer();
  await expectWhole(site, server);
  const edges = server.asked.slice(1, 4).map((range) => range.match(/\d+/g).map(Number));
  const [a, b, c] = edges.sort(([x], [y]) => x - y);
  expect([server.asked[0], b[0], c[0], c[1]]).toEqual([undefined, a[1] + 1, b[1] + 1, LARGE.length - 1]);
});

test.each([
  ["refuses further connections", ({ response }) => response.writeHead(403).end()],
  ["refuses one of them", ({ nth, response }) => nth === 2 && response.writeHead(429).end()],
  ["ignores ranges", ({ response }) => response.writeHead(200).end(LARGE)],
  [
    "cuts each range",
    ({ head, part, response }) => head().write(part.subarray(0, 1e6), () => response.destroy()) || true,
  ],
  ["never answers for a range", () => true],
])("a mirror that %s still gives the whole file in one try", async (_, answer) => {
  await using site = await downloadSite();
  using server = await slowServer(answer);
  await expectWhole(site, server);
  expect(server.asked.length).toBeGreaterThanOrEqual(4);
});

test("a range with wrong bytes fails the digest", async () => {
  await using site = await downloadSite();
  using server = await slowServer(({ head, part }) => head().end(Buffer.alloc(part.length)));
  expect((await site.failure(server.source)).evidence.join()).toContain("but the built-in catalog says");
  expect(site.filesInStore()).toEqual([]);
});

test("a small file has one connection, however slow", async () => {
  await using site = await downloadSite();
  site.mirror.misbehave({ kind: "rate", bytesPerSecond: 1e6 });
  await site.fetch();
  expect(site.mirror.requests()).toHaveLength(1);
});

test("an archive is unpacked while it arrives, where only root can reach it", async () => {
  await using site = await downloadSite();
  const archive = gzipSync(
    tarOf([
      { path: "early", content: noise(1e6) },
      { path: "late", content: noise(2e6) },
    ]),
  );
  site.publish("tool", archive);
  site.mirror.misbehave({ kind: "stall", afterBytes: archive.length - 1000 });
  const failing = site.failure({ format: "tar", digest: digestOf(archive) });
  const work = join(site.root, `v1/incoming/sha256-${digestOf(archive).hex}.tar`);
  while (!existsSync(join(work, "staged/files/late"))) await Bun.sleep(5);
  expect(statSync(work).mode & 0o077).toBe(0);
  site.abort.abort();
  await failing;
  expect(readdirSync(work)).toEqual(["partial"]);
});

test("nothing of a sound archive with the wrong digest stays, once another mirror gives the right one", async () => {
  await using site = await downloadSite();
  const right = gzipSync(tarOf([{ path: "tool", content: noise(1000) }]));
  site.publish(
    "wrong",
    gzipSync(
      tarOf([
        { path: "tool", content: noise(900) },
        { path: "more", content: noise(1e5) },
      ]),
    ),
  );
  site.publish("right", right);
  const urls = ["wrong", "right"].map((name) => `${site.mirror.url}/${name}`);
  const { directory, files } = await site.fetch({ urls, format: "tar", digest: digestOf(right) });
  expect([readdirSync(directory), Object.keys(files)]).toEqual([["tool"], ["tool"]]);
  expect(readFileSync(join(directory, "tool")).equals(noise(1000))).toBe(true);
});
