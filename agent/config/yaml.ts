import { parseAllDocuments } from "yaml";
import { unreadable } from "./problems.ts";

/** Parses one YAML or JSON document of a config's source. The parser's own message would quote it, secrets and all. */
export function parseYaml(name: string, text: string, schema: "core" | "failsafe" = "core"): unknown {
  return parseYamlDocuments(name, text, schema)[0];
}

export function parseYamlDocuments(name: string, text: string, schema: "core" | "failsafe" = "core"): unknown[] {
  const margin = /^[ \t]*/.exec(text.replace(/^\s*\n/, ""))?.[0] ?? "";
  const flush = margin ? text.replace(new RegExp(`^${margin}`, "gm"), "") : text;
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

function syntaxHint(text: string): string {
  if (text.includes("\u00a0")) return " (it has a no-break space)";
  return /^ *\t/m.test(text) ? " (it is indented with tabs)" : "";
}
