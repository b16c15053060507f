import { fingerprint, unique } from "../lib/data.ts";
import type { Kind, Kinds, Resource } from "../resources/resource.ts";
import type { Graph } from "./graph.ts";
import type { Entry, Ledger } from "./ledger.ts";

export function kindOf(kinds: Kinds, { kind }: { kind: string }): Kind {
  const found = kinds[kind];
  if (!found) throw new Error(`there is no kind of resource called ${kind}`);
  return found;
}

/**
 * A stamp for each thing that restarts `resource`. The revision is part of it because repairing a hand-edited file
 * leaves the wanted content the same, while the program may have read the edit.
 */
export function inputStamps(resource: Resource, graph: Graph, ledger: Ledger, kinds: Kinds): Record<string, string> {
  const stamp = (id: string): string => {
    const input = graph.resources.get(id);
    const restartKey = input && kindOf(kinds, input).restartKey?.(input);
    return `${ledger.entries.get(id)?.revision ?? 0}-${fingerprint(restartKey).slice(0, 16)}`;
  };
  return Object.fromEntries((resource.restartOn ?? []).map((id) => [id, stamp(id)]));
}

export function changedInputs(now: Record<string, string>, startedWith: Record<string, string> = {}): string[] {
  return unique([...Object.keys(now), ...Object.keys(startedWith)]).filter((id) => now[id] !== startedWith[id]);
}

/** What the ledger owns and the graph no longer has, each before what it needed. */
export function orphans(graph: Graph, ledger: Ledger): string[] {
  const ordered = new Set<string>();
  const seen = new Set<string>();
  const visit = (id: string): void => {
    const entry = ledger.entries.get(id);
    if (!entry || graph.resources.has(id) || seen.has(id)) return;
    seen.add(id);
    for (const need of entry.needs) visit(need);
    ordered.add(id);
  };
  for (const id of ledger.entries.keys()) visit(id);
  return [...ordered].reverse();
}

export function isRemovedLast(kinds: Kinds, entry: Entry): boolean {
  const { removeLast, removeLate } = kindOf(kinds, entry);
  return (
    entry.baked === "optional" ||
    removeLast === true ||
    (entry.state !== undefined && removeLate?.(entry.state) === true)
  );
}
