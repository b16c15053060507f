import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { makeDirectory, removeFile, writeAtomically } from "../clients/files.ts";
import { readStored, writeStored } from "../clients/stored.ts";
import { coalesce } from "../lib/coalesce.ts";
import { fingerprint, toJson } from "../lib/data.ts";
import type { Leftovers, Resource } from "../resources/resource.ts";

export interface Entry {
  kind: string;
  /** Set before an action and cleared after it, so it marks what a killed run was doing. */
  intent?: string;
  /** Counts the actions begun. It rises before the action, so a restart that is owed survives a crash. */
  revision: number;
  changedAtMs?: number;
  /** For removing things in the reverse of the order in which they were made. */
  needs: string[];
  /** The stamp of each input at the last start. */
  startedWith?: Record<string, string>;
  leaves?: Leftovers;
  /** Entered before it is removed. */
  guards?: string[];
  /**
   * A bake put it in place, and no run has come to it yet. An `optional` one is needed by some clusters only, and does
   * no harm in the others.
   */
  baked?: "needed" | "optional";
  /** What its kind needs in order to observe or remove it. */
  state?: unknown;
}

/** A state in which the node worked. The rest of it is in `generations/NUMBER.json`. */
export interface Generation {
  number: number;
  at: string;
  config?: string;
  fingerprint: string;
}

export interface Origin {
  config: string;
  sources: { name: string; text: string }[];
  stored: string[];
}

export interface StoredGeneration<Pins> extends Partial<Origin> {
  version: number;
  pins: Pins;
  resources: Resource[];
}

interface LedgerFile<Pins> {
  version: number;
  /** The file's name for `state` is `memory`. */
  entries: Record<string, Omit<Entry, "state"> & { memory?: unknown }>;
  generations: Generation[];
  pins?: Pins;
  changed?: boolean;
}

export interface Ledger<Pins = unknown> {
  entries: Map<string, Entry>;
  readonly generations: Generation[];
  /** Choices that must not change by themselves once the node has worked. */
  readonly pins: Pins | undefined;
  readonly changed: boolean;
  markChanged(): void;
  repin(pins: Pins): void;
  /** Resolves once every change made so far is on the disk. */
  save(): Promise<void>;
  /** Gives whether this is a new generation. A rollback names the one that it is `replacing`; later ones go too. */
  recordSuccess(resources: Resource[], pins: Pins, origin?: Origin, replacing?: number): Promise<boolean>;
  readGeneration(number: number): Promise<StoredGeneration<Pins> | undefined>;
}

const FORMAT = 1;
const GENERATIONS_KEPT = 3;

export async function openLedger<Pins>(directory: string): Promise<Ledger<Pins>> {
  const path = join(directory, "ledger.json");
  const generationFile = (number: number): string => join(directory, "generations", `${number}.json`);
  const stored = await readStored<LedgerFile<Pins>>(path, FORMAT);
  const entries = new Map<string, Entry>(
    Object.entries(stored?.entries ?? {}).map(([id, { memory, ...entry }]) => [id, { ...entry, state: memory }]),
  );
  let { generations = [], pins, changed } = stored ?? {};

  const snapshot = (): LedgerFile<Pins> => ({
    version: FORMAT,
    pins,
    changed,
    generations,
    entries: Object.fromEntries([...entries].map(([id, { state, ...entry }]) => [id, { ...entry, memory: state }])),
  });
  let onDisk = toJson(snapshot());
  const save = coalesce(async () => {
    // Resources that became ready together record their intents within one turn of the event loop.
    await setImmediate();
    const current = toJson(snapshot());
    if (current !== onDisk) await writeAtomically(path, current, 0o600);
    onDisk = current;
  });

  async function recordSuccess(
    resources: Resource[],
    newPins: Pins,
    origin?: Origin,
    replacing?: number,
  ): Promise<boolean> {
    const last = generations.at(-1);
    const content = { version: FORMAT, pins: newPins, ...origin, resources };
    const hash = fingerprint(content);
    // The same config may render differently, as after an upgrade. That makes no new generation.
    const same = last?.config === origin?.config && fingerprint(pins) === fingerprint(newPins) ? last : undefined;
    const generation = {
      number: (last?.number ?? 0) + 1,
      at: new Date().toISOString(),
      ...same,
      config: origin?.config,
      fingerprint: hash,
    };
    if (last?.fingerprint !== hash) {
      await makeDirectory(join(directory, "generations"), 0o700);
      await writeStored(generationFile(generation.number), content, 0o600);
    }
    const before = generations;
    generations = [...before.filter(({ number }) => number < (replacing ?? generation.number)), generation].slice(
      -GENERATIONS_KEPT,
    );
    [pins, changed] = [newPins, undefined];
    await save();
    for (const { number } of before) {
      if (!generations.some((kept) => kept.number === number)) await removeFile(generationFile(number));
    }
    return !same;
  }

  return {
    entries,
    get generations() {
      return generations;
    },
    get pins() {
      return pins;
    },
    get changed() {
      return changed === true;
    },
    markChanged() {
      changed = true;
    },
    repin(newPins) {
      pins = newPins;
    },
    save,
    recordSuccess,
    readGeneration: (number) => readStored(generationFile(number), FORMAT),
  };
}
