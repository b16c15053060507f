// Reads the JUnit report of `bun test`, and words the end of a run.
import type { XML } from "bun";

export interface Outcome {
  passed: number;
  skipped: number;
  failures: TestFailure[];
  times: TestTime[];
}

interface TestTime {
  test: string;
  seconds: number;
}

interface TestFailure {
  test: string;
  message: string;
}

const MOST_RECALLED = 10;
const MESSAGE_LENGTH = 500;

/** `queued` has a line of JSON for each test that waited in a queue, with its own file and its time after that wait. */
export function readReport(junit: string, queued = ""): Outcome {
  const notes = Bun.JSONL.parse(queued) as { name: string; file?: string; seconds: number }[];
  const tests = descendants(Bun.XML.parse(junit, { compact: false }), "testcase").map((node) => {
    const { file, name, time } = node.attributes;
    const index = notes.findIndex((note) => note.name === name);
    const [note] = index < 0 ? [] : notes.splice(index, 1);
    return { node, test: `${note?.file ?? file}: ${name}`, seconds: note?.seconds ?? Number(time) };
  });
  const failures = tests.flatMap(({ node, test }) => {
    const [failure] = descendants(node, "failure");
    return failure ? { test, message: failure.attributes.message ?? "" } : [];
  });
  const skipped = tests.filter(({ node }) => descendants(node, "skipped").length > 0).length;
  const times = tests.map(({ test, seconds }) => ({ test, seconds }));
  return { passed: tests.length - failures.length - skipped, skipped, failures, times };
}

export function slowest(outcomes: Outcome[]): string {
  const times = outcomes.flatMap((outcome) => outcome.times).sort((a, b) => b.seconds - a.seconds);
  const lines = times
    .slice(0, MOST_RECALLED)
    .map(({ test, seconds }) => `${seconds.toFixed(1).padStart(7)} s  ${test}`);
  return ["The slowest tests:", ...lines].join("\n");
}

/** The failures come again, as they may be an hour up the log, and the end of a log is what gets read. */
export function summarize(outcomes: Outcome[]): string {
  const failures = outcomes.flatMap((outcome) => outcome.failures);
  const total = (key: "passed" | "skipped"): number => outcomes.reduce((sum, outcome) => sum + outcome[key], 0);
  return [
    ...failures.slice(0, MOST_RECALLED).map(({ test, message }) => `Failed: ${test}\n  ${abridge(message)}`),
    `${total("passed")} passed, ${failures.length} failed${total("skipped") ? `, ${total("skipped")} skipped` : ""}`,
  ].join("\n");
}

/** Keeps both ends: an assertion has its point first, and a command's output has it last. */
function abridge(message: string): string {
  const line = message.trim().replace(/\s+/g, " ");
  const half = MESSAGE_LENGTH / 2;
  return line.length > MESSAGE_LENGTH ? `${line.slice(0, half)} … ${line.slice(-half)}` : line;
}

function descendants(node: XML.Node, name: string): XML.Node[] {
  return node.children
    .filter((child) => typeof child === "object" && "name" in child)
    .flatMap((child) => (child.name === name ? [child] : descendants(child, name)));
}
