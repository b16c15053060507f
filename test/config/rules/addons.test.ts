import { describe, expect, test } from "bun:test";
import { parseManifest } from "../../../agent/config/manifest.ts";
import { addonRules } from "../../../agent/config/rules/addons.ts";
import { addons } from "../../../agent/config/schema/addons.ts";

const head = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const object = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });
const TWO = `# first\n---\n${head("a")}---\n# nothing\n---\n${head("b")}`;
const data = (yaml, variables = {}) => parseManifest(`${head("a")}data: ${yaml}`, variables)[0].data;

describe("a manifest", () => {
  test.each([
    ["several documents", TWO],
    ["a BOM and CRLF", `\uFEFF${TWO.replaceAll("\n", "\r\n")}`],
    ["indented text", `\n${TWO.replace(/^/gm, "    ")}`],
    ["a List in JSON with tabs", JSON.stringify({ kind: "List", items: [object("a"), object("b")] }, null, "\t")],
    ["a list of one kind", "apiVersion: v1\nkind: ConfigMapList\nitems: [metadata: {name: a}, metadata: {name: b}]"],
  ])("is read from %s", (_form, text) => {
    expect(parseManifest(text, {})).toEqual([object("a"), object("b")]);
  });

  test("has its scalars and merges read as Kubernetes reads them", () => {
    expect(data('[0644, yes, Off, "no", ., e5, 12:30, 2024-01-01]')).toEqual([
      420,
      true,
      false,
      "no",
      ".",
      "e5",
      "12:30",
      "2024-01-01",
    ]);
    expect(data("[&base {a: 1}, {<<: *base, b: 2}]")[1]).toEqual({ a: 1, b: 2 });
  });

  test("takes variables as text, and leaves other templates alone", () => {
    const value = '"\nkind: $& {{b}}';
    const filled = data('["{{a}}", "x {{ b }}", "{{ .Foo }} {{other}} {{constructor}}"]', { a: value, b: "1" });
    expect(filled).toEqual([value, "x 1", "{{ .Foo }} {{other}} {{constructor}}"]);
  });

  const laughs = Array.from({ length: 9 }, (_, n) => `l${n + 1}: &l${n + 1} [${Array(9).fill(`*l${n}`)}]`).join("\n");
  test.each([
    ["bad syntax", `${head("a")}data:\n\tpassword: hunter2`, /^line 6: Tabs/],
    ["a repeated key", `${head("a")}kind: Secret`, /^line 5: Map keys must be unique/],
    ["a bare variable", `${head("a")}data:\n  a: {{hunter2}}`, /^line 6: .* needs quotes/],
    ["an unknown alias", `${head("a")}data: *hunter2`, /^line 1: Unresolved alias/],
    ["no name", `${head("a")}---\napiVersion: v1\nkind: Pod`, /^line 6: this Pod needs a metadata.name/],
    ["a name that is a path", head(".."), /needs a metadata.name/],
    ["plain text", "hunter2", /^line 1: expected an object/],
    ["no objects", "# hunter2\n", /no objects/],
    ["aliases that multiply", `${head("a")}l0: &l0 x\n${laughs}`, /alias count/],
    ["a long text repeated", `${head("a")}a: &a ${"x".repeat(1e5)}\nb: [${Array(200).fill("*a")}]`, /once expanded/],
    ["an alias to itself", `${head("a")}data: &a [*a]`, /refers to itself/],
    ["deep brackets", `a: ${"[".repeat(1e6)}`, /^line 1: it is nested too deeply/],
    ["a document of too many tokens", `${head("a")}a: [${"--- ,".repeat(2e5)}]`, /limit of 500000 YAML tokens/],
    ["too much text", "#".repeat(17e6), /larger than the limit/],
  ])("with %s is refused, and not quoted", (_fault, text, message) => {
    expect(() => parseManifest(text, {})).toThrow(message);
    expect(() => parseManifest(text, {})).not.toThrow(/hunter2/);
  });
});

test.each([
  [{}, "", /one of path, content and urls/],
  [{ path: "/a.yaml", content: TWO }, "", /one of path, content and urls/],
  [{ urls: "https://a.example/a.yaml" }, "sha256", /missing/],
  [{ path: "/a.yaml", sha256: "0".repeat(64) }, "", /only for urls/],
  [{ content: "kind: Pod" }, "content", /line 1: this Pod needs an apiVersion/],
])("refuses the manifest table %j", (own, key, message) => {
  expect(addonRules({ addons: addons.parse({ manifests: { own } }) })).toEqual([
    {
      severity: "error",
      path: ["addons", "manifests", "own", key].filter(Boolean),
      message: expect.stringMatching(message),
    },
  ]);
});

test("accepts a manifest from each kind of place", () => {
  const manifests = {
    a: { path: "/a.yaml" },
    b: { content: TWO },
    c: { urls: "https://a.example/c", sha256: "0".repeat(64) },
  };
  expect(addonRules({ addons: addons.parse({ manifests }) })).toEqual([]);
});
