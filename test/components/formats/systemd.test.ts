import { expect, test } from "bun:test";
import fc from "fast-check";
import {
  commandLine,
  environmentAssignment,
  environmentFile,
  fillUnit,
} from "../../../agent/components/formats/systemd.ts";

const SEEDED = { seed: 1, numRuns: 500 };
const AWKWARD = [..."\"'\\$%;# \t\n\r\x01\x7f`{}=é😀a", "\\n", "\\x41", "%i", "$A", "@VALUE@", "\\\n", "\n\n\n", "$&"];
const texts = fc.string({ unit: fc.constantFrom(...AWKWARD) });

// What follows reads text by the rules of systemd.syntax(7), systemd.service(5) and systemd.exec(5).

function onlySetting(unit) {
  const lines = unit.split(/[\r\n]/).filter((line) => !/^\s*[#;]/.test(line));
  const joined = lines.map((line) => (/(?<!\\)(\\\\)*\\$/.test(line) ? `${line.slice(0, -1)} ` : `${line}\n`)).join("");
  const settings = joined.split("\n").filter((line) => line.trim());
  expect(settings).toHaveLength(1);
  return settings[0].slice(settings[0].indexOf("=") + 1);
}

function words(value) {
  const ESCAPES = {
    a: "\x07",
    b: "\b",
    f: "\f",
    n: "\n",
    r: "\r",
    t: "\t",
    v: "\v",
    s: " ",
    "\\": "\\",
    '"': '"',
    "'": "'",
  };
  const found = [];
  let [word, quote] = [];
  for (let at = 0; at <= value.length; at++) {
    const char = value[at] ?? " ";
    if (!quote && " \t".includes(char)) {
      if (word !== undefined) found.push(word);
      word = undefined;
      continue;
    }
    if (word === undefined && /^;([ \t]|$)/.test(value.slice(at))) throw new Error("a second command");
    word ??= "";
    if (char === quote) quote = undefined;
    else if (!quote && "\"'".includes(char)) quote = char;
    else if (char !== "\\") word += char;
    else if (value[++at] !== "x") word += ESCAPES[value[at]] ?? "<bad escape>";
    else {
      word += String.fromCharCode(Number.parseInt(value.slice(at + 1, at + 3), 16));
      at += 2;
    }
  }
  if (quote) throw new Error("an open quote");
  return found.map((text) => text.replace(/%(.?)/gs, (_all, next) => (next === "%" ? "%" : "<specifier>")));
}

const expandVariables = (word) => word.replace(/\$(.?)/gs, (_all, next) => (next === "$" ? "$" : "<variable>"));

function readEnvironmentFile(text) {
  const unquote = (value) => value.replace(/\\(["\\`$\n])/g, (_all, char) => (char === "\n" ? "" : char));
  const assignments = [...text.matchAll(/(\w+)="((?:\\.|[^"\\])*)"\n/gsy)];
  return Object.fromEntries(assignments.map(([, name, value]) => [name, unquote(value)]));
}

test("any arguments reach the program as they were written", () => {
  const property = fc.property(fc.array(texts), (args) => {
    const unit = fillUnit("ExecStart=@VALUE@\n", { VALUE: commandLine(["/bin/program", ...args]) });
    expect(words(onlySetting(unit)).map(expandVariables)).toEqual(["/bin/program", ...args]);
  });
  fc.assert(property, SEEDED);
});

test("any value survives Environment=", () => {
  const property = fc.property(texts, (value) => {
    const unit = fillUnit("Environment=@VALUE@\n", { VALUE: environmentAssignment("A", value) });
    expect(words(onlySetting(unit))).toEqual([`A=${value}`]);
  });
  fc.assert(property, SEEDED);
});

test("any values survive an environment file", () => {
  const property = fc.property(texts, texts, (A, B) => {
    expect(readEnvironmentFile(environmentFile({ A, UNSET: undefined, B }))).toStrictEqual({ A, B });
  });
  fc.assert(property, SEEDED);
});

test("a NUL, and a mark with no value, are refused", () => {
  expect(() => commandLine(["a\0"])).toThrow("NUL");
  expect(() => fillUnit("@VALUE@", {})).toThrow("no value for @VALUE@");
});
