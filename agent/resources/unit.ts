import { statLink } from "../clients/files.ts";
import { run } from "../clients/process.ts";
import type { UnitState } from "../clients/systemd.ts";
import {
  enableUnits,
  hasInvocation,
  notEnabled,
  recentStates,
  reloadSystemd,
  systemctl,
  unitFailure,
  unitState,
  unitStates,
} from "../clients/systemd.ts";
import { UNIT_DIR } from "../lib/paths.ts";
import { sleep } from "../lib/time.ts";
import { type Context, type Kind, type Placement, place, type Resource } from "./resource.ts";

/** A unit that is active. Its files are resources of their own, which it restarts on. */
export interface UnitResource extends Resource {
  kind: "unit";
  name: string;
  /** For a unit with no process to watch: commands that succeed while its work is still in place. */
  inPlaceIf?: string[][];
  /** Its file is the host's, so it is enabled only once it is needed, and is left running when it leaves the config. */
  foreign?: boolean;
  /** It is restarted for its inputs if it runs, but neither started nor enabled. */
  passive?: boolean;
  /** It is kept from starting at boot, and stopped when it is taken off that list. */
  off?: boolean;
  /** Its file is the user's, and may stand in for one that the host has. */
  mayReplace?: boolean;
  /** For a target: the units that are enabled for it. systemd reads those links only when it loads the target. */
  wants?: string[];
}

interface UnitRecord {
  name: string;
  foreign?: boolean;
  /** What the host did with its own unit of this name, before the user's file took its place. */
  onHost?: "enabled" | "running";
}

/** systemd has read the unit files, and will start these units at boot. Enabling may need a reload too, hence both in one. */
export interface ReloadResource extends Resource {
  kind: "daemon-reload";
  enabled: string[];
}

export const RELOAD_ID = "systemd daemon-reload";
const FIRST_BREATH_MS = 250;

export function unit(
  name: string,
  options: Placement & Pick<UnitResource, "inPlaceIf" | "foreign" | "passive" | "off" | "wants">,
): UnitResource {
  const placed = place("unit", name, options);
  return {
    ...placed,
    needs: [...placed.needs, RELOAD_ID],
    name,
    inPlaceIf: options.inPlaceIf,
    foreign: options.foreign,
    passive: options.passive,
    off: options.off,
    wants: options.wants,
  };
}

export function isUnit(resource: Resource): resource is UnitResource {
  return resource.kind === "unit";
}

/** The names of the units that are enabled before any of them starts. */
export function enabledAmong(units: UnitResource[]): string[] {
  return units.filter(({ foreign, passive }) => !foreign && !passive).map(({ name }) => name);
}

export function daemonReload(unitFiles: Resource[], units: UnitResource[]): ReloadResource {
  return {
    ...place("daemon-reload", RELOAD_ID, { title: "systemd has the units", restartOn: unitFiles }),
    enabled: enabledAmong(units),
  };
}

export const unitKind: Kind<UnitResource, UnitRecord> = {
  // Read before the run changes anything, as the reload enables the unit.
  async note({ name, mayReplace }, { state, signal }) {
    if (!mayReplace || (state && !state.foreign)) return undefined;
    if (await startsAtBoot(name, signal)) return { name, onHost: "enabled" };
    const { loadState, activeState } = await unitState(name, signal);
    return { name, onHost: loadState === "loaded" && activeState === "active" ? "running" : undefined };
  },

  async observe({ name, inPlaceIf = [], foreign, passive, off, mayReplace }, { changedInputs, state, signal }) {
    // To answer, systemd would load the unit, drop it, and load it again for the start.
    if (!state && !foreign && !passive && !mayReplace && !(await hasInvocation(name))) return { action: "start" };
    if (off && (await startsAtBoot(name, signal)))
      return { action: "remove", reason: "from the units that start at boot" };
    const [{ activeState, rests }] = (await recentStates([name], signal)) as [UnitState];
    const hasRun = activeState === "inactive" && rests && state && changedInputs.length === 0;
    if (activeState !== "active") return passive || hasRun ? undefined : { action: "start" };
    if (changedInputs.length > 0) return { action: "restart", reason: `for ${changedInputs.join(", ")}` };
    if (foreign && !passive && (await notEnabled([name], signal)).length > 0)
      return { action: "update", reason: "to start at boot" };
    const checks = await Promise.all(inPlaceIf.map(([program = "", ...args]) => run(program, args, { signal })));
    return checks.every(({ ok }) => ok) ? undefined : { action: "restart", reason: "what it set up is gone" };
  },

  claim: async ({ name, foreign }, { state }) => ({ name, foreign, onHost: foreign ? undefined : state?.onHost }),

  async apply({ name, foreign, passive, mayReplace, wants }, context, { action }) {
    const { signal } = context;
    // Our own services have no limit on starts.
    const mayHitLimit = action !== "start" || foreign === true || mayReplace === true;
    if (action === "remove") return stopAndDisable(name, signal);
    if (foreign && !passive) await enableUnits([name], signal);
    if (wants && !(await knowsOf(wants, signal))) await reloadSystemd(signal);
    // A start is done as a restart, as a unit in back-off may have old settings. A target is only started, as its
    // restart would restart all of its units.
    if (action !== "update")
      await systemctl(name.endsWith(".target") ? "start" : "restart", name, signal, { mayHitLimit });
    if (mayReplace && name.endsWith(".service")) await requireSurvival(name, context);
  },

  async remove({ name, foreign, onHost }, { signal }) {
    if (onHost) return resumeOnHost(name, onHost, signal);
    if (foreign || (await unitState(name, signal)).loadState === "not-found") return;
    await stopAndDisable(name, signal);
  },

  removeLate: ({ onHost }) => onHost !== undefined,
};

/** systemd calls a simple service started before its program has run, and the user's has no health check. */
async function requireSurvival(name: string, { changedInputs, signal, warn }: Context<UnitRecord>): Promise<void> {
  await sleep(FIRST_BREATH_MS, signal);
  const { activeState, subState, restarts } = await unitState(name, signal);
  // An unchanged unit that fails must not roll back other changes.
  if (activeState === "failed" && changedInputs.length > 0)
    throw await unitFailure(name, `${name} failed as it started`, signal);
  if (activeState === "failed" || subState === "auto-restart" || restarts > 0)
    warn(`${name} exited as it started; see \`journalctl -u ${name}\``);
}

/** It may be sshd or the network, so it is never stopped while the host has a file for it. */
async function resumeOnHost(name: string, onHost: UnitRecord["onHost"], signal: AbortSignal): Promise<void> {
  await reloadSystemd(signal);
  const { loadState, activeState, rests } = await unitState(name, signal);
  if (loadState !== "loaded") return activeState === "active" ? systemctl("stop", name, signal) : undefined;
  if (onHost === "running") await systemctl("disable", name, signal);
  else if (!(await startsAtBoot(name, signal))) await enableUnits([name], signal);
  if (!rests) await systemctl(/\.(service|socket|timer|path)$/.test(name) ? "restart" : "start", name, signal);
}

async function stopAndDisable(name: string, signal: AbortSignal): Promise<void> {
  await systemctl("stop", name, signal);
  await systemctl("disable", name, signal);
  // Otherwise a failed unit would keep the machine "degraded" after its file is gone.
  await run("systemctl", ["reset-failed", "--", name], { signal });
}

async function startsAtBoot(name: string, signal: AbortSignal): Promise<boolean> {
  return (await run("systemctl", ["is-enabled", "--", name], { signal })).stdout === "enabled";
}

export const daemonReloadKind: Kind<ReloadResource> = {
  async observe({ enabled }, { changedInputs, signal }) {
    if (changedInputs.length > 0) return { action: "run" };
    if (enabled.length === 0) return undefined;
    // Each unit is observed next, and finds its state among these.
    const [disabled] = await Promise.all([notEnabled(enabled, signal), recentStates(enabled, signal)]);
    return disabled.length > 0 ? { action: "run", reason: `to start ${disabled.join(", ")} at boot` } : undefined;
  },

  async apply({ enabled }, { changedInputs, inputStamps, inputsChangedAtMs, signal }) {
    if (enabled.length === 0) return reloadSystemd(signal);
    // No run has written or removed a unit's file, so these were on the disk at boot, as in a baked image.
    const unwritten = inputsChangedAtMs === 0 && changedInputs.every((id) => Object.hasOwn(inputStamps, id));
    await enableUnits(enabled, signal, { unseen: unwritten });
    const asking = (await Promise.all(enabled.map(mayBeOutdated))).includes(true);
    if (!unwritten || (asking && !(await knowsOf(enabled, signal)))) await reloadSystemd(signal);
  },
};

/** A unit that does not run and has no drop-in starts as its file says. Its links are checked before its target starts. */
async function mayBeOutdated(name: string): Promise<boolean> {
  const dropIns = [UNIT_DIR, "/run/systemd/system"].map((directory) => statLink(`${directory}/${name}.d`));
  return (await Promise.all([hasInvocation(name), ...dropIns])).some(Boolean);
}

/** Whether systemd holds the units as they are on the disk. A target need not show as wanted, as only a boot starts it so. */
async function knowsOf(enabled: string[], signal: AbortSignal): Promise<boolean> {
  const states = await unitStates(enabled, signal);
  return states.every(
    ({ loadedAsEnabled, wantedBy }, index) =>
      loadedAsEnabled && (wantedBy.length > 0 || enabled[index]?.endsWith(".target")),
  );
}
