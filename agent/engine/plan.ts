import type { ClusterFacts } from "../facts/cluster.ts";
import { unique } from "../lib/data.ts";
import type { Change, Kinds, Resource, View } from "../resources/resource.ts";
import { buildGraph } from "./graph.ts";
import { changedInputs, inputStamps, isRemovedLast, kindOf, orphans } from "./inputs.ts";
import type { Entry, Ledger } from "./ledger.ts";

export interface PlannedChange extends Change {
  id: string;
  title?: string;
  kind: string;
  /** Some of it is known only after apply. */
  provisional: boolean;
}

export interface PlanInputs {
  kinds: Kinds;
  ledger: Ledger;
  facts: ClusterFacts;
  signal: AbortSignal;
  warn(message: string): void;
}

export function viewOf({ id }: Resource, { ledger, facts, signal }: PlanInputs): View {
  const state = ledger.entries.get(id)?.state;
  return { signal, facts, state, prepared: undefined, changedInputs: [], inputStamps: {} };
}

export async function validateAll(resources: Resource[], inputs: PlanInputs): Promise<void> {
  for (const resource of resources)
    await kindOf(inputs.kinds, resource).validate?.(resource, { ...viewOf(resource, inputs), warn: inputs.warn });
}

/** What `converge` would do, in an order in which it could do it. Changes nothing. */
export async function plan(
  resources: Resource[],
  { kinds, ledger, facts, signal, warn }: PlanInputs,
): Promise<PlannedChange[]> {
  const graph = buildGraph(resources);
  const planned = new Map<string, Promise<PlannedChange | undefined>>();

  async function observe(resource: Resource): Promise<PlannedChange | undefined> {
    const { id, title, kind, restartOn = [], provisional = false } = resource;
    const entry = ledger.entries.get(id);
    const stamps = inputStamps(resource, graph, ledger, kinds);
    const owed = changedInputs(stamps, entry?.startedWith);
    const coming = (await Promise.all(restartOn.map((input) => planned.get(input)))).flatMap(
      (change) => change?.id ?? [],
    );
    const view = {
      signal,
      facts,
      state: entry?.state,
      prepared: undefined,
      changedInputs: unique([...owed, ...coming]),
      inputStamps: stamps,
    };
    await kindOf(kinds, resource).validate?.(resource, { ...view, warn });
    const change = await kindOf(kinds, resource).observe?.(resource, view);
    return change && !change.onlyChecks ? { id, title, kind, provisional, ...change } : undefined;
  }

  for (const resource of graph.resources.values()) planned.set(resource.id, observe(resource));
  const removals = orphans(graph, ledger).flatMap((id): PlannedChange[] => {
    const entry = ledger.entries.get(id);
    const removable = entry?.state !== undefined && kindOf(kinds, entry).remove;
    // Whether the cluster needs an optional one is known only after the join.
    if (entry?.baked === "optional" && resources.some(({ provisional }) => provisional)) return [];
    return removable ? [{ id, kind: entry.kind, provisional: false, action: "remove" }] : [];
  });
  const changes = (await Promise.all(planned.values())).filter((change) => change !== undefined);
  const last = removals.filter(({ id }) => isRemovedLast(kinds, ledger.entries.get(id) as Entry));
  return [...removals.filter((removal) => !last.includes(removal)), ...changes, ...last];
}
