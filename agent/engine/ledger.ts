import { join } from "node:path";
import { makeDirectory, removeFile } from "../clients/files.ts";
import { readStored, writeStored } from "../clients/stored.ts";
import { coalesce } from "../coalesce.ts";
import { fingerprint } from "../data.ts";
import type { Leftovers, Resource } from "../resources/resource.ts";

/** What the agent knows about one resource that it owns. */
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
  memory?: unknown;
}

/** A state in which the node worked. Its resources are in `generations/NUMBER.json`. */
export interface Generation {
  number: number;
  at: string;
  fingerprint: string;
}

interface LedgerFile<Pins> {
  version: number;
  entries: Record<string, Entry>;
  generations: Generation[];
  pins?: Pins;
}

export interface Ledger<Pins = unknown> {
  entries: Map<string, Entry>;
  readonly generations: Generation[];
  /** Choices that must not change by themselves once the node has worked. */
  readonly pins: Pins | undefined;
  /** Resolves once every change made so far is on the disk. */
  save(): Promise<void>;
  recordSuccess(resources: Resource[], pins: Pins): Promise<void>;
}

const FORMAT = 1;
const GENERATIONS_KEPT = 3;

export async function openLedger<Pins>(directory: string): Promise<Ledger<Pins>> {
  const path = join(directory, "ledger.json");
  const generationFile = (number: number): string => join(directory, "generations", `${number}.json`);
  const stored = await readStored<LedgerFile<Pins>>(path, FORMAT);
  const entries = new Map(Object.entries(stored?.entries ?? {}));
  let { generations = [], pins } = stored ?? {};

  const snapshot = (): LedgerFile<Pins> => ({
    version: FORMAT,
    pins,
    generations,
    entries: Object.fromEntries(entries),
  });
  let onDisk = JSON.stringify(snapshot());
  const save = coalesce(async () => {
    const current = JSON.stringify(snapshot());
    if (current !== onDisk) await writeStored(path, snapshot(), 0o600);
    onDisk = current;
  });

  async function recordSuccess(resources: Resource[], newPins: Pins): Promise<void> {
    const last = generations.at(-1);
    const hash = fingerprint([resources, newPins]);
    if (last?.fingerprint === hash) return save();

    const generation = { number: (last?.number ?? 0) + 1, at: new Date().toISOString(), fingerprint: hash };
    const content = { version: FORMAT, pins: newPins, resources };
    await makeDirectory(join(directory, "generations"), 0o700);
    await writeStored(generationFile(generation.number), content, 0o600);
    generations = [...generations, generation].slice(-GENERATIONS_KEPT);
    pins = newPins;
    await save();
    await removeFile(generationFile(generation.number - GENERATIONS_KEPT));
  }

  return {
    entries,
    get generations() {
      return generations;
    },
    get pins() {
      return pins;
    },
    save,
    recordSuccess,
  };
}
