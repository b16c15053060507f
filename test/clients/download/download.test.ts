import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { digestOf, downloadSite } from "../../support/downloads.ts";

const ranges = (mirror) => mirror.requests().map(({ headers }) => headers.range);

/** Leaves what an interrupted run would have. */
function leavePartial(site, content) {
  return Bun.write(join(site.root, `v1/incoming/sha256-${digestOf(site.content).hex}.file.tool/partial`), content);
}

async function expectInstalled(site, source, policy) {
  const { directory } = await site.fetch(source, policy);
  expect(readFileSync(join(directory, "tool")).equals(site.content)).toBe(true);
}

describe.concurrent("resuming", () => {
  test("resumes a cut download from the byte where it stopped", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "cut", afterBytes: 110_000 });
    await expectInstalled(site);
    expect(ranges(site.mirror)).toEqual([undefined, "bytes=110000-", "bytes=220000-"]);
    expect(site.seen.waiting).toEqual([`${site.mirror.url}/tool: the connection was cut`]);
  });

  test("resumes after a stall", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "stall", afterBytes: 1000, times: 1 });
    await expectInstalled(site, {}, { http: { stallMs: 100 } });
    expect(ranges(site.mirror)).toEqual([undefined, "bytes=1000-"]);
    expect(site.seen.waiting).toEqual([expect.stringContaining("the transfer stalled")]);
  });

  test("never gives up on a transfer that is only slow", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "rate", bytesPerSecond: 230_000 });
    await expectInstalled(site, {}, { http: { stallMs: 400 } });
    expect(site.mirror.requests()).toHaveLength(1);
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
    expect(ranges(site.mirror)).toEqual([undefined, "bytes=1000-"]);
  });

  test("the deadline ends a transfer, and keeps its bytes for a later run", async () => {
    await using site = await downloadSite();
    await leavePartial(site, site.content.subarray(0, 1000));
    site.mirror.misbehave({ kind: "stall", afterBytes: 0 });
    expect(await site.failure({}, { deadlineMs: 300 })).toMatchObject({ exit: 4, id: "download-deadline" });
    site.mirror.behave();
    await expectInstalled(site);
    expect(ranges(site.mirror).at(-1)).toBe("bytes=1000-");
  });

  test("one mirror finishes what another began, and a portal's page in between loses nothing", async () => {
    await using site = await downloadSite();
    const [portal, last] = [await site.addMirror(), await site.addMirror()];
    site.mirror.misbehave({ kind: "cut", afterBytes: 5000 });
    portal.misbehave({ kind: "html" });
    await expectInstalled(site, { urls: [site.mirror, portal, last].map(({ url }) => `${url}/tool`) });
    expect(ranges(last)).toEqual(["bytes=5000-"]);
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
