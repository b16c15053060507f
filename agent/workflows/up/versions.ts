import { renderNode } from "../../components/node.ts";
import type { NodeSpec } from "../../components/spec.ts";
import { specOf } from "../../components/spec.ts";
import { configHash } from "../../config/stored-config.ts";
import { HOLD_REMEDY, liftHold } from "../../engine/hold.ts";
import { openLedger } from "../../engine/ledger.ts";
import type { Pins } from "../../facts/survey.ts";
import type { Upgraded } from "../../facts/upgraded.ts";
import { readUpgraded, storeUpgraded, withUpgraded } from "../../facts/upgraded.ts";
import type { Gathered } from "../../facts/user-data/gather.ts";
import { fingerprint } from "../../lib/data.ts";
import { Failure } from "../../lib/errors.ts";
import { STATE_DIR } from "../../lib/paths.ts";
import { holdOn } from "../generations.ts";
import { loadNode } from "../load.ts";
import type { Run } from "../run.ts";
import { notingWaiter } from "../run.ts";
import { convergePart } from "./converge.ts";
import { hostValidator } from "./preflight.ts";

/** The config with these versions. */
export function atVersions(gathered: Gathered, upgraded: Upgraded): Gathered {
  return { ...gathered, sources: withUpgraded(gathered.sources, upgraded) };
}

/**
 * Applies a config at the versions of a rollout or a bundle. They are stored first, so that any later run finishes an
 * upgrade that was killed. They are taken back if the node stays as it was, so that a reboot is no upgrade.
 */
export async function withVersions(
  gathered: Gathered,
  wanted: Upgraded,
  apply: (gathered: Gathered) => Promise<NodeSpec>,
): Promise<NodeSpec> {
  const before = await readUpgraded();
  const upgraded = { ...wanted, etcd: wanted.etcd ?? before?.etcd };
  const changed = atVersions(gathered, upgraded);
  await storeUpgraded(upgraded);
  try {
    return await apply(changed);
  } catch (error) {
    const ledger = await openLedger<Pins>(STATE_DIR);
    const stepped = [...ledger.entries.values()].some(({ kind, state }) => kind === "version-step" && state);
    if (!ledger.pins || (ledger.changed && stepped)) throw error;
    const { kubernetes, etcd } = ledger.pins.versions;
    // After a kill, `before` is already the new version.
    const wasStored = fingerprint(upgraded) === fingerprint(before);
    const restored = wasStored ? { kubernetes, etcd: upgraded.etcd && etcd, by: upgraded.by } : before;
    await storeUpgraded(restored);
    // A config that names the version itself stays held.
    if (configHash(withUpgraded(gathered.sources, restored)) === configHash(changed.sources)) throw error;
    if (await holdOn(changed)) await liftHold();
    if (error instanceof Failure) error.remedy = error.remedy?.replace(HOLD_REMEDY, "").trim() || undefined;
    throw error;
  }
}

/** Checks the node against a config and downloads what that needs. It stops nothing, and changes no setting. */
export async function prepareFor(gathered: Gathered, run: Run): Promise<void> {
  const { survey, facts, ledger } = await loadNode(gathered, notingWaiter(run), { waitForAddress: false });
  const node = specOf(survey, facts);
  await hostValidator((message) => run.progress.warn(message))(node);
  await convergePart(renderNode(node), node, ledger, run, { onlyDownloads: true });
}
