import { mapValues } from "../lib/data.ts";
import { Exit, Failure } from "../lib/errors.ts";
import { statLink } from "./files.ts";
import { mustRun } from "./must.ts";
import { type RunOptions, run } from "./process.ts";

export interface UnitState {
  loadState: string;
  activeState: string;
  subState: string;
  restarts: number;
  /** New at each start. */
  invocation: string;
  /** The unit is meant to be inactive: a finished oneshot, or one whose condition is not met. */
  rests: boolean;
  /** systemd holds its files as they are on the disk, and knows that it is enabled. */
  loadedAsEnabled: boolean;
  wantedBy: string[];
}

/** A property that `systemctl show` prints more than once has a line for each. */
export type UnitProperties = Record<string, string | undefined>;

export async function showUnits(
  units: string[],
  properties: string,
  options: RunOptions,
): Promise<{ units: UnitProperties[]; fault?: string }> {
  const { ok, stdout, stderr } = await run("systemctl", ["show", `--property=${properties}`, "--", ...units], options);
  const parse = (block: string): UnitProperties =>
    mapValues(
      Object.groupBy(block.matchAll(/^(\w+)=(.*)$/gm), ([, key = ""]) => key),
      (lines) => lines?.map(([, , value]) => value).join("\n"),
    );
  return { units: stdout.split("\n\n").map(parse), fault: ok ? undefined : stderr };
}

const STATE_PROPERTIES = [
  ...["LoadState", "ActiveState", "SubState", "NRestarts", "InvocationID", "Type", "RemainAfterExit"],
  ...["ConditionResult", "ConditionTimestampMonotonic", "UnitFileState", "NeedDaemonReload", "WantedBy"],
].join();

export async function unitState(unit: string, signal: AbortSignal): Promise<UnitState> {
  return (await unitStates([unit], signal))[0] as UnitState;
}

/** One call for all of them. The answers also serve `recentStates`. */
export async function unitStates(names: string[], signal: AbortSignal): Promise<UnitState[]> {
  const [askedAtMs, jobsBefore] = [performance.now(), jobs];
  const { units } = await showUnits(names, STATE_PROPERTIES, { signal });
  // systemctl leaves out a name that it refuses, and the rest would then be taken for other units.
  if (names.length > 1 && units.length !== names.length)
    return Promise.all(names.map((name) => unitState(name, signal)));
  return names.map((name, index) => {
    const state = stateOf(units[index] ?? {});
    if (jobs === jobsBefore) recent.set(name, { state, askedAtMs });
    return state;
  });
}

const RECENT_MS = 2000;
const recent = new Map<string, { state: UnitState; askedAtMs: number }>();
/** Counts the jobs that this process has begun and ended. */
let jobs = 0;

/** As `unitStates`, but it takes an answer from the last two seconds unless one of our own jobs may have outdated it. */
export async function recentStates(names: string[], signal: AbortSignal): Promise<UnitState[]> {
  const known = names.flatMap((name) => recentState(name) ?? []);
  return known.length === names.length ? known : unitStates(names, signal);
}

function recentState(name: string): UnitState | undefined {
  const seen = recent.get(name);
  return seen && performance.now() - seen.askedAtMs < RECENT_MS ? seen.state : undefined;
}

/** A job may start or stop other units too. */
function outdate(): void {
  jobs++;
  recent.clear();
}

/** systemd keeps this link for journald while a service has processes or is active. Timers and targets have none. */
export async function hasInvocation(unit: string): Promise<boolean> {
  return (await statLink(`/run/systemd/units/invocation:${unit}`)) !== undefined;
}

function stateOf(properties: UnitProperties): UnitState {
  const field = (name: string): string => properties[name] ?? "";
  return {
    loadState: field("LoadState"),
    activeState: field("ActiveState"),
    subState: field("SubState"),
    restarts: Number(field("NRestarts")),
    invocation: field("InvocationID"),
    rests:
      (field("Type") === "oneshot" && field("RemainAfterExit") === "no") ||
      (field("ConditionResult") === "no" && Number(field("ConditionTimestampMonotonic")) > 0),
    loadedAsEnabled: field("UnitFileState") === "enabled" && field("NeedDaemonReload") === "no",
    wantedBy: field("WantedBy").split(" ").filter(Boolean),
  };
}

/** Longer than systemd's own limits for a stop and a start together, so that it reports a hang before we do. */
const JOB_TIMEOUT_MS = 200_000;

export async function systemctl(
  verb: string,
  unit: string,
  signal: AbortSignal,
  { mayHitLimit = true } = {},
): Promise<void> {
  const noReload = verb === "disable" ? ["--no-reload"] : [];
  // Docker's unit, for one, allows three starts a minute, and systemd counts those that were asked for too.
  if (verb.endsWith("start") && mayHitLimit) await run("systemctl", ["reset-failed", "--", unit], { signal });
  outdate();
  const outcome = await run("systemctl", [verb, ...noReload, "--", unit], {
    signal,
    timeoutMs: JOB_TIMEOUT_MS,
  }).finally(() => outdate());
  if (outcome.ok) return;
  throw await unitFailure(unit, `could not ${verb} ${unit}`, signal, outcome.stderr.split("\n")[0]);
}

export async function notEnabled(units: string[], signal: AbortSignal): Promise<string[]> {
  const states = (await run("systemctl", ["is-enabled", "--", ...units], { signal })).stdout.split("\n");
  return units.filter(
    (_unit, index) => !["enabled", "static", "alias", "indirect", "generated"].includes(states[index] ?? ""),
  );
}

/** `unseen` has systemctl make the links itself. Else systemd calls every unit outdated until its next reload. */
export async function enableUnits(units: string[], signal: AbortSignal, { unseen = false } = {}): Promise<void> {
  const remedy = "See `systemctl status` of that unit.";
  const cause = { id: "unit-not-enabled", summary: "systemd could not enable a unit", remedy };
  await mustRun(["systemctl", "enable", unseen ? "--root=/" : "--no-reload", "--", ...units], cause, { signal });
}

export async function reloadSystemd(signal: AbortSignal): Promise<void> {
  const remedy = "See `journalctl -b _PID=1`. A full /run is the usual cause.";
  const cause = { id: "systemd-reload-failed", summary: "systemd could not reload its units", remedy };
  await mustRun(["systemctl", "daemon-reload"], cause, { signal }).finally(() => outdate());
}

export async function unitFailure(
  unit: string,
  summary: string,
  signal: AbortSignal,
  fallback?: string,
): Promise<Failure> {
  // A program that refuses a flag may follow that with hundreds of lines of usage, at each start.
  const log = await journal(unit, 2000, signal);
  const latest = lastLogLines(lastRun(log));
  // The journal may put what a program said after systemd's notice of its end.
  const evidence = latest.length > 0 ? latest : lastLogLines(log);
  return new Failure(Exit.service, {
    id: "service-failed",
    summary,
    evidence: evidence.length > 0 ? evidence : [...(fallback ? [fallback] : []), ...(await lastExit(unit, signal))],
    remedy: `Its whole log is in \`journalctl -u ${unit}\`.`,
  });
}

/** The journal may lag, and cannot tell the unit of a process that ended at once. systemd still knows how it ended. */
async function lastExit(unit: string, signal: AbortSignal): Promise<string[]> {
  const [{ ExecStart = "", ExecMainStatus = "0" } = {}] = (
    await showUnits([unit], "ExecStart,ExecMainStatus", { signal })
  ).units;
  const program = /path=(\S+)/.exec(ExecStart)?.[1];
  return program && ExecMainStatus !== "0" ? [`${program} ended with status ${ExecMainStatus}`] : [];
}

export async function journal(unit: string, lines: number, signal: AbortSignal): Promise<string[]> {
  const args = [`--unit=${unit}`, `--lines=${lines}`, "--boot", "--output=cat", "--no-pager", "--quiet"];
  const { stdout } = await run("journalctl", args, { signal, timeoutMs: 5000 });
  return stdout.split("\n").filter(Boolean);
}

/** The part of a unit's log that belongs to the last run which ended, so that an old fault is not blamed again. */
export function lastRun(log: string[]): string[] {
  const isEnd = (line: string): boolean =>
    /^\S+\.service: (Failed with result|Deactivated successfully|Succeeded)/.test(line);
  const runs: string[][] = [[]];
  for (const line of log) {
    runs.at(-1)?.push(line);
    if (isEnd(line)) runs.push([]);
  }
  const ended = runs
    .slice(0, -1)
    .filter((lines) => !lines.some((line) => line.includes("Start request repeated too quickly")));
  return ended.at(-1) ?? log;
}

const FATAL =
  /command failed|^F\d{4} |level=fatal|"level":"(fatal|panic)"|^panic:|^Error:|^flag provided but not defined|^invalid .*value .* for (flag )?-|^containerd: |Failed (at step|to (execute|locate))/;
const ERROR = /^E\d{4} |level=error|"level":"error"|error|failed/i;
const FROM_SYSTEMD = /^(Start(ed|ing)|Stopp(ed|ing)|Failed to start) |^\S+\.service: /;

export function lastLogLines(log: string[]): string[] {
  const own = log.filter((line) => !FROM_SYSTEMD.test(line));
  const fatal = log.findLast((line) => FATAL.test(line));
  const errors = own.filter((line) => ERROR.test(line));
  const lines = fatal ? [fatal] : (errors.length > 0 ? errors : own).slice(-3);
  return lines.map((line) => line.slice(0, 600));
}

export async function reportStatus(status: string): Promise<void> {
  const socket = process.env.NOTIFY_SOCKET;
  if (socket)
    await run("systemd-notify", [`--status=${status.replaceAll("\n", " ")}`], {
      env: { NOTIFY_SOCKET: socket },
      timeoutMs: 2000,
    });
}
