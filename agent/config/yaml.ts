import { Lexer, parseAllDocuments } from "yaml";
import { unreadable } from "./problems.ts";

/** About 12,000 lines. The parser needs up to 3 kB for each, so 4 MB of brackets would take 10 GB. */
const MAX_TOKENS = 100_000;
export const TOO_INTRICATE = `more than the limit of ${MAX_TOKENS} YAML tokens`;

/** Parses one YAML or JSON document of a config's source. The parser's own message would quote it, secrets and all. */
export function parseYaml(name: string, text: string, schema: "core" | "failsafe" = "core"): unknown {
  return parseYamlDocuments(name, text, schema)[0];
}

export function parseYamlDocuments(name: string, text: string, schema: "core" | "failsafe" = "core"): unknown[] {
  const margin = /^[ \t]*/.exec(text.replace(/^\s*\n/, ""))?.[0] ?? "";
  const flush = margin ? `\n${text}`.replaceAll(`\n${margin}`, "\n").slice(1) : text;
  if (isTooIntricate(flush)) throw unreadable(name, `it has ${TOO_INTRICATE}`);
  try {
    return parseAllDocuments(flush, { schema, uniqueKeys: false, merge: schema === "core", logLevel: "silent" }).map(
      (document) => {
        if (document.errors[0]) throw document.errors[0];
        return document.toJS();
      },
    );
  } catch (error) {
    const line = (error as { linePos?: { line: number }[] }).linePos?.[0]?.line;
    throw unreadable(name, `not valid YAML or JSON${syntaxHint(flush)}`, line);
  }
}

export function isTooIntricate(text: string): boolean {
  let tokens = 0;
  for (const _token of new Lexer().lex(text)) if (++tokens > MAX_TOKENS) return true;
  return false;
}

function syntaxHint(text: string): string {
  if (text.includes("\u00a0")) return " (it has a no-break space)";
  return /^ *\t/m.test(text) ? " (it is indented with tabs)" : "";
}
