import { afterAll, describe, expect, test } from "bun:test";
import { once } from "node:events";
import { createServer } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { Glob } from "bun";
import { createHttp, describeNetworkError } from "../../agent/clients/http.ts";
import { startProxy } from "../lab/mirror/proxy.ts";
import { startMirror } from "../lab/mirror/server.ts";
import { createTestCa } from "../support/certificates.ts";

const ca = await createTestCa();
const valid = await ca.issue(["127.0.0.1", "mirror.test"]);
const opened = [];
afterAll(() => Promise.all(opened.map((thing) => thing.close())));

function closeLater(thing) {
  opened.push(thing);
  return thing;
}

async function serve(tls) {
  return `${closeLater(await startMirror({ root: import.meta.dir, tls })).url}/http.test.ts`;
}

async function listen(server) {
  await once(closeLater(server).listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

/** The status of a complete answer, or the description of what went wrong. */
async function get(url, settings = {}) {
  try {
    const { status, body } = await closeLater(createHttp(settings)).request(url);
    await body.text();
    return status;
  } catch (error) {
    return describeNetworkError(error);
  }
}

test("undici is the real package, not Bun's shim, and one module imports it", async () => {
  const { Agent } = await import("undici/index.js");
  expect(typeof new Agent().dispatch).toBe("function");
  const importers = [];
  for (const path of new Glob("**/*.ts").scanSync({ cwd: `${import.meta.dir}/../../agent`, absolute: true })) {
    if (/["']undici/.test(await Bun.file(path).text())) importers.push(path.replace(/.*\/agent\//, ""));
  }
  expect(importers).toEqual(["clients/http.ts"]);
});

test("sends a method, headers and a body, and does not follow a redirect", async () => {
  await using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch: async (request) =>
      new Response(`${request.method} ${request.headers.get("x-a")} ${await request.text()}`, {
        status: 302,
        headers: { location: "/b" },
      }),
  });
  const answer = await closeLater(createHttp({})).request(server.url, {
    method: "PATCH",
    headers: { "x-a": "1" },
    body: "text",
  });
  expect([answer.status, answer.headers.location, await answer.body.text()]).toEqual([302, "/b", "PATCH 1 text"]);
});

describe("TLS", () => {
  test("trusts an extra CA, which `ca` then replaces", async () => {
    const url = await serve(valid);
    const other = (await createTestCa()).cert;
    expect(await get(url)).toMatchObject({ kind: "tls-untrusted" });
    expect(await get(url, { extraCas: [other + ca.cert] })).toBe(200);
    expect(await get(url, { extraCas: [ca.cert], tls: { ca: other } })).toMatchObject({ kind: "tls-untrusted" });
    expect(await get(url, { tls: { insecure: true } })).toBe(200);
  });

  test("checks the name, or the one given as `servername`", async () => {
    const url = await serve(await ca.issue(["kubernetes"]));
    expect(await get(url, { tls: { ca: ca.cert } })).toMatchObject({ kind: "tls-name" });
    expect(await get(url, { tls: { ca: ca.cert, servername: "kubernetes" } })).toBe(200);
  });

  test.each([
    [[-3, -2], "clock is ahead"],
    [[2, 3], "clock is behind"],
  ])("points at the clock for a certificate valid on days %j", async (days, words) => {
    const url = await serve(await ca.issue(["127.0.0.1"], days));
    expect(await get(url, { tls: { ca: ca.cert } })).toEqual({
      kind: "tls-time",
      text: expect.stringContaining(words),
    });
  });

  test("checks the target's name through a proxy, also when it is an address", async () => {
    const url = new URL(await serve(await ca.issue(["127.0.0.1", "localhost", "192.0.2.1"])));
    const hosts = { "192.0.2.1": "127.0.0.1", "192.0.2.2": "127.0.0.1", "mirror.test": "127.0.0.1" };
    const proxy = { https: closeLater(await startProxy({ hosts })).url, noProxy: [] };
    const outcomes = Object.keys(hosts).map((host) =>
      get(url.href.replace(url.hostname, host), { tls: { ca: ca.cert }, proxy }),
    );
    expect(await Promise.all(outcomes)).toMatchObject([200, { kind: "tls-name" }, { kind: "tls-name" }]);
  });

  test("presents a client certificate, also through a proxy", async () => {
    const server = createTlsServer(
      { ...valid, ca: ca.cert, requestCert: true, rejectUnauthorized: false },
      (socket) => {
        socket.once("data", () =>
          socket.end(`HTTP/1.1 ${socket.authorized ? 200 : 401} -\r\nContent-Length: 0\r\n\r\n`),
        );
      },
    );
    const url = `https://${await listen(server)}/`;
    const tls = { ca: ca.cert, ...(await ca.issue(["node"])) };
    const proxy = { https: closeLater(await startProxy({ hosts: { "mirror.test": "127.0.0.1" } })).url, noProxy: [] };
    expect(await get(url, { tls: { ca: ca.cert } })).toBe(401);
    expect(await get(url, { tls })).toBe(200);
    expect(await get(url.replace("127.0.0.1", "mirror.test"), { tls, proxy })).toBe(200);
  });
});

describe.each(["http", "https"])("a proxy for %s", (scheme) => {
  async function setUp(userinfo) {
    const direct = await serve(scheme === "https" ? valid : undefined);
    const proxy = closeLater(await startProxy({ credentials: "me:p@ss%", hosts: { "mirror.test": "127.0.0.1" } }));
    const settings = {
      tls: { ca: ca.cert },
      proxy: { [scheme]: proxy.url.replace("//", `//${userinfo}@`), noProxy: [] },
    };
    return { direct, url: direct.replace("127.0.0.1", "mirror.test"), proxy, settings };
  }

  test("carries the request with its credentials, but never one for loopback", async () => {
    const { direct, url, proxy, settings } = await setUp("me:p%40ss%");
    expect([await get(url, settings), await get(direct, settings)]).toEqual([200, 200]);
    expect(proxy.requests()).toMatchObject([{ method: scheme === "https" ? "CONNECT" : "GET", allowed: true }]);
  });

  test("is named, without its password, when it refuses or is down", async () => {
    const { url, proxy, settings } = await setUp("me:wrong");
    const name = `the proxy ${new URL(proxy.url).host}`;
    expect(await get(url, settings)).toEqual({
      kind: "proxy",
      text: `${name} wants a valid user and password (407)`,
      proxyStatus: 407,
    });
    await proxy.close();
    expect(await get(url, settings)).toEqual({
      kind: "proxy",
      text: `${name} cannot be reached: the connection was refused`,
    });
  });
});

describe("network errors", () => {
  test("tells a closed port from a cut connection", async () => {
    const server = createServer((socket) => socket.once("data", () => socket.end()));
    const url = `http://${await listen(server)}/`;
    expect(await get(url)).toMatchObject({ kind: "cut" });
    server.close();
    expect(await get(url)).toMatchObject({ kind: "refused" });
  });

  test("gives up on silence: in the handshake, before the headers and from a proxy", async () => {
    const address = await listen(createServer((socket) => socket.resume()));
    const settings = { stallMs: 100, proxy: { http: address, https: address, noProxy: [] } };
    const urls = [`https://${address}/`, `http://${address}/`, "https://mirror.test/", "http://mirror.test/"];
    const outcomes = await Promise.all(urls.map((url) => get(url, settings)));
    expect(outcomes.map(({ kind }) => kind)).toEqual(["timeout", "timeout", "timeout", "timeout"]);
  });

  test("an abort ends a request that is still connecting, and closing drops its socket", async () => {
    const server = createServer();
    const http = createHttp({});
    const abort = new AbortController();
    const request = http.request(`https://${await listen(server)}/`, { signal: abort.signal });
    const [socket] = await once(server, "connection");
    abort.abort("enough");
    expect(await request.catch((reason) => reason)).toBe("enough");
    await Promise.all([once(socket.resume(), "close"), http.close()]);
  });

  test.each([
    [{ code: "ENOTFOUND" }, "dns"],
    [{ code: "EAI_AGAIN" }, "dns"],
    [{ code: "ECONNREFUSED", syscall: "getaddrinfo" }, "dns"],
    [new AggregateError([{ code: "ENETUNREACH" }]), "unreachable"],
    [new Error("wrapped", { cause: { code: "EHOSTUNREACH" } }), "unreachable"],
    [new Error("odd"), "other"],
  ])("classifies %j as %s", (error, kind) => {
    expect(describeNetworkError(error).kind).toBe(kind);
  });
});
