import { expect, test } from "bun:test";
import { parseChecksumFile, parseDigest } from "../../../agent/clients/download/digest.ts";

const [A, B] = ["a".repeat(64), "b".repeat(64)];

test.each([
  ["a lone digest", A],
  ["a BOM, indentation, capitals and CRLF", `\uFEFF  ${A.toUpperCase()}  runc.amd64\r\n\r\n`],
  ["a digest of standard input", `${A}  -\n`],
  ["a list with a longer name first", `${B}  runc.amd64.asc\n${A} *./runc.amd64`],
  ["a name in a directory", `${A}  out/runc.amd64\n${B}  out/runc.arm64\n`],
  ["tagged lines", `SHA256 (runc.arm64) = ${B}\nSHA256 (runc.amd64) = ${A}\n`],
  [
    "a signed list",
    `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${A}  runc.amd64\n-----BEGIN PGP SIGNATURE-----\n`,
  ],
])("reads %s", (_, text) => {
  expect(parseChecksumFile(text, ["runc.amd64"])).toEqual({ algorithm: "sha256", hex: A });
});

test("reads SHA-512", () => {
  expect(parseChecksumFile(`${A}${B}  file`, ["file"])).toEqual({ algorithm: "sha512", hex: A + B });
});

test.each([
  ["SHA-1", "a".repeat(40)],
  ["a digest that is too long", `${A}a`],
  ["another file's digest", `${A}  runc.arm64`],
  ["two lone digests", `${A}\n${B}`],
  ["lines that disagree", `${A}  runc.amd64\n${B}  runc.amd64`],
  ["an empty file", ""],
])("finds no digest in %s", (_, text) => {
  expect(parseChecksumFile(text, ["runc.amd64"])).toBeUndefined();
});

test("reads a pasted digest, but not one of another length", () => {
  expect(parseDigest("sha256", ` SHA256:${A.toUpperCase()}\n`)).toEqual({ algorithm: "sha256", hex: A });
  expect(parseDigest("sha512", A)).toBeUndefined();
});
