// To apt, a name that ends in a hyphen is a package to remove.

import type { z } from "zod";
import { entryName } from "./machine-values.ts";
import { duration, list, lowerCase, table, tableOf, text, url, yesOrNo } from "./values.ts";

const packageName = text("a package's name", /^[a-z0-9][\w.+-]*[a-z0-9+]$/i);

const packageVersion = text('a quoted version such as "1.7.24-1" or "1.7.*"', /^\d[\w.+:~^-]*\*?$/);

const ARMOURED = /^-----BEGIN PGP PUBLIC KEY BLOCK-----\n[\n\x20-\x7e]+\n-----END PGP PUBLIC KEY BLOCK-----$/;

/** The blank line after the armour's headers is part of the format, so only indentation and CRs are dropped. */
const signingKey = text(
  "an armoured PGP public key, the absolute path of one, or its URL",
  (key) => ARMOURED.test(unindent(key)) || /^\/[\w/.+@-]+$/.test(key) || /^https?:\/\/[!-~]+$/.test(key),
).overwrite(unindent);

function unindent(key: string): string {
  return key.replace(/[ \t\r]*\n[ \t]*/g, "\n");
}

const word = text("a name with no spaces", /^[\w./+~-]+$/);

const repository = table({
  url: url("https", "http", "file")
    .regex(/^\w+:\/\/(?![^/]*@)[\w.~:/@%$+=&?[\]-]+$/, "a URL with no login, quotes or commas")
    .describe("Its address: apt's `URIs`, or dnf's `baseurl`."),
  suites: list(word).default(["./"]).describe("For apt. The default is a flat repository."),
  components: list(word).default([]).describe("For apt, such as `main`."),
  key: signingKey.optional().describe("The key that signs it: armoured text, a path on the node, or a URL."),
  key_sha256: lowerCase(text("64 hexadecimal digits", /^[0-9a-f]{64}$/))
    .optional()
    .describe("The digest of a key that is given by URL. Needed unless that is HTTPS."),
  unsigned: yesOrNo.default(false).describe("Use it with no key, and so with no check of what it serves."),
});

export type Repository = z.output<typeof repository>;

export const packages = table({
  install: list(packageName).default([]).describe("Packages to install if they are missing. None is ever removed."),
  versions: tableOf(packageName, packageVersion)
    .default({})
    .describe("Packages to install at a version, and to pin there. A final `*` matches any ending."),
  hold: list(packageName).default([]).describe("Packages that no upgrade may touch."),
  hold_during_run: list(packageName)
    .default([])
    .describe("Packages that are held only while the agent sets the node up, such as a cloud's guest agent."),
  host_tools: yesOrNo
    .default(true)
    .describe("Install the tools that the node needs and the host lacks, such as iptables."),
  timeout: duration.prefault("10m").describe("How long to wait for the package manager's lock, and for its mirrors."),
  repositories: tableOf(entryName, repository).default({}).describe("More repositories."),
}).describe("Packages from apt or dnf. See [the machine](machine.md#packages).");

export const updates = table({
  reboot: yesOrNo
    .default(true)
    .describe("`false` stops the system's automatic updates from rebooting the node. `true` leaves them as they are."),
}).describe("The operating system's own updates.");
