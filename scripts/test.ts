// Runs the suites that it is given, and ends with what failed and one line of totals.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Subprocess } from "bun";
import { readText } from "../agent/clients/files.ts";
import { mapValues } from "../agent/data.ts";
import { errorMessage } from "../agent/errors.ts";
import { PROJECT, SHARE_VARIABLE } from "../test/lab/layout.ts";
import { lockLab, tryLockLab } from "../test/lab/lock.ts";
import { tearDown } from "../test/lab/teardown.ts";
import { type Outcome, readReport, summarize } from "./test/report.ts";

/** The folders under test/ that use the lab, with the time that one test may take. All other tests are "unit". */
const LAB_SUITES = { e2e: 300_000, operations: 300_000, faults: 300_000, vm: 900_000 };
/** It stops the lab, and would take the shared clusters with it at any later point. */
const FIRST_E2E_FILE = "./test/e2e/lab.test.ts";
const SUITES: Record<string, () => Promise<Outcome>> = {
  unit: runUnit,
  ...mapValues(LAB_SUITES, (timeoutMs, suite) => () => runInLab(suite, timeoutMs)),
};

const names = process.argv.slice(2);
if (names.length === 0 || names.some((name) => !Object.hasOwn(SUITES, name))) {
  console.error(`usage: bun scripts/test.ts SUITE...\nsuites: ${Object.keys(SUITES).join(", ")}`);
  process.exit(2);
}

let running: Subprocess | undefined;
let interrupted = false;
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => {
    interrupted = true;
    running?.kill(signal);
  });
}

const outcomes: Outcome[] = [];
for (const [name, runSuite] of Object.entries(SUITES)) {
  if (!names.includes(name)) continue;
  const outcome = await runSuite().catch((error) => {
    console.error(`The ${name} tests could not run. ${errorMessage(error)}`);
    const failure = { test: `the ${name} suite could not run`, message: errorMessage(error) };
    return { passed: 0, skipped: 0, failures: [failure] };
  });
  outcomes.push(outcome);
}
console.log(summarize(outcomes));
process.exit(outcomes.some(({ failures }) => failures.length > 0) ? 1 : 0);

function runUnit(): Promise<Outcome> {
  return bunTest(testFiles().filter((file) => suiteOf(file) === "unit"));
}

async function runInLab(suite: string, timeoutMs: number): Promise<Outcome> {
  const files = testFiles().filter((file) => suiteOf(file) === suite);
  if (files.length === 0) {
    console.error(`Skipped the ${suite} suite: test/${suite}/ has no test files.`);
    return { passed: 0, skipped: 1, failures: [] };
  }
  // One clear refusal, for want of root or of the lock, instead of one from every file.
  lockLab(`process ${process.pid}`).release();
  files.sort((a, b) => Number(b === FIRST_E2E_FILE) - Number(a === FIRST_E2E_FILE));
  try {
    return await bunTest(files, [`--timeout=${timeoutMs}`]);
  } finally {
    const lock = tryLockLab(`process ${process.pid}`);
    if (lock) tearDown();
    lock?.release();
  }
}

function testFiles(): string[] {
  return [...new Bun.Glob("test/**/*.test.ts").scanSync(PROJECT)].sort().map((file) => `./${file}`);
}

function suiteOf(file: string): string {
  return Object.keys(LAB_SUITES).find((suite) => file.startsWith(`./test/${suite}/`)) ?? "unit";
}

async function bunTest(files: string[], flags: string[] = []): Promise<Outcome> {
  if (interrupted) throw new Error("The run was interrupted.");
  if (files.length === 0) throw new Error("There are no test files.");
  const directory = await mkdtemp(join(tmpdir(), "node-agent-test-"));
  try {
    const report = join(directory, "junit.xml");
    const command = [process.execPath, "test", ...flags, "--reporter=junit", `--reporter-outfile=${report}`, ...files];
    const env = { ...process.env, [SHARE_VARIABLE]: "1" };
    running = Bun.spawn(command, { cwd: PROJECT, env, stdio: ["ignore", "inherit", "inherit"] });
    const exitCode = await running.exited;
    const junit = await readText(report);
    if (!junit) throw new Error(`bun test exited with ${exitCode}, and wrote no report.`);
    const outcome = readReport(junit);
    if (exitCode === 0 && outcome.passed === 0) throw new Error("No test ran.");
    // An error between tests is in the exit code, but not always in the report.
    if (exitCode !== 0 && outcome.failures.length === 0) {
      outcome.failures.push({ test: "outside any test", message: `bun test exited with ${exitCode}.` });
    }
    return outcome;
  } finally {
    await rm(directory, { recursive: true });
  }
}
