import TOML from "@iarna/toml";
import type { z } from "zod";
import { isTable, merge, type Table } from "../data.ts";
import { errorMessage } from "../errors.ts";
import { locateKeys, pathId } from "./locate.ts";
import { formatKey, type KeyPath, type Place, type PlacedProblem, type Problem, unreadable } from "./problems.ts";
import { configSchema } from "./schema/index.ts";
import { childOf, keysOf } from "./schema/walk.ts";
import type { ConfigSource } from "./sources.ts";

/** All sources merged, not yet checked, and able to say where each key was written. */
export interface ConfigDocument {
  data: Table;
  /** Where the key was last set or, if it never was, its nearest table. */
  placeOf(path: KeyPath): Place | undefined;
  place(problem: Problem): PlacedProblem;
}

export const MAX_DEPTH = 32;

export function parseDocument(sources: ConfigSource[]): ConfigDocument {
  const data = merge({}, ...sources.map(parseSource));
  let located: { file: string; lines: Map<string, number> }[] | undefined;

  function placeOf(path: KeyPath): Place | undefined {
    if (path.length === 0) return undefined;
    located ??= sources.map(({ name, text }) => ({ file: name, lines: locateKeys(text) })).reverse();
    for (const { file, lines } of located) {
      const line = lines.get(pathId(path));
      if (line) return { file, line };
    }
    return placeOf(path.slice(0, -1));
  }

  function place({ path, ...problem }: Problem): PlacedProblem {
    return { ...(placeOf(path) ?? { file: sources[0]?.name }), key: formatKey(path), ...problem };
  }

  return { data, placeOf, place };
}

function parseSource(source: ConfigSource): Table {
  let parsed: Table;
  try {
    parsed = TOML.parse(source.text);
  } catch (error) {
    // The rest of the parser's message quotes nearby lines, secrets included.
    const reason = errorMessage(error).split(/ at row \d+|\n/)[0];
    const line = (error as { line?: number }).line;
    const hint = /[“”‘’\u00a0]/.test(source.text.split("\n")[line ?? -1] ?? "")
      ? " (this line has curly quotes or a no-break space)"
      : "";
    throw unreadable(source.name, `not valid TOML: ${reason}${hint}`, line === undefined ? undefined : line + 1);
  }
  return normalize(parsed, configSchema, [], source) as Table;
}

/** Reads our own keys in any letter case, drops the parser's marks, and enforces the limit on nesting. */
function normalize(value: unknown, schema: z.ZodType | undefined, path: KeyPath, source: ConfigSource): unknown {
  if (path.length > MAX_DEPTH)
    throw unreadable(source.name, `it is nested deeper than the limit of ${MAX_DEPTH} levels`);
  if (Array.isArray(value))
    return value.map((item, index) => normalize(item, childOf(schema, index), [...path, index], source));
  if (!isTable(value)) return value;

  const known = keysOf(schema);
  const entries = new Map<string, unknown>();
  for (const [written, child] of Object.entries(value)) {
    const key = known?.includes(written.toLowerCase()) ? written.toLowerCase() : written;
    if (entries.has(key)) {
      const line = locateKeys(source.text).get(pathId([...path, key]));
      throw unreadable(source.name, `${formatKey([...path, key])} is set twice, in different letter case`, line);
    }
    entries.set(key, normalize(child, childOf(schema, key), [...path, key], source));
  }
  return Object.fromEntries(entries);
}
