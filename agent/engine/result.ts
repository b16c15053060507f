import { readText } from "../clients/files.ts";
import { readStored, writeStored } from "../clients/stored.ts";
import type { Cause } from "../errors.ts";
import type { Progress, Step } from "./progress.ts";

/** The result file. Users' scripts read it, so fields are added and never changed. */
export interface Result {
  version: number;
  /** Missing for `up`. */
  command?: "reset";
  outcome: "running" | "succeeded" | "failed" | "interrupted";
  exit?: number;
  cause?: Cause;
  pid: number;
  startedAt: string;
  seconds: number;
  node?: { name: string; addresses: string[]; interface: string; version?: string };
  warnings: string[];
  steps: ResultStep[];
}

export interface ResultStep
  extends Pick<Step, "id" | "state" | "action" | "onlyChecks" | "reason" | "waiting" | "bytes"> {
  startSeconds: number;
  seconds: number;
}

export type Ending = Pick<Result, "outcome" | "exit" | "cause" | "node">;

const FORMAT = 1;

export function resultOf(progress: Progress, ending: Ending): Result {
  const seconds = (ms: number): number => Math.round(ms) / 1000;
  return {
    version: FORMAT,
    ...ending,
    pid: process.pid,
    startedAt: progress.startedAt.toISOString(),
    seconds: seconds(progress.elapsedMs()),
    warnings: [...progress.warnings],
    steps: [...progress.steps.values()].map(({ startMs, durationMs, totalBytes: _, ...step }) => ({
      ...step,
      startSeconds: seconds(startMs),
      seconds: seconds(durationMs),
    })),
  };
}

export function writeResult(path: string, result: Result): Promise<void> {
  return writeStored(path, result, 0o644);
}

/** A run that was killed cannot say so itself; its process being gone does. */
export async function readResult(path: string): Promise<Result | undefined> {
  const result = await readStored<Result>(path, FORMAT);
  if (result?.outcome !== "running") return result;
  const status = await readText(`/proc/${result.pid}/status`);
  return status && !/^State:\s+Z/m.test(status) ? result : { ...result, outcome: "interrupted" };
}
