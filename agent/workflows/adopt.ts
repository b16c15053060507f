import { restartGuards } from "../components/etcd/restart-lock.ts";
import { renderNode } from "../components/node.ts";
import { type NodeSpec, specOf } from "../components/spec.ts";
import { Guards } from "../engine/guards.ts";
import { kindOf } from "../engine/inputs.ts";
import { openLedger } from "../engine/ledger.ts";
import { Procedure } from "../engine/procedure.ts";
import { ADOPTION_DIR, ADOPTION_JOURNAL, type Adoption, readAdoption } from "../facts/kubeadm/adoption.ts";
import type { KubeadmNode } from "../facts/kubeadm/node.ts";
import type { ProgramSettings } from "../facts/kubeadm/program.ts";
import type { Pins } from "../facts/survey.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { asFailure, type Failure } from "../lib/errors.ts";
import { KUBELET_KUBECONFIG, STATE_DIR } from "../lib/paths.ts";
import { KINDS } from "../resources/kinds.ts";
import { claimsOf, disclaimOriginal } from "../resources/originals.ts";
import { PKI_KINDS } from "../resources/pki/kinds.ts";
import { pathsOf } from "../resources/pki/survey.ts";
import { nodeToAdopt, refuseMisfits } from "./adopt/check.ts";
import { etcdOfApiServer } from "./adopt/read.ts";
import { returnToKubeadm } from "./adopt/return.ts";
import { saveKubeadmState } from "./adopt/save.ts";
import { loadDocument } from "./load.ts";
import { contextOf } from "./reset/removal.ts";
import type { ApplyOptions, Run } from "./run.ts";
import { convergePart } from "./up/converge.ts";
import { hostValidator } from "./up/preflight.ts";
import { loadAsStep } from "./up/survey.ts";

/**
 * The first half of `agent up --adopt` on a running kubeadm node: all that can be undone. A failure returns the node to
 * kubeadm, and the next run finishes what a kill left. An ordinary run follows, with what the cluster must agree on.
 */
export async function adoptNode(
  gathered: Gathered,
  asked: boolean,
  run: Run,
  apply: (options: ApplyOptions) => Promise<unknown>,
): Promise<boolean> {
  let resumed = await readAdoption();
  if (resumed?.returning) {
    await returnToKubeadm(resumed, run);
    resumed = undefined;
  }
  const ledger = await openLedger<Pins>(STATE_DIR);
  if (resumed && ledger.pins) return finish(resumed, run);
  const kubeadm = resumed?.kubeadm ?? (asked ? await nodeToAdopt(ledger, run.signal) : undefined);
  if (!kubeadm) return false;

  const node = await check(gathered, kubeadm, run);
  // The lock is held through a return too, so that no other control plane stops its member meanwhile.
  await using guards = new Guards();
  if (node.config.role === "control-plane") await takeTurn(node, kubeadm, guards, run);
  const journal = resumed ?? (await saveKubeadmState(node, kubeadm, run));
  await new Procedure(ADOPTION_JOURNAL, journal, run).save();
  try {
    await apply({ guards });
  } catch (error) {
    if (run.signal.aborted || (await openLedger(STATE_DIR)).pins) throw error;
    throw await afterReturn(asFailure(error), journal, run);
  }
  return await finish(journal, run);
}

/** Every refusal and every download that can come before the first change. */
async function check(gathered: Gathered, kubeadm: KubeadmNode, run: Run): Promise<NodeSpec> {
  const { survey, facts, ledger, tentative } = await loadAsStep(gathered, { early: true, kubeadm }, run);
  const node = specOf(survey, facts);
  await run.progress.during("preflight", run.signal, async () => {
    await refuseMisfits(node, kubeadm, loadDocument(gathered.sources).data, run.signal);
    // The config's own hooks and files may yet change what these two would find.
    if (!tentative) await hostValidator(() => undefined)(node);
  });
  if (!tentative) await convergePart(renderNode(node), node, ledger, run, { onlyDownloads: true });
  return node;
}

/** The engine takes these only on a node that it has brought up before. */
async function takeTurn(node: NodeSpec, { programs }: KubeadmNode, guards: Guards, run: Run): Promise<void> {
  const { lock, quorum } = restartGuards(node);
  const job = { ...run, ledger: await openLedger(STATE_DIR) };
  for (const guard of [lock, ...quorum]) {
    const present = { ...guard, etcd: etcdOfApiServer(programs["kube-apiserver"] as ProgramSettings) };
    await guards.enter(guard.id, (signal) =>
      run.progress.during(guard.id, run.signal, async () =>
        kindOf(KINDS, guard).guard?.(
          present,
          contextOf({ ...job, signal: AbortSignal.any([signal, run.signal]) }, guard.id),
        ),
      ),
    );
  }
}

async function afterReturn(failure: Failure, journal: Adoption, run: Run): Promise<Failure> {
  run.progress.note(`${failure.message}; returning the node to kubeadm`);
  try {
    await returnToKubeadm(journal, run);
    failure.evidence.push("the node is back as kubeadm had it");
  } catch (error) {
    run.signal.throwIfAborted();
    failure.evidence.push(`the return to kubeadm failed too: ${asFailure(error).message}`);
    failure.remedy = `Run \`agent rollback\` to try the return again. kubeadm's files are in ${ADOPTION_DIR}.`;
  }
  return failure;
}

/** From here on a control plane's keys and manifests count as the agent's own, so nothing brings kubeadm's pods back. */
async function finish(journal: Adoption, run: Run): Promise<true> {
  const ledger = await openLedger<Pins>(STATE_DIR);
  const { resources = [] } = (await ledger.readGeneration(ledger.generations.at(-1)?.number ?? 0)) ?? {};
  for (const resource of journal.kubeadm.programs["kube-apiserver"] ? resources : []) {
    const entry = ledger.entries.get(resource.id);
    if (!entry?.state) continue;
    const claims = claimsOf(entry);
    const replaced = Object.keys(claims).filter(
      (path) => resource.kind === "static-pod" || path === KUBELET_KUBECONFIG,
    );
    for (const path of resource.kind in PKI_KINDS ? pathsOf(resource) : replaced) await disclaimOriginal(claims, path);
  }
  await ledger.save();
  await new Procedure(ADOPTION_JOURNAL, journal, run).finish();
  return true;
}
