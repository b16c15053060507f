import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { readStored } from "../clients/stored.ts";
import { type AgentRecords, NO_RECORDS } from "../doctor/context.ts";
import type { Check } from "../doctor/declare.ts";
import type { Observation } from "../doctor/fold.ts";
import type { Report } from "../doctor/run-checks.ts";
import { runChecks } from "../doctor/run-checks.ts";
import { openLedger } from "../engine/ledger.ts";
import { currentActivity } from "../engine/progress.ts";
import { readResult } from "../engine/result.ts";
import { hostProbe } from "../facts/probe.ts";
import { errorCode, errorMessage } from "../lib/errors.ts";
import { maskedDiff } from "../lib/masked-diff.ts";
import { RESULT_FILE, STATE_DIR } from "../lib/paths.ts";
import { redact } from "../lib/redact.ts";
import { isFile } from "../resources/file.ts";
import { claimsOf } from "../resources/originals.ts";
import type { Resource } from "../resources/resource.ts";
import { isUnit } from "../resources/unit.ts";
import type { OwnConfig } from "./diagnose/config.ts";

/** Doctor knows nothing of the engine, so this reads the agent's records for it. None of them has to be sound. */

export interface Diagnosis {
  report: Report;
  agent: AgentRecords;
  config: OwnConfig;
}

const DIFF_LINES = 8;

export async function diagnose(
  checks: Check[],
  signal: AbortSignal,
  passive = false,
  config: OwnConfig = {},
  deadlineMs?: number,
): Promise<Diagnosis> {
  const [ledger, result] = await Promise.all([readLedger(), readResult(RESULT_FILE).catch(() => undefined)]);
  const waiting = result?.steps.some((step) => step.state === "running" && step.waiting)
    ? currentActivity(result.steps)
    : undefined;
  const agent = {
    ...ledger,
    configFault: config.fault,
    configUnread: config.unread,
    lastRun: result && { outcome: result.outcome, exit: result.exit, cause: result.cause, waiting },
  };
  const report = await runChecks(checks, { probe: hostProbe(), signal, agent, passive }, deadlineMs);
  // These quote logs and configs.
  const masked: Report = JSON.parse(
    JSON.stringify(report, (key, value: unknown) => {
      if (key === "evidence" && Array.isArray(value)) return value.map(redact);
      return (key === "summary" || key === "why") && typeof value === "string" ? redact(value) : value;
    }),
  );
  return { report: masked, agent, config };
}

async function readLedger(): Promise<Omit<AgentRecords, "configFault" | "lastRun">> {
  try {
    const { entries, generations } = await openLedger(STATE_DIR);
    const last = generations.at(-1);
    const stored =
      last && (await readStored<{ resources: Resource[] }>(join(STATE_DIR, "generations", `${last.number}.json`), 1));
    const resources = stored?.resources ?? [];
    const unstarted = resources.filter((resource) => isUnit(resource) && resource.passive).map(({ id }) => id);
    const units = [...entries].filter(([id, { kind }]) => kind === "unit" && !unstarted.includes(id)).map(([id]) => id);
    const effects = resources
      .filter(isUnit)
      .flatMap(({ id, inPlaceIf }) => (inPlaceIf ? [{ unit: id, tests: inPlaceIf }] : []));
    const mounts = [...entries.values()].flatMap(({ kind, state }) =>
      kind === "mount" && state ? [(state as { path: string }).path] : [],
    );
    const files = [...entries.values()].flatMap((entry) =>
      ["file", "static-pod"].includes(entry.kind) ? Object.keys(claimsOf(entry)) : [],
    );
    return {
      units,
      mounts,
      hasBegun: [...entries.values()].some(({ baked }) => !baked),
      hasWorked: last !== undefined,
      files,
      drift: await driftFrom(resources),
      effects,
    };
  } catch (error) {
    return {
      ...NO_RECORDS,
      recordsFault: errorCode(error) === "EACCES" ? undefined : errorMessage(error),
    };
  }
}

export async function driftFrom(resources: Resource[]): Promise<AgentRecords["drift"]> {
  const changes = resources.filter(isFile).map(async ({ id, path, content, binary, mode, unmanaged, showDiff }) => {
    const now = await readFile(path, binary ? "base64" : "utf8").catch(() => undefined);
    if (unmanaged || typeof content !== "string" || now === content) return [];
    const diff =
      binary || showDiff === false
        ? undefined
        : maskedDiff({ before: content, after: now ?? "", secret: !showDiff && !(mode & 0o004) });
    const change =
      now === undefined
        ? ["it is gone"]
        : (diff === undefined ? ["its bytes differ"] : (diff.match(/^[-+].*/gm) ?? []))
            .slice(0, DIFF_LINES)
            .map((line) => line.slice(0, 200));
    const readers = resources
      .filter(({ kind, restartOn }) => kind === "unit" && restartOn?.includes(id))
      .map((unit) => unit.id);
    return [{ path, change, readers }];
  });
  return (await Promise.all(changes)).flat();
}

export function hasError({ causes }: Report): boolean {
  return causes.some(({ severity }) => severity === "error");
}

export function isFixable({ repair, upFixes }: Observation, { config }: Diagnosis): boolean {
  return repair !== undefined || (upFixes && config.canRunUp === true);
}
