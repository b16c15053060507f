import { reachable } from "../data.ts";
import { buildGraph } from "../engine/graph.ts";
import { orphans } from "../engine/inputs.ts";
import type { Entry, Ledger } from "../engine/ledger.ts";

/** Without its users, their keys or the disk that holds their homes, a reset would lock its operator out. */
const MACHINE = ["account", "group", "group-member", "authorized-keys", "sshd", "filesystem", "mount", "growth"];
/** No disk or user depends on how the packages were obtained. */
const PACKAGING = ["packages", "hold", "hold-during-run"];
/** etcd's data is of no use without these, so they stay for as long as it does. */
export const CLUSTER_KEYS = ["authority", "service-account-key", "encryption-config", "cluster-keys"];
export const CERTIFICATES = ["certificate", "kubeconfig", "kubelet-certificate"];

/** What is left of the machine's settings after a reset. It stays in the ledger, so a later config can still undo it. */
export function machineEntries({ entries }: Ledger): Set<string> {
  const own = [...entries].filter(([id, { kind }]) => MACHINE.includes(kind) || id.startsWith("/etc/sudoers.d/"));
  const isWanted = (id: string): boolean => entries.has(id) && !PACKAGING.includes(entries.get(id)?.kind ?? "");
  // A user's own file in sudoers.d needs all that is below the node, and not all of that is to stay.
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
    .filter(([id, { kind }]) => !staying.has(id) && kind !== "etcd-data" && !CLUSTER_KEYS.includes(kind));
}
