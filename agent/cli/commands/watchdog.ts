import { uptime } from "node:os";
import { removeFile } from "../../clients/files.ts";
import { readStored, writeStored } from "../../clients/stored.ts";
import { systemctl, unitState } from "../../clients/systemd.ts";
import { Exit } from "../../errors.ts";
import { formatDuration } from "../../format.ts";
import { RUN_DIR } from "../../paths.ts";
import { runProbe } from "../../resources/health.ts";
import { requireRoot } from "../load.ts";
import { printable, printResult } from "../output/print.ts";

interface WatchdogOptions {
  runtime?: string;
  socket: string;
  kubelet: string;
  grace: string;
}

/** Times are seconds since boot, which a step of the clock does not move. */
interface Watch {
  version: number;
  /** The start of the units that these times are about. */
  invocation?: string;
  silentSince?: number;
  restartedAt?: number;
  restarts: number;
}

const FORMAT = 1;
const LONGEST_GRACE = 3600;

/** Neither probe involves the API server, so its being down restarts nothing. */
export async function watchdog({ runtime, socket, kubelet, grace }: WatchdogOptions): Promise<number> {
  requireRoot("watchdog");
  const { signal } = new AbortController();
  const runtimeTrouble = await runProbe({ criSocket: socket }, signal);
  if (runtime) await judge(runtime.split(","), runtimeTrouble, Number(grace), signal);
  // A kubelet stalls behind a hung runtime, through no fault of its own.
  await judge(
    ["kubelet.service"],
    runtimeTrouble ? undefined : await runProbe({ url: kubelet }, signal),
    Number(grace),
    signal,
  );
  return Exit.done;
}

/** `units` answer as one, so any of them may be the one that hangs. */
async function judge(units: string[], trouble: string | undefined, grace: number, signal: AbortSignal): Promise<void> {
  const path = `${RUN_DIR}/watchdog-${units[0]}.json`;
  const last = await readStored<Watch>(path, FORMAT);
  if (!trouble && !last) return;
  const states = await Promise.all(units.map((unit) => unitState(unit, signal)));
  const invocation = states.map((state) => state.invocation).join();
  const now = uptime();
  // Someone who stopped a unit meant it, and systemd itself restarts one that died.
  if (!trouble || states.some(({ activeState }) => activeState !== "active")) {
    const recovered = now - (last?.restartedAt ?? 0) > 10 * grace;
    return last && !recovered
      ? writeStored(path, { ...last, silentSince: undefined } as Watch, 0o644)
      : removeFile(path);
  }

  const watch: Watch = {
    version: FORMAT,
    restarts: 0,
    ...last,
    invocation,
    silentSince: (last?.invocation === invocation && last.silentSince) || now,
  };
  const silent = now - (watch.silentSince ?? now);
  if (silent < Math.min(Math.max(grace, LONGEST_GRACE), grace * 2 ** watch.restarts))
    return writeStored(path, watch, 0o644);
  await writeStored(
    path,
    { ...watch, silentSince: undefined, restartedAt: now, restarts: watch.restarts + 1 } as Watch,
    0o644,
  );
  printResult(
    printable(`Restarting ${units.join(" and ")} after ${formatDuration(silent * 1000)} of silence: ${trouble}`),
  );
  for (const unit of units) await systemctl("restart", unit, signal);
}
