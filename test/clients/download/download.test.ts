import { describe, expect, test } from "bun:test";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { advanceStallClock, manualClock } from "../../support/clock.ts";
import { digestOf, downloadSite } from "../../support/downloads.ts";

/** Compare with toStrictEqual: toEqual overlooks a last request that has no range. */
const ranges = (mirror) => mirror.requests().map(({ headers }) => headers.range);

/** Leaves what an interrupted run would have. */
function leavePartial(site, content) {
  return Bun.write(join(site.root, `v1/incoming/sha256-${digestOf(site.content).hex}.file.tool/partial`), content);
}

async function expectInstalled(site, source, policy) {
  const { directory } = await site.fetch(source, policy);
  expect(readFileSync(join(directory, "tool")).equals(site.content)).toBe(true);
}

describe("time limits", () => {
  const stallMs = 20_000;

  test("resumes after a stall", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "stall", afterBytes: 1000, times: 1 });
    site.watcher.progress = (bytes) => {
      if (bytes === 1000 && site.mirror.requests().length === 1) advanceStallClock(stallMs + 1000);
    };
    await expectInstalled(site, {}, { http: { stallMs } });
    expect(ranges(site.mirror)).toStrictEqual([undefined, "bytes=1000-"]);
    expect(site.seen.waiting).toEqual([expect.stringContaining("the transfer stalled")]);
  });

  test("never gives up on a transfer that is only slow", async () => {
    await using site = await downloadSite();
    const responses = [];
    await using server = createServer((_request, response) => {
      responses.push(response);
      response.writeHead(200, { "content-length": site.content.length }).flushHeaders();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    let sent = 0;
    // Ten pieces, each after half of the silence that is allowed.
    site.watcher.progress = (bytes) => {
      if (bytes < sent || sent === site.content.length) return;
      advanceStallClock(stallMs / 2);
      sent += 30_000;
      responses[0][sent < site.content.length ? "write" : "end"](site.content.subarray(bytes, sent));
    };
    site.watcher.waiting = (reason) => site.abort.abort(new Error(reason));
    await expectInstalled(site, { urls: [`http://127.0.0.1:${server.address().port}/`] }, { http: { stallMs } });
    expect(responses).toHaveLength(1);
  });

  test("the deadline ends a transfer, and keeps its bytes for a later run", async () => {
    await using site = await downloadSite();
    await leavePartial(site, site.content.subarray(0, 1000));
    site.mirror.misbehave({ kind: "stall", afterBytes: 500, times: 1 });
    const clock = manualClock();
    site.watcher.progress = (bytes) => bytes === 1500 && clock.advance(300);
    expect(await site.failure({}, { deadlineMs: 300 })).toMatchObject({ exit: 4, id: "download-deadline" });
    await expectInstalled(site);
    expect(ranges(site.mirror)).toStrictEqual(["bytes=1000-", "bytes=1500-"]);
  });
});

describe.concurrent("resuming", () => {
  test("resumes a cut download from the byte where it stopped", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "cut", afterBytes: 110_000 });
    await expectInstalled(site);
    expect(ranges(site.mirror)).toStrictEqual([undefined, "bytes=110000-", "bytes=220000-"]);
    expect(site.seen.waiting).toEqual([`${site.mirror.url}/tool: the connection was cut`]);
  });

  test("resumes in a later run after an abort", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "stall", afterBytes: 1000, times: 1 });
    const stop = new AbortController();
    const watcher = {
      ...site.watcher,
      signal: stop.signal,
      progress: (bytes) => bytes === 1000 && stop.abort("stopped"),
    };
    expect(await site.store.fetch(site.source(), site.policy(), watcher).catch((reason) => reason)).toBe("stopped");
    expect(await site.store.find(site.source())).toBeUndefined();
    await expectInstalled(site);
    expect(ranges(site.mirror)).toStrictEqual([undefined, "bytes=1000-"]);
  });

  test("one mirror finishes what another began, and a portal's page in between loses nothing", async () => {
    await using site = await downloadSite();
    const [portal, last] = [await site.addMirror(), await site.addMirror()];
    site.mirror.misbehave({ kind: "cut", afterBytes: 5000 });
    portal.misbehave({ kind: "html" });
    await expectInstalled(site, { urls: [site.mirror, portal, last].map(({ url }) => `${url}/tool`) });
    expect(ranges(last)).toStrictEqual(["bytes=5000-"]);
  });

  test("a download that was complete needs no network", async () => {
    await using site = await downloadSite();
    await leavePartial(site, site.content);
    await expectInstalled(site);
    expect(site.mirror.requests()).toEqual([]);
  });

  test.each([
    ["a server that ignores Range", "ignore-range", (content) => content.subarray(0, 9), [200]],
    ["a wrong Content-Range", "wrong-range", (content) => content.subarray(0, 9), [206, 200]],
    ["a partial file longer than the real one", undefined, () => Buffer.alloc(400_000), [416, 200]],
    ["a stale partial file", undefined, () => "stale", [206, 200]],
  ])("starts over, blaming nobody, for %s", async (_, kind, partial, statuses) => {
    await using site = await downloadSite();
    await leavePartial(site, partial(site.content));
    if (kind) site.mirror.misbehave({ kind });
    await expectInstalled(site);
    expect(site.mirror.requests().map(({ status }) => status)).toEqual(statuses);
    expect([site.seen.waiting, site.seen.warnings]).toEqual([[], []]);
  });

  test("blames a mirror whose own pieces add up to the wrong file", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "corrupt" });
    site.mirror.misbehave({ kind: "cut", afterBytes: 200_000 });
    expect((await site.failure()).id).toBe("download-wrong-digest");
    expect(site.filesInStore()).toEqual([]);
  });

  test("keeps asking a server that gives a piece at a time", async () => {
    await using site = await downloadSite();
    await using server = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      fetch(request) {
        const start = Number(request.headers.get("range")?.match(/\d+/) ?? 0);
        const headers = { "content-range": `bytes ${start}-${start + 149_999}/300000` };
        return new Response(site.content.subarray(start, start + 150_000), { status: 206, headers });
      },
    });
    await expectInstalled(site, { urls: [server.url.href] });
  });
});
