import { type Cri, connectCri } from "../../clients/cri.ts";
import { systemctl, unitState } from "../../clients/systemd.ts";
import { sleep, stopwatch } from "../../clients/time.ts";
import type { Context } from "../resource.ts";

/** The kubelet restarts a static pod for a changed manifest and for nothing else, so a new certificate must show in it. */
export const INPUTS_ANNOTATION = "node-agent/inputs";

/** A static pod whose manifest has been changed or removed. */
export interface OutgoingPod {
  name: string;
  criSocket: string;
  /** The inputs of the pod that has taken its place. */
  successor?: string;
}

const KUBELET = "kubelet.service";
const STOP_TIMEOUT_MS = 45_000;
/** A kubelet that means to stop a pod is not this slow about one in which nothing runs. */
const IDLE_TIMEOUT_MS = 10_000;
/** After a pod has stopped, the kubelet takes this long to be done with it, and shows no sign of when it is. */
const TIDY_UP_MS = 1500;

/**
 * Sees the pod stopped, then calls `next`. A kubelet that has not reached the API server since it started stops no pod,
 * and starts none of the same name, so a corrected API server would never run. Only a restart makes it forget the pod.
 */
export async function retire(pod: OutgoingPod, context: Context, next?: () => Promise<void>): Promise<void> {
  const { signal } = context;
  const cri = connectCri(pod.criSocket, signal);
  if ((await look(cri, pod)).ids.length === 0) return next?.();
  const stuck = await outstaying(cri, pod, signal);
  if (stuck.length === 0) {
    if (next) await sleep(TIDY_UP_MS, signal);
    return next?.();
  }

  const wasRunning = (await unitState(KUBELET, signal)).activeState === "active";
  if (wasRunning) {
    context.log(`the kubelet does not stop the old ${pod.name}, so it is restarted`);
    await systemctl("stop", KUBELET, signal);
  }
  await Promise.allSettled(stuck.map((id) => cri.stopSandbox(id)));
  await next?.();
  if (wasRunning) await systemctl("start", KUBELET, signal);
}

/** Gives the sandboxes that are still there once the kubelet has had its time. */
async function outstaying(cri: Cri, pod: OutgoingPod, signal: AbortSignal): Promise<string[]> {
  const elapsed = stopwatch();
  let busyAtMs = 0;
  for (;;) {
    const { ids, busy } = await look(cri, pod);
    if (busy) busyAtMs = elapsed();
    if (ids.length === 0 || elapsed() > Math.min(STOP_TIMEOUT_MS, busyAtMs + IDLE_TIMEOUT_MS)) return ids;
    await sleep(100, signal);
  }
}

/** A runtime that does not answer has no pods: what comes next says best what is wrong with it. */
async function look(cri: Cri, { name, successor }: OutgoingPod): Promise<{ ids: string[]; busy: boolean }> {
  const [sandboxes, containers] = await Promise.all([cri.sandboxes(), cri.containers()]).catch(() => [[], []]);
  const ids = sandboxes
    .filter((sandbox) => sandbox.ready && sandbox.name.startsWith(`${name}-`))
    .filter(({ id, annotations }) => {
      if (annotations["kubernetes.io/config.source"] !== "file") return false;
      const inputs = annotations[INPUTS_ANNOTATION];
      // One that another tool wrote is known by its container.
      return inputs ? inputs !== successor : containers.some((each) => each.sandboxId === id && each.name === name);
    })
    .map(({ id }) => id);
  return { ids, busy: containers.some(({ sandboxId, running }) => running && ids.includes(sandboxId)) };
}
