import TOML from "@iarna/toml";
import type { KeyPath } from "./problems.ts";

interface Token {
  text: string;
  line: number;
}

const TOKEN =
  /"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*|[[\]{}=,.\n]|[^\s[\]{}=,.#"']+/gs;

export function pathId(path: KeyPath): string {
  return JSON.stringify(path);
}

/**
 * The line of every key and list item, by `pathId`. The parser keeps no positions. `toml` must be valid.
 * `spell` gives the name that a key has in the config, where that is not the one that was written.
 */
export function locateKeys(toml: string, spell: (table: KeyPath, key: string) => string): Map<string, number> {
  const tokens = tokenize(toml);
  const lines = new Map<string, number>();
  const listLengths = new Map<string, number>();
  let next = 0;

  const peek = (): string | undefined => tokens[next]?.text;
  const skip = (...texts: string[]): void => {
    while (texts.includes(peek() ?? "")) next++;
  };
  const note = (path: KeyPath): void => {
    if (!lines.has(pathId(path))) lines.set(pathId(path), tokens[next]?.line ?? 0);
  };

  function readKey(parent: KeyPath): KeyPath {
    const path = [...parent, spell(parent, unquote(peek() ?? ""))];
    note(path);
    next++;
    if (peek() !== ".") return path;
    next++;
    // After [[a]], the header [a.b] belongs to that list's last item.
    const length = listLengths.get(pathId(path));
    return readKey(length ? [...path, length - 1] : path);
  }

  function readPair(parent: KeyPath): void {
    const path = readKey(parent);
    skip("=");
    readValue(path);
  }

  function readValue(path: KeyPath): void {
    const closer = { "[": "]", "{": "}" }[peek() ?? ""];
    if (typeof closer !== "string") {
      while (![",", "]", "}", "\n"].includes(peek() ?? "\n")) next++;
      return;
    }
    next++;
    for (let index = 0; ; index++) {
      skip("\n", ",");
      if ((peek() ?? closer) === closer) break;
      if (closer === "}") readPair(path);
      else {
        note([...path, index]);
        readValue([...path, index]);
      }
    }
    next++;
  }

  function readHeader(): KeyPath {
    const isListItem = tokens[next + 1]?.text === "[";
    skip("[");
    let path = readKey([]);
    if (isListItem) {
      const index = listLengths.get(pathId(path)) ?? 0;
      listLengths.set(pathId(path), index + 1);
      path = [...path, index];
      note(path);
    }
    skip("]");
    return path;
  }

  let table: KeyPath = [];
  for (skip("\n"); peek() !== undefined; skip("\n")) {
    if (peek() === "[") table = readHeader();
    else readPair(table);
  }
  return lines;
}

function tokenize(toml: string): Token[] {
  const tokens: Token[] = [];
  let line = 1;
  for (const [text] of toml.matchAll(TOKEN)) {
    if (!text.startsWith("#")) tokens.push({ text, line });
    line += text.split("\n").length - 1;
  }
  return tokens;
}

function unquote(key: string): string {
  return /^["']/.test(key) ? String(TOML.parse(`key = ${key}`).key) : key;
}
