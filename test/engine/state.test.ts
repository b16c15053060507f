import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { openLedger } from "../../agent/engine/ledger.ts";
import { tryLock } from "../../agent/engine/lock.ts";
import { Progress } from "../../agent/engine/progress.ts";
import { readResult, resultOf, writeResult } from "../../agent/engine/result.ts";
import { tempDirectory } from "../support/directory.ts";

const modeOf = (path) => statSync(path).mode & 0o777;
const jsonOf = (path) => JSON.parse(readFileSync(path, "utf8"));

describe("the ledger", () => {
  test("gives a timeout of forever back from a generation as it was", async () => {
    const ledger = await openLedger(tempDirectory());
    const resources = [{ kind: "wait", id: "a", needs: [], timeoutMs: Infinity, other: null }];
    await ledger.recordSuccess(resources, {});
    expect((await ledger.readGeneration(1)).resources).toEqual(resources);
  });

  test("has every change on the disk once its save resolves, with a version and for root alone", async () => {
    const directory = tempDirectory();
    const ledger = await openLedger(directory);
    const saves = ["a", "b", "c"].map(async (id, index) => {
      await Bun.sleep(index);
      ledger.entries.set(id, { kind: "file", revision: 1, needs: [] });
      await ledger.save();
      expect(jsonOf(`${directory}/ledger.json`)).toMatchObject({ version: 1, entries: { [id]: { revision: 1 } } });
    });
    await Promise.all(saves);
    expect((await openLedger(directory)).entries).toEqual(ledger.entries);
    expect(modeOf(`${directory}/ledger.json`)).toBe(0o600);
  });

  test.each([
    ['{"version": 2}', "state-too-new"],
    ['{"version": 1, "entr', "state-damaged"],
    ["null", "state-damaged"],
  ])("refuses %s", async (text, id) => {
    await expect(openLedger(tempDirectory({ "ledger.json": text }))).rejects.toMatchObject({ id, exit: 3 });
  });

  test("keeps the last three generations that differ, and the pins of the last", async () => {
    const directory = tempDirectory();
    for (const name of ["a", "a", "b", "c", "d", "d"]) {
      await (await openLedger(directory)).recordSuccess([{ id: name }], { name });
    }
    const { generations, pins } = await openLedger(directory);
    expect([generations.map(({ number }) => number), pins]).toEqual([[2, 3, 4], { name: "d" }]);
    expect(readdirSync(`${directory}/generations`).sort()).toEqual(["2.json", "3.json", "4.json"]);
    expect(jsonOf(`${directory}/generations/2.json`)).toEqual({
      version: 1,
      pins: { name: "b" },
      resources: [{ id: "b" }],
    });
    expect(modeOf(`${directory}/generations/2.json`)).toBe(0o600);
  });
});

describe("the lock", () => {
  test("has one holder at a time, and only its owner may open it", async () => {
    const path = `${tempDirectory()}/run/lock`;
    const held = (await Promise.all([tryLock(path), tryLock(path)])).filter(Boolean);
    expect([held.length, modeOf(path)]).toEqual([1, 0o600]);
    held[0][Symbol.dispose]();
    using again = await tryLock(path);
    expect(again).toBeDefined();
  });

  test("is free once its holder is killed, though a program that it started lives on", async () => {
    const path = `${tempDirectory()}/lock`;
    const script = `await (await import("${import.meta.dir}/../../agent/engine/lock.ts")).tryLock("${path}");
      const child = Bun.spawn(["sleep", "600"]); console.log(child.pid); await child.exited;`;
    await using holder = Bun.spawn([process.execPath, "-e", script]);
    const child = Number.parseInt(Buffer.from((await holder.stdout.getReader().read()).value).toString(), 10);
    using _child = { [Symbol.dispose]: () => process.kill(child) };
    expect(await tryLock(path)).toBeUndefined();
    holder.kill("SIGKILL");
    await holder.exited;
    using lock = await tryLock(path);
    expect(lock).toBeDefined();
  });
});

describe("the result file", () => {
  test("tells the step that failed from one that was stopped, without secrets, to any reader", async () => {
    const progress = new Progress((text) => text.replace("hunter22", "***"));
    const fail = (id, signal) =>
      progress.during(id, signal, async () => {
        progress.waiting(id, "for hunter22");
        progress.warn("hunter22 is odd");
        throw new Error(id);
      });
    await Promise.allSettled([fail("a", new AbortController().signal), fail("b", AbortSignal.abort())]);
    const path = `${tempDirectory()}/result.json`;
    await writeResult(path, resultOf(progress, { outcome: "failed", exit: 5 }));

    expect(modeOf(path)).toBe(0o644);
    expect(await readResult(path)).toMatchObject({
      version: 1,
      outcome: "failed",
      exit: 5,
      warnings: ["*** is odd"],
      steps: [
        { id: "a", state: "failed", waiting: "for ***", seconds: expect.any(Number) },
        { id: "b", state: "stopped" },
      ],
    });
  });

  test("says running only while that process lives", async () => {
    const path = `${tempDirectory()}/result.json`;
    const result = resultOf(new Progress(String), { outcome: "running" });
    await writeResult(path, result);
    expect((await readResult(path)).outcome).toBe("running");
    await writeResult(path, { ...result, pid: Bun.spawnSync(["true"]).pid });
    expect((await readResult(path)).outcome).toBe("interrupted");
  });
});
