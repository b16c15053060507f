import { readText, statLink } from "../clients/files.ts";
import { connectKube, refusedWith } from "../clients/kube.ts";
import type { NodeSpec } from "../components/spec.ts";
import { configHash } from "../config/keepsake.ts";
import { Guards } from "../engine/guards.ts";
import type { Hold } from "../engine/hold.ts";
import { describeHold, HOLD_REMEDY, liftHold, readHold } from "../engine/hold.ts";
import { openLedger } from "../engine/ledger.ts";
import { asFailure, Exit, Failure } from "../errors.ts";
import { readClusterFacts } from "../facts/cluster.ts";
import type { Pins } from "../facts/survey.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { STATE_DIR } from "../paths.ts";
import { BALANCER_LIST, serversIn } from "../resources/balancer.ts";
import { localEtcd } from "../resources/etcd/membership.ts";
import { kubeconfigPath } from "../resources/pki/layout.ts";
import type { Running, Wishes } from "./bring-up.ts";
import { bringUp } from "./bring-up.ts";
import { withDiagnosis } from "./diagnosis.ts";
import { holdBack, regather } from "./generations.ts";
import { causeOf } from "./output/print.ts";

/** These leave the node's services as they were. */
const HARMLESS = ["hook-failed", "data-disk-missing"];
const LOOK_TIMEOUT_MS = 3000;

/** Brings the node up on its config or, if that breaks a node that worked, back to the last generation. */
export async function upOrBack(
  gathered: Gathered,
  { adopt, retry }: { adopt?: boolean; retry?: boolean },
  running: Running,
): Promise<NodeSpec> {
  const hold = retry ? undefined : await holdOn(gathered);
  if (hold) {
    await restore(hold, running);
    throw new Failure(Exit.config, {
      id: "change-held",
      summary: describeHold(hold),
      evidence: [...(hold.cause?.evidence ?? []), "the node works, on the config before it"],
      remedy: HOLD_REMEDY,
    });
  }

  await using guards = new Guards();
  try {
    const node = await diagnosed(gathered, { adopt, guards }, running);
    await liftHold();
    return node;
  } catch (error) {
    if (running.signal.aborted || !(error instanceof Failure)) throw error;
    const ledger = await openLedger<Pins>(STATE_DIR);
    const last = ledger.generations.at(-1);
    const changed = last !== undefined && ledger.changed && last.config !== configHash(gathered.sources);
    if (!changed || !(await isLocalFault(error, running.signal))) throw error;

    running.progress.note(`${error.message}; going back to the last config that worked`);
    try {
      await restore(await holdBack(ledger, last, gathered.sources, running, causeOf(error)), running, guards);
      error.evidence.push("the change was rolled back, and the node works on the config before it");
    } catch (second) {
      running.signal.throwIfAborted();
      error.evidence.push(`it could not be rolled back: ${asFailure(second).message}`);
    }
    if (await holdOn(gathered)) error.remedy = `${error.remedy ?? ""} ${HOLD_REMEDY}`.trim();
    throw error;
  }
}

/** The hold on this very config, if there is one. */
export async function holdOn({ sources }: Gathered): Promise<Hold | undefined> {
  const hold = await readHold();
  return hold && hold.rejected === configHash(sources) ? hold : undefined;
}

export async function restore({ sources, generation }: Hold, running: Running, guards?: Guards): Promise<NodeSpec> {
  return diagnosed(await regather(sources), { replacing: generation, guards }, running);
}

function diagnosed(gathered: Gathered, wishes: Wishes, running: Running): Promise<NodeSpec> {
  return withDiagnosis(running.progress, running.signal, (signal) => bringUp(gathered, wishes, { ...running, signal }));
}

/** A service that dies is at fault itself. One that is only not ready may be waiting for an API that is away. */
async function isLocalFault({ exit, id }: Failure, signal: AbortSignal): Promise<boolean> {
  if (exit !== Exit.service || HARMLESS.includes(id)) return false;
  if (id === "service-failed" || (await localEtcd()) || (await statLink(kubeconfigPath("scheduler")))) return true;
  const { api } = await readClusterFacts();
  // The change may have broken the balancer, so the control planes are asked directly. A refusal is an answer too.
  const servers = [
    api?.server ?? [],
    serversIn(await readText(BALANCER_LIST)).map((server) => `https://${server}`),
  ].flat();
  const answers = servers.map(async (server) => {
    await using kube = connectKube({ server }, signal, LOOK_TIMEOUT_MS);
    return await kube.get("/version").then(
      () => true,
      (error) => refusedWith(error, 401, 403),
    );
  });
  return (await Promise.all(answers)).includes(true);
}
