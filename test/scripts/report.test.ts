import { expect, test } from "bun:test";
import { execa } from "execa";
import { readReport, summarize } from "../../scripts/test/report.ts";
import { tempDirectory } from "../support/directory.ts";

async function outcomeOf(...lines) {
  const cwd = tempDirectory({ "a.test.ts": ['import { describe, test } from "bun:test";', ...lines].join("\n") });
  await execa(process.execPath, ["test", "--reporter=junit", "--reporter-outfile=out.xml"], { cwd, reject: false });
  return readReport(await Bun.file(`${cwd}/out.xml`).text());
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
