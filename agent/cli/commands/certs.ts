import { commonName, expiryOf } from "../../clients/certificates.ts";
import { configHash } from "../../config/keepsake.ts";
import { readHold } from "../../engine/hold.ts";
import { openLedger } from "../../engine/ledger.ts";
import { Exit, Failure } from "../../errors.ts";
import { count, formatTable } from "../../format.ts";
import { STATE_DIR } from "../../paths.ts";
import { expiresSoon, timeFault } from "../../resources/pki/faults.ts";
import { heldCertificates } from "../../resources/pki/inventory.ts";
import type { Resource } from "../../resources/resource.ts";
import { bringUp } from "../bring-up.ts";
import { takeLock } from "../exclusive.ts";
import { goodGeneration, presentConfig, regather } from "../generations.ts";
import { requireRoot } from "../load.ts";
import { printable, printJson, printResult } from "../output/print.ts";
import type { Options } from "../program.ts";
import { recordedRun } from "../run.ts";

const DAY_MS = 86_400_000;

export async function check({ json }: Options): Promise<number> {
  requireRoot("certs");
  const certificates = (await heldCertificates()).map(({ path, certificate, renewedBy }) => ({
    path,
    subject: commonName(certificate) ?? "",
    expires: expiryOf(certificate).toISOString(),
    daysLeft: Math.floor((expiryOf(certificate).getTime() - Date.now()) / DAY_MS),
    renewedBy,
    // A kubelet may be given short ones, and renews each late in its life.
    trouble: timeFault(certificate) ?? (renewedBy === "kubelet" ? undefined : expiresSoon(certificate)),
  }));
  const rows = certificates.map(({ path, expires, daysLeft, renewedBy, trouble }) => [
    path,
    expires.slice(0, 10),
    String(daysLeft),
    renewedBy,
    trouble ? `it ${trouble}` : "",
  ]);
  if (json) printJson({ certificates });
  else
    printResult(
      rows.length > 0
        ? printable(formatTable([["CERTIFICATE", "EXPIRES", "DAYS", "RENEWED BY"], ...rows]))
        : "This node has no certificates.",
    );
  return certificates.some(({ trouble }) => trouble) ? Exit.findings : Exit.done;
}

/** It runs on the config that last worked, so that a timer never applies what someone is still editing. */
export async function renew({ json, due }: Options & { due?: boolean }): Promise<number> {
  requireRoot("certs");
  const chosen = (await heldCertificates()).filter(
    ({ certificate, renewedBy }) => renewedBy === "agent" && (!due || expiresSoon(certificate)),
  );
  const { signal } = new AbortController();
  // A renewal that was cut short has left nothing due, but still owes its restarts.
  if (chosen.length === 0 && (await unfinishedRun(signal)) !== "on the good config") {
    if (json) printJson({ outcome: "succeeded", exit: Exit.done, steps: [] });
    else
      printResult(
        due
          ? "No certificate is due."
          : "The agent can renew none here: a kubelet renews its own, and the rest need their CA's key.",
      );
    return Exit.done;
  }

  using _lock = await takeLock(true, signal);
  return await recordedRun({ json, again: "agent up" }, async (running) => {
    const { sources, replacing } = await goodGeneration();
    if ((await unfinishedRun(signal)) === "on another config") {
      throw new Failure(Exit.config, {
        id: "change-unfinished",
        summary: "the last change to this node was neither finished nor rolled back",
        remedy: "Run `agent up`, which also renews what is due, or `agent rollback`.",
      });
    }
    const retired = chosen.map(({ certificate }) => certificate.serialNumber);
    await bringUp(await regather(sources), { replacing, amend: (resource) => retiring(resource, retired) }, running);
    const left = (await heldCertificates()).filter(({ certificate }) => retired.includes(certificate.serialNumber));
    for (const { path } of left)
      running.progress.warn(`${path} was not renewed: it comes from the config, or is not the agent's`);
    return `renewed ${count(chosen.length - left.length, "certificate")}`;
  });
}

async function unfinishedRun(signal: AbortSignal): Promise<"on the good config" | "on another config" | undefined> {
  const { changed, generations } = await openLedger(STATE_DIR);
  const last = generations.at(-1);
  if (!changed || !last) return undefined;
  const present = configHash(await presentConfig(signal));
  return [last.config, (await readHold())?.rejected].includes(present) ? "on the good config" : "on another config";
}

function retiring(resource: Resource, retired: string[]): Resource {
  return ["certificate", "kubeconfig"].includes(resource.kind) ? ({ ...resource, retired } as Resource) : resource;
}
