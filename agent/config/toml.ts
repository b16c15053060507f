import TOML from "@iarna/toml";
import { fingerprint, isTable, type Table } from "../data.ts";

/** TOML that parses to exactly `data`: the library's, which is fit to read, unless that is wrong. */
export function writeToml(data: Table): string {
  const text = TOML.stringify(data as TOML.JsonMap);
  return readsBack(text, data) ? text : `${pairsOf(data).join("\n")}\n`;
}

/** The library writes some values wrongly, such as 1e-7, or text with two control characters. */
export function readsBack(toml: string, data: Table): boolean {
  try {
    return fingerprint(TOML.parse(toml)) === fingerprint(data);
  } catch {
    return false;
  }
}

function pairsOf(table: object, prefix = ""): string[] {
  return Object.entries(table).flatMap(([key, value]) => {
    const name = prefix + inline(key);
    if (isTable(value) && Object.keys(value).length > 0) return pairsOf(value, `${name}.`);
    return value === undefined ? [] : [`${name} = ${inline(value)}`];
  });
}

function inline(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value).replaceAll("\x7f", "\\u007f");
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return `[${value.map(inline).join(", ")}]`;
  if (isTable(value)) return `{ ${pairsOf(value).join(", ")} }`;
  return String(value).replace("Infinity", "inf").replace("NaN", "nan");
}
