import { runsEtcd } from "../config/rules/etcd.ts";
import type { EtcdTarget } from "../resources/etcd/access.ts";
import type { TurnResource } from "../resources/etcd/turn.ts";
import { pairPaths } from "../resources/pki/layout.ts";
import { place } from "../resources/resource.ts";
import { apiServersEtcd } from "./etcd-addresses.ts";
import type { NodeSpec } from "./spec.ts";

/** What is entered before this node's part of the control plane restarts. */
export interface Turns {
  turn: TurnResource;
  /** Only where the node runs a member. */
  quorum: TurnResource[];
}

export function turnsOf(node: NodeSpec): Turns {
  const fields = { etcd: usualEtcd(node), holder: node.name, timeoutMs: node.config.etcd.quorum_timeout };
  return {
    turn: { ...place("etcd-turn", "turn to restart"), ...fields },
    quorum: runsEtcd(node.config) ? [{ ...place("etcd-quorum", "etcd can spare this member"), ...fields }] : [],
  };
}

/** The credential is one that the guards cover, so that it is never seen half replaced. */
export function usualEtcd(node: NodeSpec): EtcdTarget {
  const target = apiServersEtcd(node);
  return target.certPath && node.config.role === "etcd" ? { ...target, ...pairPaths("etcd/server") } : target;
}
