import { expect, test } from "bun:test";
import { execa } from "execa";
import { readText } from "../../agent/clients/files.ts";
import { readReport, slowest, summarize } from "../../scripts/test/report.ts";
import { tempDirectory } from "../support/directory.ts";

async function outcomeOf(...lines) {
  const cwd = tempDirectory({ "a.test.ts": ['import { describe, test } from "bun:test";', ...lines].join("\n") });
  const env = { TEST_TIMES: `${cwd}/times` };
  await execa(process.execPath, ["test", "--reporter=junit", "--reporter-outfile=out.xml"], {
    cwd,
    env,
    reject: false,
  });
  return readReport(await Bun.file(`${cwd}/out.xml`).text(), await readText(env.TEST_TIMES));
}

test("a run with no failure ends with its totals alone", async () => {
  const outcome = await outcomeOf('test("one", () => {});');
  expect(summarize([outcome, outcome])).toBe("2 passed, 0 failed");
});

test("a failure is recalled with its file and its message, whatever bytes that holds", async () => {
  const outcome = await outcomeOf(
    'test("one", () => {});',
    'test.skip("two", () => {});',
    String.raw`describe("group", () => test("<a> & b", () => { throw new Error('\x00\x1b\ud800\uffff said\n  "no"'); }));`,
  );
  expect(summarize([outcome]).split("\n")).toEqual([
    "Failed: a.test.ts: <a> & b",
    expect.stringMatching(/ said "no"$/),
    "1 passed, 1 failed, 1 skipped",
  ]);
});

test("a file that does not load is a failure", async () => {
  expect(summarize([await outcomeOf('throw new Error("no lab");')])).toMatch(
    /^Failed: a.test.ts: .*\n {2}no lab\n0 passed, 1 failed$/,
  );
});

test("many long failures are all counted, and ten are recalled by both ends", () => {
  const failures = Array(30).fill({ test: "one", message: `first ${"x".repeat(9000)} last` });
  const lines = summarize([{ passed: 0, skipped: 0, failures }]).split("\n");
  expect(lines).toHaveLength(21);
  expect(lines[1]).toMatch(/^ {2}first x{244} … x{245} last$/);
  expect(lines.at(-1)).toBe("0 passed, 30 failed");
});

test("the ten slowest tests of all suites are listed, the slowest first", () => {
  const suite = (...seconds) => ({ times: seconds.map((each) => ({ test: `takes ${each}`, seconds: each })) });
  const lines = slowest([suite(1, 3, 5, 7, 9, 11), suite(2, 4, 6, 8, 10, 120)]).split("\n");
  expect(lines).toHaveLength(11);
  expect([lines[1], lines[2], lines[10]]).toEqual([
    "  120.0 s  takes 120",
    "   11.0 s  takes 11",
    "    3.0 s  takes 3",
  ]);
});

test("a queued test is reported with its own file, and without its wait", () => {
  const junit =
    '<testsuite><testcase file="a" name="queued" time="90"/><testcase file="a" name="plain" time="2"/></testsuite>';
  expect(readReport(junit, '{"name":"queued","file":"b","seconds":4}\n').times).toEqual([
    { test: "b: queued", seconds: 4 },
    { test: "a: plain", seconds: 2 },
  ]);
});

/** How many tests passed, and then the message of each that failed. */
async function sequenceOutcome(...lines) {
  const { passed, failures } = await outcomeOf(
    `import { sequences } from "${import.meta.dir}/../lab/sequence.ts";`,
    ...lines,
  );
  return [passed, ...failures.map(({ message }) => message)];
}

test("a sequence keeps its order and goes on after a failure, while another runs beside it", async () => {
  const outcome = await sequenceOutcome(
    "const sequence = sequences(async () => {});",
    "const [one, other, gate, order] = [sequence(), sequence(), Promise.withResolvers(), []];",
    'one("waits", async () => { await gate.promise; order.push("waits"); throw new Error("its own"); });',
    'one("follows", () => { throw new Error(order.join()); });',
    'other("opens", () => { order.push("opens"); gate.resolve(); });',
  );
  expect(outcome).toEqual([1, "its own", "opens,waits"]);
});

test("three sequences run at once at most, and their file is cleared up once, after the last", async () => {
  const outcome = await sequenceOutcome(
    "let [running, most, ended] = [0, 0, 0];",
    "const sequence = sequences(async () => { throw new Error(most + ' at once, ' + ended + ' ended'); });",
    "const body = async () => { most = Math.max(most, ++running); await Bun.sleep(5); running--; ended++; };",
    'for (let count = 0; count < 5; count++) sequence().each([1, 2])("step %s", body);',
  );
  expect(outcome).toEqual([9, "3 at once, 10 ended"]);
});

test("a test in a sequence that never ends fails at its limit, and the next one runs", async () => {
  const outcome = await sequenceOutcome(
    "const sequence = sequences(async () => {})(20);",
    'sequence("hangs", () => new Promise(() => {}));',
    'sequence("follows", () => {});',
  );
  expect(outcome).toEqual([1, "The test took over 20 ms."]);
});
