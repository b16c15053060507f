import { buildGraph } from "../../engine/graph.ts";
import { kindOf, orphans } from "../../engine/inputs.ts";
import type { Entry, Ledger } from "../../engine/ledger.ts";
import { reachable } from "../../lib/data.ts";
import { KINDS } from "../../resources/kinds.ts";
import type { ResetPolicy } from "../../resources/resource.ts";

export function policyOf(entry: Entry): ResetPolicy | undefined {
  return kindOf(KINDS, entry).onReset;
}

export function isClusterKey(entry: Entry): boolean {
  return policyOf(entry) === "delete-with-etcd-data";
}

/** What is left of the machine's settings after a reset. It stays in the ledger, so a later config can still undo it. */
export function machineEntries({ entries }: Ledger): Set<string> {
  const own = [...entries].filter(([id, entry]) => policyOf(entry) === "keep" || id.startsWith("/etc/sudoers.d/"));
  const isWanted = (id: string): boolean => entries.has(id) && policyOf(entries.get(id) as Entry) !== "always-remove";
  // A custom file in sudoers.d depends on all host prerequisites, and not all of those stay.
  const needsOf = (id: string): string[] | undefined =>
    id.startsWith("/etc/sudoers.d/") ? [] : entries.get(id)?.needs.filter(isWanted);
  return reachable(
    own.map(([id]) => id),
    needsOf,
  );
}

/** What makes the machine a node, each before what it needs. etcd's data and its keys are not among it. */
export function nodeEntries(ledger: Ledger): [string, Entry][] {
  const staying = machineEntries(ledger);
  return orphans(buildGraph([]), ledger)
    .map((id): [string, Entry] => [id, ledger.entries.get(id) as Entry])
    .filter(([id, entry]) => !staying.has(id) && entry.kind !== "etcd-data" && !isClusterKey(entry));
}

/** A run has begun to make the machine a node. What a bake installed does not count. */
export function isAgentsNode(ledger: Ledger): boolean {
  return nodeEntries(ledger).some(([, { baked }]) => !baked);
}
