import { expect, test } from "bun:test";
import { findingsOf, runChecks } from "../../agent/doctor/check.ts";

test("a check that hangs or throws could not tell, and the others still report", async () => {
  const finding = { id: "broken", severity: "error", summary: "", evidence: [], remedy: "" };
  const runs = [() => new Promise(() => {}), () => JSON.parse("{"), () => [finding], () => []];
  const results = await runChecks(
    runs.map((run) => ({ id: "check", verifies: "it works", run })),
    {},
    10,
  );
  expect(results.map(({ status }) => status)).toEqual(["unknown", "unknown", "failed", "passed"]);
  expect(findingsOf(results)).toMatchObject([
    finding,
    { severity: "warning", summary: "could not tell whether it works", evidence: ["no answer within 10 ms"] },
    { id: "could-not-tell", evidence: [expect.stringContaining("JSON")] },
  ]);
});
