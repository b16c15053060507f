import type { ConfigSource } from "../../config/envelopes/unwrap.ts";
import { configHash } from "../../config/keepsake.ts";
import { describeHold, HOLD_REMEDY, readHold } from "../../engine/hold.ts";
import { openLedger } from "../../engine/ledger.ts";
import { Failure } from "../../errors.ts";
import type { Pins } from "../../facts/survey.ts";
import { gather, requireConfig } from "../../facts/user-data/gather.ts";
import { STATE_DIR } from "../../paths.ts";
import type { Running } from "../bring-up.ts";
import { takeLock } from "../exclusive.ts";
import { goodGeneration, holdBack } from "../generations.ts";
import { requireRoot } from "../load.ts";
import { printWarning } from "../output/print.ts";
import type { Options } from "../program.ts";
import { restore } from "../roll-back.ts";
import { recordedRun } from "../run.ts";

export async function rollback({ json }: Options): Promise<number> {
  requireRoot("rollback");
  using _lock = await takeLock(true, new AbortController().signal);
  return await recordedRun({ json, again: "agent rollback" }, async (running) => {
    const [ledger, earlier] = await Promise.all([openLedger<Pins>(STATE_DIR), readHold()]);
    const [last, beforeLast] = ledger.generations.toReversed();
    const present = await presentConfig(running);
    const resumes = earlier && ledger.changed;
    // A change that failed, or was killed, has made no generation of its own.
    const halfChanged = ledger.changed && last?.config !== configHash(present);
    const hold = resumes ? earlier : await holdBack(ledger, halfChanged ? last : beforeLast, present, running);
    const { name, version } = await restore(hold, running);
    running.progress.warn(`${describeHold(hold)}. ${HOLD_REMEDY}`);
    return `${name} is back on its earlier config${version ? `, with Kubernetes ${version}` : ""}`;
  });
}

/** The config on the disk or, if that cannot be read, the one that the node runs on. */
async function presentConfig({ signal }: Running): Promise<ConfigSource[]> {
  try {
    const gathered = await gather([], { signal, waiting: printWarning });
    requireConfig(gathered);
    return gathered.sources;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return (await goodGeneration()).sources;
  }
}
