import { expect, test } from "bun:test";
import { proxyFor } from "../../agent/clients/proxy.ts";

const direct = (url, ...noProxy) => proxyFor(new URL(url), { http: "p:1", https: "p:1", noProxy }) === undefined;

test("each scheme has its own proxy, which is http unless it says otherwise", () => {
  const settings = { https: " proxy.test:3128 ", noProxy: [] };
  expect(proxyFor(new URL("https://a.test"), settings)).toBe("http://proxy.test:3128");
  expect(proxyFor(new URL("http://a.test"), settings)).toBeUndefined();
});

test.each(["localhost", "127.8.0.1", "[::1]", "[::ffff:127.0.0.1]", "169.254.1.1", "[fe80::1]"])(
  "%s is always direct",
  (host) => {
    expect(direct(`http://${host}`)).toBe(true);
  },
);

test.each([
  ["*", "https://a.test", true],
  ["A.Test", "https://a.test.", true],
  ["a.test", "https://b.a.test", true],
  ["a.test", "https://ba.test", false],
  [".a.test", "https://b.a.test", true],
  [".a.test", "https://a.test", false],
  ["*.a.test", "https://b.a.test", true],
  ["a.test:443", "https://a.test", true],
  ["a.test:443", "http://a.test", false],
  ["b.test, a.test", "https://a.test", true],
  ["10.0.0.1", "https://10.0.0.1:6443", true],
  ["10.0.0.1:80", "https://10.0.0.1:6443", false],
  ["0.0.1", "https://10.0.0.1", false],
  ["10.96.0.0/12", "https://10.111.0.1", true],
  ["10.96.0.0/12", "https://10.112.0.1", false],
  ["10.96.0.0/12", "https://[fd00::1]", false],
  ["10.96.0.0/99", "https://10.96.0.1", false],
  ["FD00::/8", "https://[fd12::1]", true],
  ["fd00:0::1", "https://[fd00::1]", true],
  ["[fd00::1]:6443", "https://[fd00::1]:6443", true],
  ["", "https://a.test", false],
])("with NO_PROXY=%s, %s is direct: %p", (rule, url, expected) => {
  expect(direct(url, rule)).toBe(expected);
});
