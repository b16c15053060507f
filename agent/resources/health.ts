import { connectCri } from "../clients/cri.ts";
import { createHttp, describeNetworkError, type HttpSettings } from "../clients/http.ts";
import { unitFailure, unitState } from "../clients/systemd.ts";
import { Exit, errorMessage } from "../lib/errors.ts";
import { Retryable, until, type Waiter } from "../lib/retry.ts";
import { readAdminAccess } from "./pki/access.ts";
import { type Kind, place, type Resource } from "./resource.ts";
import type { UnitResource } from "./unit.ts";

/** `as` is for HTTPS: with the admin's credential, or with none and no check of the server. */
export type Probe = { url: string; as?: "admin" | "stranger" } | { criSocket: string };

export interface HealthResource extends Resource {
  kind: "health";
  /** Missing for a program whose unit is not known. */
  unit?: string;
  probe: Probe;
  /** What silence most likely means, where that says more than the probe does. */
  meaning?: string;
  timeoutMs: number;
}

export function healthy(
  service: UnitResource,
  probe: Probe,
  timeoutMs: number,
  needs: Resource[] = [],
): HealthResource {
  const id = `${service.name.replace(".service", "")} answers`;
  return { ...place("health", id, { needs: [service, ...needs] }), unit: service.name, probe, timeoutMs };
}

export const healthKind: Kind<HealthResource> = {
  async waitUntilReady({ unit, probe, meaning, timeoutMs }, context) {
    const { signal } = context;
    await whileAlive(unit, context, timeoutMs, async () => {
      const trouble = await runProbe(probe, signal);
      if (trouble === undefined) return;
      throw new Retryable(Exit.service, {
        id: "service-silent",
        summary: `${unit ?? "the runtime"} does not answer: ${meaning ?? trouble}`,
        evidence: meaning ? [trouble] : [],
        remedy: unit
          ? `See \`journalctl -u ${unit}\`; if it hangs, \`systemctl restart ${unit}\`.`
          : "Start it, or check runtime.socket.",
      });
    });
  },
};

/** Less than the units' RestartSec, so that the first exit is seen. */
const LOOK_EVERY_MS = 1500;
/** The kubelet looks at the runtime and its Node ten times a second, and looking more often only takes CPU from it. */
const KUBELET_PACE_MS = 100;

/** Waits as `until` does, but stops with the unit's last log lines as soon as it is plain that it keeps dying. */
export function whileAlive<T>(
  unit: string | undefined,
  waiter: Waiter,
  timeoutMs: number,
  attempt: (waitedMs: number) => Promise<T>,
): Promise<T> {
  let lookedAtMs = 0;
  let restartsAtFirst: number | undefined;
  const look = async (waitedMs: number): Promise<T> => {
    if (unit && waitedMs - lookedAtMs >= LOOK_EVERY_MS) {
      lookedAtMs = waitedMs;
      const { activeState, subState, restarts } = await unitState(unit, waiter.signal);
      restartsAtFirst ??= restarts;
      // One exit may be a race at start-up. A second is a fault.
      const deaths = restarts - restartsAtFirst + (subState === "auto-restart" ? 1 : 0);
      if (deaths >= 2) throw await unitFailure(unit, `${unit} keeps exiting`, waiter.signal);
      if (activeState === "failed" || activeState === "inactive")
        throw await unitFailure(unit, `${unit} has stopped`, waiter.signal);
    }
    return attempt(waitedMs);
  };
  return until(waiter, timeoutMs, look, unit === "kubelet.service" ? KUBELET_PACE_MS : undefined);
}

export async function runProbe(probe: Probe, signal: AbortSignal): Promise<string | undefined> {
  if ("criSocket" in probe) return probeCri(probe.criSocket, signal);
  return probeUrl(probe.url, signal, probe.as === "admin" ? await readAdminAccess() : { insecure: true });
}

async function probeUrl(url: string, signal: AbortSignal, tls?: HttpSettings["tls"]): Promise<string | undefined> {
  const http = createHttp({ stallMs: 3000, tls });
  try {
    const { status, body } = await http.request(url, { signal });
    const text = await body.text();
    return status === 200 ? undefined : `${url} gives ${status} ${/^\[-\].*$/m.exec(text)?.[0] ?? ""}`.trim();
  } catch (error) {
    return `${url}: ${describeNetworkError(error).text}`;
  } finally {
    await http.close();
  }
}

async function probeCri(socket: string, signal: AbortSignal): Promise<string | undefined> {
  try {
    const runtime = (await connectCri(socket, signal).conditions()).find(({ type }) => type === "RuntimeReady");
    return runtime?.met ? undefined : `its CRI is not ready: ${runtime?.message}`;
  } catch (error) {
    return `its CRI at ${socket}: ${errorMessage(error)}`;
  }
}
