import {
  type DocumentOptions,
  Lexer,
  LineCounter,
  type ParseOptions,
  parseAllDocuments,
  type ScalarTag,
  type SchemaOptions,
} from "yaml";
import { unreadable } from "./problems.ts";

/** About 12,000 lines. The parser needs up to 3 kB for each, so 4 MB of brackets would take 10 GB. */
const MAX_TOKENS = 100_000;

/** What Kubernetes keeps of YAML 1.1. The library's whole 1.1 schema would also make numbers of `.` and `12:30`. */
const OLD_SCALARS: ScalarTag[] = [
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(y|Y|yes|Yes|YES|on|On|ON)$/, resolve: () => true },
  { tag: "tag:yaml.org,2002:bool", default: true, test: /^(n|N|no|No|NO|off|Off|OFF)$/, resolve: () => false },
  { tag: "tag:yaml.org,2002:int", default: true, test: /^0[0-7]+$/, resolve: (digits) => Number.parseInt(digits, 8) },
];

export const KUBERNETES_YAML: SchemaOptions = {
  schema: "core",
  customTags: (tags) => [...OLD_SCALARS, ...tags],
  merge: true,
};

/** In `text`, every value but null keeps its spelling. In `failsafe`, null does too. */
const SCHEMAS = {
  core: KUBERNETES_YAML,
  text: { schema: "failsafe", customTags: ["null"], merge: true },
  failsafe: { schema: "failsafe" },
} satisfies Record<string, SchemaOptions>;
type Schema = keyof typeof SCHEMAS;

/** Its message follows "it". The parser's own would quote the text, secrets and all. */
export class BadYaml extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }

  get withLine(): string {
    return this.line ? `${this.message} at its line ${this.line}` : this.message;
  }
}

export function parseYaml(name: string, text: string, schema: Schema = "core"): unknown {
  return parseYamlDocuments(name, text, schema)[0];
}

export function parseYamlDocuments(name: string, text: string, schema: Schema = "core"): unknown[] {
  const margin = /^[ \t]*/.exec(text.replace(/^\s*\n/, ""))?.[0] ?? "";
  const flush = margin ? `\n${text}`.replaceAll(`\n${margin}`, "\n").slice(1) : text;
  try {
    return load(flush, { ...SCHEMAS[schema], uniqueKeys: false });
  } catch (error) {
    const { message, line } = error as BadYaml;
    throw unreadable(name, message === INVALID ? `not valid YAML or JSON${syntaxHint(flush)}` : `it ${message}`, line);
  }
}

export function loadYaml(text: string, { uniqueKeys = true } = {}): unknown {
  const documents = load(text, { ...KUBERNETES_YAML, uniqueKeys });
  if (documents.length > 1) throw new BadYaml("holds several YAML documents");
  return documents[0];
}

const INVALID = "is not valid YAML";

function load(text: string, options: ParseOptions & DocumentOptions & SchemaOptions): unknown[] {
  let tokens = 0;
  // A short text cannot reach the limit, so it is not read twice.
  for (const _token of text.length < MAX_TOKENS / 4 ? [] : new Lexer().lex(text))
    if (++tokens > MAX_TOKENS) throw new BadYaml(`has more than the limit of ${MAX_TOKENS} YAML tokens`);
  const lineCounter = new LineCounter();
  try {
    // A pretty error keeps a copy of its line, and one long line can have an error at each character.
    return parseAllDocuments(text, { ...options, prettyErrors: false, lineCounter, logLevel: "silent" }).map(
      (document) => {
        if (document.errors[0]) throw document.errors[0];
        return document.toJS();
      },
    );
  } catch (error) {
    const offset = (error as { pos?: number[] }).pos?.[0];
    throw new BadYaml(INVALID, offset === undefined ? undefined : lineCounter.linePos(offset).line);
  }
}

function syntaxHint(text: string): string {
  if (text.includes("\u00a0")) return " (it has a no-break space)";
  return /^ *\t/m.test(text) ? " (it is indented with tabs)" : "";
}
