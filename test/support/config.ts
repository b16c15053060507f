import { checkConfig } from "../../agent/config/check.ts";
import { parseDocument } from "../../agent/config/document.ts";
import { ConfigFailure, formatProblem } from "../../agent/config/problems.ts";
import { EXAMPLE_VARIABLES } from "../../agent/config/variables.ts";

export const TOKEN = "abcdef.0123456789abcdef";
export const DIGEST = "ab".repeat(32);
export const WORKER = `[join]\nendpoint = "10.0.0.10:6443"\ntoken = "${TOKEN}"\nca_hash = "sha256:${DIGEST}"\n`;

/** Checks one text, or several, as a.toml, b.toml and so on. The node has joined, so no [join] is needed. */
export function check(texts, circumstances = {}) {
  const sources = [texts].flat().map((text, index) => ({ name: `${"abcdef"[index]}.toml`, text }));
  return checkConfig(parseDocument(sources), EXAMPLE_VARIABLES, { joined: true, ...circumstances });
}

/** The errors, as the user reads them. */
export function errorsOf(texts, circumstances = {}) {
  try {
    check(texts, circumstances);
    return [];
  } catch (error) {
    if (!(error instanceof ConfigFailure)) throw error;
    return error.problems.map(formatProblem);
  }
}
