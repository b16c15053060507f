import { type ConfigSource, isFile, readSources } from "../config/sources.ts";
import { fingerprint } from "../data.ts";
import type { Progress } from "../engine/progress.ts";

const LOOK_EVERY_MS = 1000;
const CONFIG_CHANGED = Symbol("the config changed");

/** Runs `attempt`, and starts it over if the config changes while it waits: a stuck run must not block its own fix. */
export async function withFreshConfig<T>(
  locations: string[],
  progress: Progress,
  signal: AbortSignal,
  attempt: (sources: ConfigSource[], signal: AbortSignal) => Promise<T>,
): Promise<T> {
  let sources = await readSources(locations, signal);
  // Standard input cannot be read twice, and a URL is not worth polling.
  const readAgain = async (): Promise<ConfigSource[]> => {
    if (locations.length === 0) return readSources([], signal);
    const each = locations.map((location, index) =>
      isFile(location) ? readSources([location], signal) : sources.slice(index, index + 1),
    );
    return (await Promise.all(each)).flat();
  };

  for (;;) {
    const outdated = new AbortController();
    let lastSeen = fingerprint(sources);
    const timer = setInterval(async () => {
      if (![...progress.steps.values()].some(({ state, waiting }) => state === "running" && waiting)) return;
      const fresh = await readAgain().catch(() => sources);
      // A file that is being saved may be empty for a moment, so a change counts once it has been seen twice.
      const settled = fingerprint(fresh) === lastSeen;
      lastSeen = fingerprint(fresh);
      if (!settled || lastSeen === fingerprint(sources)) return;
      sources = fresh;
      outdated.abort(CONFIG_CHANGED);
    }, LOOK_EVERY_MS);

    try {
      return await attempt(sources, AbortSignal.any([signal, outdated.signal]));
    } catch (error) {
      if (!outdated.signal.aborted || signal.aborted) throw error;
      progress.startOver("the config has changed; starting over");
    } finally {
      clearInterval(timer);
    }
  }
}
