import { statLink } from "../clients/files.ts";
import { pinsOf } from "../components/programs/pins.ts";
import { type NodeSpec, specOf } from "../components/spec.ts";
import { ADOPTION_JOURNAL } from "../facts/kubeadm/adoption.ts";
import { forgetPassedUpgrade, isUpgradeSource } from "../facts/upgraded.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { remember } from "../facts/user-data/remembered.ts";
import { recordGeneration } from "./generations.ts";
import { closeRestore, REPLACED, refuseHalfRestored } from "./restore/journal.ts";
import { type ApplyOptions, type Run, waiterFor } from "./run.ts";
import { saveFetchedConfig } from "./sealed-settings.ts";
import { withFreshConfig } from "./up/config-changes.ts";
import { convergeNode, rendererFor } from "./up/converge.ts";
import { withDiagnosis } from "./up/diagnosis.ts";
import { applyEarlyStages } from "./up/early-stages.ts";
import { joinInsteadOfFounding } from "./up/founding.ts";
import { hostValidator } from "./up/preflight.ts";
import { withRollback } from "./up/rollback-on-failure.ts";
import { loadAsStep, surveyForUp } from "./up/survey.ts";
import { withVersions } from "./up/versions.ts";

export interface UpOptions {
  config?: string[];
  adopt?: boolean;
  retry?: boolean;
  bundle?: string;
}

/** `agent up`. It starts over if the config is edited while it waits, and rolls back a change that breaks the node. */
export function up({ config = [], adopt, retry, bundle }: UpOptions, run: Run): Promise<NodeSpec> {
  async function attempt(gathered: Gathered, run: Run): Promise<NodeSpec> {
    async function apply(wanted: Gathered): Promise<NodeSpec> {
      const adopted = await adoptIfDue(wanted, adopt === true, run);
      const own = { adopt: adopt && !adopted };
      return withRollback(wanted, retry, run, (gathered, options) =>
        applyConfig(gathered, { ...own, ...options }, run),
      );
    }
    if (!bundle) return apply(gathered);
    const { takeBundle } = await import("./up/bundle.ts");
    return withVersions(gathered, await takeBundle(bundle, gathered, run), apply);
  }
  // A bundle's version is the run's own change to the config.
  return withFreshConfig(config, run, attempt, (source) => !bundle || !isUpgradeSource(source));
}

/** Says whether a kubeadm node was adopted. An ordinary run does not load that code. */
async function adoptIfDue(gathered: Gathered, asked: boolean, run: Run): Promise<boolean> {
  if (!asked && !(await statLink(ADOPTION_JOURNAL))) return false;
  const { adoptNode } = await import("./adopt.ts");
  return await adoptNode(gathered, asked, run, (options) => applyConfig(gathered, options, run));
}

/** Makes the node match one config. A rollback, a restore and a renewal of certificates all end in this. */
export function applyConfig(gathered: Gathered, options: ApplyOptions, outer: Run): Promise<NodeSpec> {
  return withDiagnosis(outer, async (run) => {
    await refuseHalfRestored();
    // The config, the host's facts and the ledger.
    let loaded = await surveyForUp(gathered, options.adopt, run);
    // Hooks and files that the rest depends on. They may change what the survey saw.
    await applyEarlyStages(loaded, run);
    if (loaded.tentative) loaded = await loadAsStep(gathered, { adopt: options.adopt }, run);
    // Every refusal that can come before the node's services are touched.
    const validate = hostValidator((message) => run.progress.warn(message));
    const render = rendererFor(loaded.survey);
    const checked = await run.progress.during("preflight", run.signal, async () => {
      const facts = await joinInsteadOfFounding(specOf(loaded.survey, loaded.facts), waiterFor(run, "preflight"));
      await validate(...render(facts));
      return { ...loaded, facts };
    });
    await saveFetchedConfig(gathered);
    await remember(checked.ledger.pins ? gathered.onceJoined : gathered.remembered);
    // Downloads, files, units, the join and the proof: each as soon as what it needs is in place.
    const { node, resources } = await convergeNode(checked, render, validate, options, run);
    // What a later rollback returns to.
    await recordGeneration(checked.ledger, gathered.sources, pinsOf(node, resources), resources, options.replacing);
    await forgetPassedUpgrade(checked.ledger.pins?.versions ?? {});
    await remember(gathered.onceJoined);
    if (node.config.role === "control-plane" && (await statLink(REPLACED)))
      await (await import("./restore/rollout.ts")).settleRestoredRollout(run);
    await closeRestore();
    return node;
  });
}
