import fc from "fast-check";

/** Plain data, so that a failing input prints briefly and can be kept as an example. */
export type Edit =
  | { at: number; cut: number; put: string; times?: number }
  | { line: number; value: string }
  | { line: number; copyTo: number }
  | { dropLine: number }
  | { keep: number };

const SIGNS = [
  ..."\n\r \t'\"\\$`#:,.=-_/[]{}()&*!|<>%@;+0a\0\x7f\xff",
  "",
  "\n ",
  "a.",
  "a:",
  "- ",
  "\\\n",
  "\xc3\xa9",
];
const VALUES = [
  ...[
    '""',
    '" "',
    '"/"',
    '"-"',
    '"a b"',
    '"\\n"',
    '"\\u0000"',
    '"%"',
    '"{{x}}"',
    '"http://["',
    '"https://a/%"',
    '"::"',
  ],
  ...[
    "0",
    "-1",
    "1.5",
    "1e999",
    "99999999999999999999",
    "9007199254740993",
    "1e-7",
    "nan",
    "inf",
    "1979-05-27",
    "07:32:00",
  ],
  ...["true", "null", "[]", "[[]]", "[null]", "[{}]", "[1]", "{}", "&a [*a]", "!!binary YQ==", "!!set { a }"],
  ...['"constructor"', '"__proto__"', '["toString"]', "{ toString = 1 }", "{ __proto__ = 1 }", '{ "toString": 1 }'],
];

const place = fc.noBias(fc.nat(1_000_000));

/** A few slips in a file of any format. One in fifteen repeats a sign up to `flood` times. */
export function edits(words: string[] = [], flood = 100_000): fc.Arbitrary<Edit[]> {
  const put = fc.constantFrom(...SIGNS, ...words);
  const edit = fc.oneof(
    { weight: 5, arbitrary: fc.record({ at: place, cut: fc.nat(3), put }) },
    { weight: 5, arbitrary: fc.record({ line: place, value: fc.constantFrom(...VALUES) }) },
    fc.record({ line: place, copyTo: place }),
    { weight: 2, arbitrary: fc.record({ dropLine: place }) },
    fc.record({ keep: place }),
    fc.record({ at: fc.oneof(fc.constant(0), place), cut: fc.constant(0), put, times: fc.constantFrom(300, flood) }),
  );
  return fc.array(edit, { maxLength: 3 });
}

export function damage(sample: string | Uint8Array, list: Edit[]): Buffer {
  return Buffer.from(list.reduce(applyEdit, Buffer.from(sample).toString("latin1")), "latin1");
}

function applyEdit(text: string, edit: Edit): string {
  if ("keep" in edit) return text.slice(0, edit.keep % (text.length + 1));
  if ("at" in edit) {
    const at = edit.at % (text.length + 1);
    return text.slice(0, at) + edit.put.repeat(edit.times ?? 1) + text.slice(at + edit.cut);
  }
  const lines = text.split("\n");
  if ("dropLine" in edit) return lines.toSpliced(edit.dropLine % lines.length, 1).join("\n");
  const index = edit.line % lines.length;
  if ("copyTo" in edit) return lines.toSpliced(edit.copyTo % lines.length, 0, lines[index]).join("\n");
  const changed = lines[index].replace(/(= ?|: ).*?(,?)$/, (_all, sign, comma) => sign + edit.value + comma);
  return lines.with(index, changed).join("\n");
}

/** One of `samples` by name, and what to do to it. */
export function damaged(samples: object, words?: string[], flood?: number): fc.Arbitrary<[string, Edit[]]> {
  return fc.tuple(fc.constantFrom(...Object.keys(samples)), edits(words, flood));
}
