import { fingerprint } from "../data.ts";
import type { Progress } from "../engine/progress.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { gather } from "../facts/user-data/gather.ts";

const LOOK_EVERY_MS = 1000;
const CONFIG_CHANGED = Symbol("the config changed");

/** Runs `attempt`, and starts it over if the config changes while it waits: a stuck run must not block its own fix. */
export async function withFreshConfig<T>(
  locations: string[],
  progress: Progress,
  signal: AbortSignal,
  attempt: (gathered: Gathered, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const waiter = { signal, waiting: (reason: string) => progress.waiting("config", reason) };
  let gathered = await progress.during("config", signal, () => gather(locations, waiter));
  for (;;) {
    const { sources, reread } = gathered;
    const outdated = new AbortController();
    let fresh = sources;
    const timer = setInterval(async () => {
      if (![...progress.steps.values()].some(({ state, waiting }) => state === "running" && waiting)) return;
      const lastSeen = fingerprint(fresh);
      fresh = await reread().catch(() => sources);
      // A file that is being saved may be empty for a moment, so a change counts once it has been seen twice.
      if (fingerprint(fresh) === lastSeen && lastSeen !== fingerprint(sources)) outdated.abort(CONFIG_CHANGED);
    }, LOOK_EVERY_MS);
    try {
      return await attempt(gathered, AbortSignal.any([signal, outdated.signal]));
    } catch (error) {
      if (!outdated.signal.aborted || signal.aborted) throw error;
      progress.startOver("the config has changed; starting over");
      gathered = { ...gathered, sources: fresh };
    } finally {
      clearInterval(timer);
    }
  }
}
