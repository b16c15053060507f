import { structuredPatch } from "diff";
import type { Change } from "../../resources/resource.ts";
import { MASK, scrub } from "./secrets.ts";

const SETTING = /^\s*(?:- )?[A-Za-z_][\w.-]{0,63}(?:: | = |=")/;
/** Keys, variables and flags alike. Too loose for a secret file, where it would take base64 for a key. */
const ANY_SETTING = /^\s*(?:- )?["']?[\w.-]{1,64}["']?(?:: | ?= ?)/;
const SENSITIVE_KEY = /password|secret|token|auth\b|authorization|key-data/i;
const STRUCTURE = /^\s*(|\[+[\w."':/ -]+\]+|(- )?[\w.-]+:|[{}[\],]+)\s*$/;
const DIFF_TIMEOUT_MS = 1000;

/** A unified diff in which no secret shows, not even one that the config no longer knows. */
export function maskedDiff({ before, after, secret }: NonNullable<Change["content"]>): string {
  const patch = structuredPatch("", "", before, after, "", "", { context: 2, timeout: DIFF_TIMEOUT_MS });
  if (!patch) return "(too many changes to show)";
  const hideAll = secret || `${before}${after}`.includes("PRIVATE KEY-----");
  return patch.hunks
    .flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
      `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
      ...lines.map((line) => (line.startsWith("\\") ? line : line.charAt(0) + maskLine(line.slice(1), hideAll))),
    ])
    .join("\n");
}

function maskLine(line: string, hideAll: boolean): string {
  const key = (hideAll ? SETTING : ANY_SETTING).exec(line)?.[0];
  if (key && (hideAll || SENSITIVE_KEY.test(key))) return `${key.replace(/"$/, "")}${MASK}`;
  return hideAll && !STRUCTURE.test(line) ? MASK : scrub(line);
}
