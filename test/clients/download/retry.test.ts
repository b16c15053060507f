import { describe, expect, test } from "bun:test";
import { fetchBytes } from "../../../agent/clients/download/bytes.ts";
import { statusProblem } from "../../../agent/clients/download/problem.ts";
import { startProxy } from "../../lab/mirror/proxy.ts";
import { createTestCa } from "../../support/certificates.ts";
import { manualClock } from "../../support/clock.ts";
import { digestOf, downloadSite } from "../../support/downloads.ts";

const statuses = (mirror) => mirror.requests().map(({ status }) => status);
const urlsOf = (...mirrors) => mirrors.map(({ url }) => `${url}/tool`);

describe.concurrent("what may pass", () => {
  test("is retried with no grace period, and each new reason is told once", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "status", status: 503, times: 2 });
    site.mirror.misbehave({ kind: "status", status: 429, times: 1 });
    await site.fetch();
    expect(statuses(site.mirror)).toEqual([503, 503, 429, 200]);
    expect(site.seen.waiting).toEqual([
      `${site.mirror.url}/tool: answered 503 (unavailable)`,
      `${site.mirror.url}/tool: answered 429 (too many requests)`,
    ]);
  });

  test("waits for a mirror that is down, although the other lacks the file", async () => {
    await using site = await downloadSite();
    const down = await site.addMirror({ host: "127.0.0.9" });
    await down.close();
    const waited = Promise.withResolvers();
    site.watcher.waiting = waited.resolve;
    const fetching = site.fetch({ urls: [`${site.mirror.url}/absent`, `${down.url}/tool`] });
    expect(await waited.promise).toEndWith("the connection was refused");
    await site.addMirror({ host: "127.0.0.9", port: Number(new URL(down.url).port) });
    expect((await fetching).files.tool.size).toBe(300_000);
  });

  test("leaves a mirror alone for its Retry-After, while trying the others", async () => {
    await using site = await downloadSite();
    const second = await site.addMirror();
    site.mirror.misbehave({ kind: "status", status: 429, retryAfter: 60 });
    second.misbehave({ kind: "status", status: 500, times: 2 });
    await site.fetch({ urls: urlsOf(site.mirror, second) });
    expect([statuses(site.mirror), statuses(second)]).toEqual([[429], [500, 500, 200]]);
  });

  test("an abort ends the wait with its reason", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "status", status: 503, retryAfter: 60 });
    site.watcher.waiting = () => site.abort.abort("the config changed");
    expect(await site.failure()).toBe("the config changed");
  });

  test.each([
    ["Thu, 01 Jan 2026 00:00:30 GMT", 30_000],
    ["Wed, 31 Dec 2025 00:00:00 GMT", 0],
    ["soon", 0],
    ["5", 5000],
  ])("reads Retry-After: %s by the server's clock", (retryAfter, ms) => {
    expect(statusProblem(503, retryAfter, "Thu, 01 Jan 2026 00:00:00 GMT").retryAfterMs).toBe(ms);
  });
});

test.each([0, 700])("stops at a deadline of %d ms, even within a Retry-After", async (deadlineMs) => {
  await using site = await downloadSite();
  site.mirror.misbehave({ kind: "status", status: 503, retryAfter: 60 });
  const clock = manualClock();
  site.watcher.waiting = () => clock.advance(deadlineMs);
  expect(await site.failure({}, { deadlineMs })).toMatchObject({
    exit: 4,
    id: "download-deadline",
    evidence: [`${site.mirror.url}/tool   answered 503 (unavailable)`],
    remedy: expect.stringContaining("download.deadline"),
  });
  expect(statuses(site.mirror)).toEqual([503]);
});

describe.concurrent("what is unlikely to pass", () => {
  test.each([
    [{ kind: "status", status: 401 }, "download-denied", "artifacts.tool.headers"],
    [{ kind: "status", status: 403 }, "download-denied", "artifacts.tool.headers"],
    [{ kind: "status", status: 404 }, "download-not-found", "download.grace"],
    [{ kind: "corrupt" }, "download-wrong-digest", "artifacts.tool.sha256"],
    [{ kind: "html" }, "download-web-page", "proxy.no_proxy"],
    [{ kind: "redirect", to: "{path}" }, "download-failed", "artifacts.tool.urls"],
  ])("%j ends in %s and installs nothing", async (fault, id, key) => {
    await using site = await downloadSite();
    site.mirror.misbehave(fault);
    expect(await site.failure()).toMatchObject({ exit: 4, id, remedy: expect.stringContaining(key) });
    expect(site.filesInStore()).toEqual([]);
  });

  test("is told at once, retried for the grace period, then reported for each mirror", async () => {
    await using site = await downloadSite();
    const second = await site.addMirror();
    site.mirror.misbehave({ kind: "html" });
    const digestOrigin = "artifacts.tool.sha256 in config.toml:12";
    const failure = await site.failure(
      { urls: urlsOf(site.mirror, second), digest: digestOf("x"), digestOrigin },
      { graceMs: 300 },
    );
    expect(site.seen.waiting).toEqual([expect.stringContaining("unlikely to pass; retrying for 300 ms")]);
    expect(second.requests().length).toBeGreaterThan(1);
    expect(failure.evidence).toEqual([
      `${site.mirror.url}/tool   sent an HTML page: a proxy or captive portal?`,
      `${second.url}/tool   sent sha256 ${digestOf(site.content).hex.slice(0, 12)}… but ${digestOrigin} says sha256 2d711642b726…`,
    ]);
    expect(failure.remedy).toEndWith(`Check ${digestOrigin}.`);
  });

  test("a mirror that fills during the grace period is used", async () => {
    await using site = await downloadSite();
    site.watcher.waiting = () => site.publish("late", site.content);
    await site.fetch({ urls: [`${site.mirror.url}/late`] }, { graceMs: Infinity });
    expect(statuses(site.mirror)).toEqual([404, 200]);
  });

  test("the next mirror is used without waiting, with a warning about the wrong bytes", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "corrupt" });
    await site.fetch({ urls: urlsOf(site.mirror, await site.addMirror()) });
    expect(site.seen).toMatchObject({
      waiting: [],
      warnings: [expect.stringContaining(`${site.mirror.url}/tool sent sha256`)],
    });
  });

  test("an unknown CA points at download.ca, which cures it", async () => {
    const ca = await createTestCa();
    await using site = await downloadSite({ tls: await ca.issue(["127.0.0.1"]) });
    expect(await site.failure()).toMatchObject({
      id: "download-untrusted",
      remedy: expect.stringContaining("download.ca"),
    });
    expect((await site.fetch({}, { http: { extraCas: [ca.cert] } })).files.tool.size).toBe(300_000);
  });
});

describe.concurrent("secrets", () => {
  test("credentials and headers follow a redirect within an origin, and no further", async () => {
    await using site = await downloadSite();
    const cdn = await site.addMirror();
    site.mirror.misbehave({ kind: "redirect", path: "/first", to: "/second" });
    site.mirror.misbehave({ kind: "redirect", path: "/second", to: `${cdn.url}/tool` });
    await site.fetch({
      urls: [`${site.mirror.url.replace("//", "//me:p%40ss@")}/first`],
      headers: { "X-Key": "secret\n" },
    });
    const sent = (mirror) => mirror.requests().map(({ headers }) => [headers.authorization, headers["x-key"]]);
    expect(sent(site.mirror)).toEqual(Array(2).fill([`Basic ${btoa("me:p@ss")}`, "secret"]));
    expect(sent(cdn)).toStrictEqual([[undefined, undefined]]);
  });

  test("a redirect cannot lead to a local file", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "redirect", to: `file://${site.served}/tool` });
    expect((await site.failure()).evidence).toEqual([expect.stringContaining("not an https or http URL")]);
  });

  test("no message shows a password, a query or a header", async () => {
    await using site = await downloadSite();
    const proxy = await startProxy({ credentials: "me:right", hosts: {} });
    site.mirror.misbehave({ kind: "redirect", path: "/moved", to: "http://cdn.test/tool?signature=hush" });
    const urls = [
      ` ${site.mirror.url.replace("//", "//me:hush@")}/absent?signature=hush`,
      `${site.mirror.url}/moved`,
      "https://me:hush/hush@mirror.test/tool",
      "me:hush@mirror.test/tool",
    ];
    const http = { proxy: { http: proxy.url.replace("//", "//me:hush@"), noProxy: [] } };
    const failure = await site
      .failure({ urls, headers: { "x-key": "hush" } }, { http, graceMs: 1 })
      .finally(proxy.close);
    const badHeader = await site.failure({ headers: { "x-key": "hush\r\nx-other: hush" } });
    expect(failure.evidence[1]).toMatch(/redirects to cdn.test: the proxy .* wants a valid user and password/);
    expect(badHeader.evidence[0]).toContain("a configured header cannot be sent");
    expect(JSON.stringify([failure, failure.message, badHeader, site.seen])).not.toContain("hush");
  });
});

describe.concurrent("fetchBytes", () => {
  const fetchSmall = (site, changes, limit = 1e6) =>
    fetchBytes(site.source(changes), site.policy(), site.watcher, limit).catch((error) => error);

  test("retries a cut, and reads a file URL, with or without a digest", async () => {
    await using site = await downloadSite();
    site.mirror.misbehave({ kind: "cut", afterBytes: 10, times: 1 });
    expect(await fetchSmall(site, { digest: undefined })).toEqual(site.content);
    expect(await fetchSmall(site, { urls: [`file://${site.served}/tool`] })).toEqual(site.content);
  });

  test("refuses a wrong digest, plain HTTP on request, a web page and too many bytes", async () => {
    await using site = await downloadSite();
    expect((await fetchSmall(site, { digest: digestOf("x") })).id).toBe("download-wrong-digest");
    expect((await fetchSmall(site, { secureOnly: true })).id).toBe("download-insecure");
    site.mirror.misbehave({ kind: "html", times: 1 });
    expect((await fetchSmall(site, { digest: undefined })).id).toBe("download-web-page");
    expect((await fetchSmall(site, {}, 1000)).evidence[0]).toContain("limit of 1.0 kB");
    site.mirror.misbehave({ kind: "endless" });
    expect((await fetchSmall(site, {}, 1000)).evidence[0]).toContain("limit of 1.0 kB");
  });
});
