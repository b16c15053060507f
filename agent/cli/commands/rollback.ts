import { configHash } from "../../config/keepsake.ts";
import { describeHold, HOLD_REMEDY, readHold } from "../../engine/hold.ts";
import { openLedger } from "../../engine/ledger.ts";
import type { Pins } from "../../facts/survey.ts";
import { STATE_DIR } from "../../paths.ts";
import { takeLock } from "../exclusive.ts";
import { holdBack, presentConfig } from "../generations.ts";
import { requireRoot } from "../load.ts";
import type { Options } from "../program.ts";
import { restore } from "../roll-back.ts";
import { recordedRun } from "../run.ts";

export async function rollback({ json }: Options): Promise<number> {
  requireRoot("rollback");
  using _lock = await takeLock(true, new AbortController().signal);
  return await recordedRun({ json, again: "agent rollback" }, async (running) => {
    const [ledger, earlier] = await Promise.all([openLedger<Pins>(STATE_DIR), readHold()]);
    const [last, beforeLast] = ledger.generations.toReversed();
    const present = await presentConfig(running.signal);
    const resumes = ledger.changed && earlier?.rejected === configHash(present);
    // A change that failed, or was killed, has made no generation of its own.
    const halfChanged = ledger.changed && last?.config !== configHash(present);
    const hold = resumes ? earlier : await holdBack(ledger, halfChanged ? last : beforeLast, present, running);
    const { name, version } = await restore(hold, running);
    running.progress.warn(`${describeHold(hold)}. ${HOLD_REMEDY}`);
    return `${name} is back on its earlier config${version ? `, with Kubernetes ${version}` : ""}`;
  });
}
