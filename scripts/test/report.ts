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

/** `ownTimes` has a line of JSON for each test that waited in a queue, with its time after that wait. */
export function readReport(junit: string, ownTimes = ""): Outcome {
  const tests = descendants(Bun.XML.parse(junit, { compact: false }), "testcase");
  const failures = tests.flatMap((test) => {
    const [failure] = descendants(test, "failure");
    const { file, name } = test.attributes;
    return failure ? { test: `${file}: ${name}`, message: failure.attributes.message ?? "" } : [];
  });
  const skipped = tests.filter((test) => descendants(test, "skipped").length > 0).length;
  const own = Bun.JSONL.parse(ownTimes) as { name: string; seconds: number }[];
  const times = tests.map(({ attributes: { file, name, time } }) => {
    const index = own.findIndex((each) => each.name === name);
    return { test: `${file}: ${name}`, seconds: index < 0 ? Number(time) : (own.splice(index, 1)[0]?.seconds ?? 0) };
  });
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
