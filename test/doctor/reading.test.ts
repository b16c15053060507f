import { expect, test } from "bun:test";
import { lastRun } from "../../agent/clients/systemd.ts";
import { inspectHeader } from "../../agent/doctor/node/programs.ts";
import { joinLongValues } from "../../agent/doctor/node/services.ts";
import { parseFlags } from "../../agent/doctor/node/units.ts";

test("only the last run that ended is blamed for a unit's death", () => {
  const end = "a.service: Failed with result 'exit-code'.";
  const refused = ["a.service: Start request repeated too quickly.", end];
  expect(lastRun(["old fault", end, "new fault", end, ...refused, "starting again"])).toEqual(["new fault", end]);
});

test("flags are read in each of their spellings, and the last one wins", () => {
  expect(parseFlags(["kubelet", "--a=1", "--b", "two", "--c", "-v=3", "--a=x=y"])).toEqual({
    a: "x=y",
    b: "two",
    c: "true",
    v: "3",
  });
});

test("a program's header tells whether it can run", async () => {
  const real = Bun.file("/bin/ls");
  const header = Buffer.from(await real.slice(0, 4096).bytes());
  expect(inspectHeader(header, real.size)).toEqual({ interpreter: expect.stringMatching(/^\/lib/) });
  expect(inspectHeader(header, 5000).fault).toContain("cut short");
  expect(inspectHeader(Buffer.from(header).fill(0, 18, 20), real.size).fault).toContain("another processor");
  expect(inspectHeader(Buffer.from("#!/bin/sh\r\n"), 11).interpreter).toBe("/bin/sh\r");
});

test("a log value of several lines becomes one", () => {
  expect(joinLongValues(['E1 "failed" err=<', "\tone", "\ttwo", " >", "next"])).toEqual([
    'E1 "failed" err="one two"',
    "next",
  ]);
});
