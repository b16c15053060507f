import { expect, test } from "bun:test";
import TOML from "@iarna/toml";
import fc from "fast-check";
import { locateKeys, pathId } from "../../agent/config/locate.ts";

// Each @ becomes the number of its line, so the parser itself says where a value was written.
const ITEMS = [
  "KEY = @",
  'KEY=@ # x = [ "',
  "\tKEY . KEY = @",
  'KEY = "a # \\" ] = \\\\"',
  "KEY = 'c:\\'",
  'KEY = """\n[fake]\nx = 1 \\""" "\\\n""""',
  "KEY = '''\n# it's\n[[fake]]'''''",
  "KEY = [\"\", '', 1.5, 1979-05-27 07:32:00Z, @]",
  "KEY = [ # ]\n  @,\n\n  [@,\n @],\n  { KEY = @ },\n]",
  "KEY = { KEY = @, KEY.KEY = { KEY = [\n@] }, KEY = {} }",
  "[KEY]",
  "  [ KEY.KEY ] # [x]",
  "[[list]]",
  "[[list]]\n[list.KEY]",
  "[[list]]\n[[list.inner]]\nKEY = @\n[[list.inner]]",
  "# don't = \"",
  "",
];
const KEYS = ["kN", "KN", "N", '"a.b N"', "'#=N'", '"\\u0061\\"N"', "'\\N'"];

function entriesOf(value, path = []) {
  if (typeof value !== "object" || value instanceof Date) return [];
  const children = Array.isArray(value) ? [...value.entries()] : Object.entries(value);
  return children.flatMap(([key, child]) => [[[...path, key], child], ...entriesOf(child, [...path, key])]);
}

test("finds exactly the keys that the parser does, each on its line", () => {
  const documents = fc.tuple(fc.array(fc.constantFrom(...ITEMS)), fc.infiniteStream(fc.constantFrom(...KEYS)));
  let located = 0;
  const property = fc.property(documents, ([items, keys]) => {
    const toml = items
      .join("\n")
      .replace(/KEY/g, (_key, offset) => keys.next().value.replace("N", offset))
      .split("\n")
      .map((line, index) => line.replaceAll("@", index + 1))
      .join("\n");
    const lines = locateKeys(toml, (_table, key) => key);
    const entries = entriesOf(TOML.parse(toml));
    expect([...lines.keys()].sort()).toEqual(entries.map(([path]) => pathId(path)).sort());
    const numbered = entries.filter(([, value]) => Number.isInteger(value));
    for (const [path, line] of numbered) expect(lines.get(pathId(path))).toBe(line);
    located += numbered.length;
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
  expect(located).toBeGreaterThan(0);
});
