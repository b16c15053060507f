import { run } from "../clients/process.ts";
import { reloadSystemd, systemctl, unitState } from "../clients/systemd.ts";
import { type Kind, type Placement, place, type Resource } from "./resource.ts";

/** A unit that is enabled and active. Its files are resources of their own, which it restarts on. */
export interface UnitResource extends Resource {
  kind: "unit";
  name: string;
  /** For a unit with no process to watch: commands that succeed while its work is still in place. */
  inPlaceIf?: string[][];
}

export const RELOAD_ID = "systemd daemon-reload";

export function unit(name: string, options: Placement & Pick<UnitResource, "inPlaceIf">): UnitResource {
  const placed = place("unit", name, options);
  return { ...placed, needs: [...placed.needs, RELOAD_ID], name, inPlaceIf: options.inPlaceIf };
}

/** The one reload that all units wait for. */
export function daemonReload(unitFiles: Resource[]): Resource {
  return place("daemon-reload", RELOAD_ID, { restartOn: unitFiles });
}

export const unitKind: Kind<UnitResource, { name: string }> = {
  async observe({ name, inPlaceIf = [] }, { changedInputs, signal }) {
    const state = await unitState(name, signal);
    if (state.activeState !== "active") return { action: "start" };
    if (changedInputs.length > 0) return { action: "restart", reason: `for ${changedInputs.join(", ")}` };
    const checks = await Promise.all(inPlaceIf.map(([program = "", ...args]) => run(program, args, { signal })));
    if (checks.some(({ ok }) => !ok)) return { action: "restart", reason: "what it set up is gone" };
    return state.enabled ? undefined : { action: "update", reason: "it would not start at boot" };
  },

  claim: async ({ name }) => ({ name }),

  async apply({ name }, { signal }, { action }) {
    // Even a start is a restart: a unit that is waiting out its back-off, or is just starting, may have old settings.
    const verbs = action === "update" ? ["enable"] : ["enable", "restart"];
    await Promise.all(verbs.map((verb) => systemctl(verb, name, signal)));
  },

  async remove({ name }, { signal }) {
    if ((await unitState(name, signal)).loadState === "not-found") return;
    await systemctl("stop", name, signal);
    await systemctl("disable", name, signal);
  },
};

export const daemonReloadKind: Kind = {
  observe: async (_resource, { changedInputs }) => (changedInputs.length > 0 ? { action: "run" } : undefined),
  apply: (_resource, { signal }) => reloadSystemd(signal),
};
