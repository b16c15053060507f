import { join } from "node:path";
import { readText, statLink } from "../../clients/files.ts";
import { readStored } from "../../clients/stored.ts";
import { checkConfig } from "../../config/check.ts";
import { parseDocument } from "../../config/document.ts";
import { withDropIns } from "../../config/drop-ins.ts";
import { secretsIn } from "../../config/secrets.ts";
import { readSources } from "../../config/sources.ts";
import { EXAMPLE_VARIABLES } from "../../config/variables.ts";
import type { Table } from "../../data.ts";
import type { NodeCheck } from "../../doctor/declare.ts";
import type { AgentRecords } from "../../doctor/exam.ts";
import type { Report } from "../../doctor/examine.ts";
import { examine } from "../../doctor/examine.ts";
import type { Observation } from "../../doctor/fold.ts";
import { redact } from "../../doctor/redact.ts";
import { openLedger } from "../../engine/ledger.ts";
import { readResult } from "../../engine/result.ts";
import type { Cause } from "../../errors.ts";
import { asFailure, errorCode, errorMessage } from "../../errors.ts";
import { hostProbe } from "../../facts/probe.ts";
import { CONFIG_FILE, DROP_IN_DIR, KUBELET_KUBECONFIG, RESULT_FILE, STATE_DIR } from "../../paths.ts";
import { isFile } from "../../resources/file.ts";
import type { Resource } from "../../resources/resource.ts";
import { isUnit } from "../../resources/unit.ts";
import { maskedDiff } from "../output/diff.ts";
import { causeOf } from "../output/print.ts";
import { hideSecrets } from "../output/secrets.ts";
import { currentActivity } from "../output/steps.ts";

/** Doctor knows nothing of the engine, so this reads the agent's records for it. None of them has to be sound. */

export interface Diagnosis {
  report: Report;
  agent: AgentRecords;
  /** The agent made this node, and has a config to make it again from. */
  canRunUp: boolean;
}

const DIFF_LINES = 8;

export async function diagnose(checks: NodeCheck[], signal: AbortSignal, passive = false): Promise<Diagnosis> {
  const [config, ledger, result] = await Promise.all([
    readConfig(signal),
    readLedger(),
    readResult(RESULT_FILE).catch(() => undefined),
  ]);
  const waiting = result?.steps.some((step) => step.state === "running" && step.waiting)
    ? currentActivity(result.steps)
    : undefined;
  const agent = {
    ...ledger,
    configFault: config.fault,
    lastRun: result && { outcome: result.outcome, exit: result.exit, cause: result.cause, waiting },
  };
  const report = await examine(checks, { probe: hostProbe(), signal, agent, passive });
  // These quote logs and configs.
  const masked: Report = JSON.parse(
    JSON.stringify(report, (key, value: unknown) => {
      if (key === "evidence" && Array.isArray(value)) return value.map(redact);
      return (key === "summary" || key === "why") && typeof value === "string" ? redact(value) : value;
    }),
  );
  return { report: masked, agent, canRunUp: agent.hasWorked && config.data !== undefined && !config.fault };
}

export async function readConfig(signal: AbortSignal): Promise<{ data?: Table; fault?: Cause }> {
  let data: Table | undefined;
  try {
    if ((await withDropIns(CONFIG_FILE, DROP_IN_DIR)).length === 0) return {};
    const document = parseDocument(await readSources([], signal));
    data = document.data;
    hideSecrets(secretsIn(data));
    checkConfig(document, EXAMPLE_VARIABLES, { joined: (await statLink(KUBELET_KUBECONFIG)) !== undefined });
    return { data };
  } catch (error) {
    // Drop-ins alone may be only a part of what a run is given.
    if (process.geteuid?.() !== 0 || !(await statLink(CONFIG_FILE))) return {};
    return { data, fault: causeOf(asFailure(error)) };
  }
}

async function readLedger(): Promise<Pick<AgentRecords, "units" | "hasWorked" | "drift" | "effects" | "recordsFault">> {
  try {
    const { entries, generations } = await openLedger(STATE_DIR);
    const last = generations.at(-1);
    const units = [...entries].filter(([, { kind }]) => kind === "unit").map(([id]) => id);
    const stored =
      last && (await readStored<{ resources: Resource[] }>(join(STATE_DIR, "generations", `${last.number}.json`), 1));
    const resources = stored?.resources ?? [];
    const effects = resources
      .filter(isUnit)
      .flatMap(({ id, inPlaceIf }) => (inPlaceIf ? [{ unit: id, tests: inPlaceIf }] : []));
    return { units, hasWorked: last !== undefined, drift: await driftFrom(resources), effects };
  } catch (error) {
    return {
      units: [],
      hasWorked: false,
      drift: [],
      effects: [],
      recordsFault: errorCode(error) === "EACCES" ? undefined : errorMessage(error),
    };
  }
}

async function driftFrom(resources: Resource[]): Promise<AgentRecords["drift"]> {
  const changes = resources.filter(isFile).map(async ({ id, path, content, mode, unmanaged, showDiff }) => {
    const now = await readText(path).catch(() => undefined);
    if (unmanaged || typeof content !== "string" || now === content) return [];
    const diff = maskedDiff({ before: content, after: now ?? "", secret: !showDiff && !(mode & 0o004) });
    const change =
      now === undefined
        ? ["it is gone"]
        : (diff.match(/^[-+].*/gm) ?? []).slice(0, DIFF_LINES).map((line) => line.slice(0, 200));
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

export function isFixable({ repair, upMends }: Observation, { canRunUp }: Diagnosis): boolean {
  return repair !== undefined || (upMends && canRunUp);
}
