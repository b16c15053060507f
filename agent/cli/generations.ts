import { pruneStore } from "../clients/download/store.ts";
import { renderNode } from "../components/node.ts";
import { specOf } from "../components/spec.ts";
import type { ConfigSource } from "../config/envelopes/unwrap.ts";
import type { KeptSource } from "../config/keepsake.ts";
import { configHash, wayBack } from "../config/keepsake.ts";
import type { Hold } from "../engine/hold.ts";
import { readHold, writeHold } from "../engine/hold.ts";
import type { Generation, Ledger } from "../engine/ledger.ts";
import { openLedger } from "../engine/ledger.ts";
import { vetAll } from "../engine/plan.ts";
import type { Cause } from "../errors.ts";
import { Exit, Failure } from "../errors.ts";
import { readBaked } from "../facts/baked.ts";
import type { Pins } from "../facts/survey.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { gather, requireConfig } from "../facts/user-data/gather.ts";
import { recall } from "../facts/user-data/remembered.ts";
import { STATE_DIR, STORE_DIR } from "../paths.ts";
import { KINDS } from "../resources/kinds.ts";
import type { Running } from "./bring-up.ts";
import { loadNode } from "./load.ts";
import { printWarning } from "./output/print.ts";

/** The config that the node runs on, whatever is being done to the one on the disk. */
export async function goodGeneration(): Promise<{ sources: KeptSource[]; pins: Pins; replacing?: number }> {
  const [ledger, hold] = await Promise.all([openLedger<Pins>(STATE_DIR), readHold()]);
  const { sources, pins } = await keptGeneration(ledger, ledger.generations.at(-1));
  return { sources: hold?.sources ?? sources, pins, replacing: hold?.generation };
}

async function keptGeneration(
  ledger: Ledger<Pins>,
  generation: Generation | undefined,
): Promise<{ number: number; sources: KeptSource[]; pins: Pins }> {
  const stored = generation && (await ledger.readGeneration(generation.number));
  if (generation && stored?.sources) return { number: generation.number, sources: stored.sources, pins: stored.pins };
  throw new Failure(Exit.config, {
    id: "no-generation",
    summary:
      ledger.generations.length > 0
        ? "the agent keeps no earlier state of this node"
        : "`agent up` has never succeeded on this node",
    remedy: "Correct the config, and run `agent up`.",
  });
}

/** Kept sources, with what the cloud said last. */
export async function regather(sources: KeptSource[]): Promise<Gathered> {
  const remembered = await recall();
  return { sources, cloud: remembered.cloud, others: [], warnings: [], remembered, reread: async () => sources };
}

/** Puts `rejected` on hold in favour of an earlier generation. Throws, with nothing changed, if there is no way back. */
export async function holdBack(
  ledger: Ledger<Pins>,
  target: Generation | undefined,
  rejected: ConfigSource[],
  { signal }: Running,
  cause?: Cause,
): Promise<Hold> {
  const { number, sources: old, pins } = await keptGeneration(ledger, target);
  const sources = wayBack(
    { sources: old, versions: pins.versions },
    { sources: rejected, versions: ledger.pins?.versions ?? {} },
  );
  const { survey, facts } = await loadNode(
    await regather(sources),
    { signal, waiting: () => undefined },
    { patient: false, early: true },
  );
  await vetAll(renderNode(specOf(survey, facts)), { kinds: KINDS, ledger, facts, signal, warn: () => undefined });
  return writeHold({ rejected: configHash(rejected), cause, generation: number, sources });
}

/** Deletes the downloads that neither a generation nor the image's bake has a use for. */
export async function pruneUnused(ledger: Ledger<Pins>): Promise<void> {
  const [baked, ...kept] = await Promise.all([
    readBaked(),
    ...ledger.generations.map(({ number }) => ledger.readGeneration(number)),
  ]);
  if (kept.some((generation) => !generation?.stored)) return;
  const digests = Object.values(baked?.artifacts ?? {}).map(({ digest }) => digest.hex);
  await pruneStore(
    STORE_DIR,
    (entry) =>
      kept.some((generation) => generation?.stored?.includes(entry)) || digests.some((hex) => entry.includes(hex)),
  );
}

/** The config on the disk or, if that cannot be read, the one that the node runs on. */
export async function presentConfig(signal: AbortSignal): Promise<ConfigSource[]> {
  try {
    const gathered = await gather([], { signal, waiting: printWarning });
    requireConfig(gathered);
    return gathered.sources;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return (await goodGeneration()).sources;
  }
}
