import { hostOf } from "../cidr.ts";
import { joinsCluster } from "../config/rules/growth.ts";
import type { SeatResource, VoteResource } from "../resources/etcd/seat.ts";
import type { Resource } from "../resources/resource.ts";
import { place } from "../resources/resource.ts";
import { ETCD_PORTS, etcdMembers, etcdUrl } from "./etcd-addresses.ts";
import type { EtcdPki } from "./pki.ts";
import type { NodeSpec } from "./spec.ts";

interface Seating {
  /** Before the service starts. */
  seat: SeatResource[];
  /** After it has. */
  vote(service: Resource): VoteResource[];
}

/** For a member that has peers to ask: those of a static list, or the cluster that it joins. */
export function seating(node: NodeSpec, pki: EtcdPki | undefined, needs: Resource[]): Seating {
  const { etcd, join: joining } = node.config;
  const { self, all } = etcdMembers(node);
  const joins = joinsCluster(node.config);
  const hosts = joins
    ? [hostOf(joining.endpoint ?? "")]
    : all.filter((member) => member !== self).map(({ host }) => host);
  if (hosts.length === 0) return { seat: [], vote: () => [] };

  const tls = pki && { caPath: pki.ca.certPath, certPath: pki.client.certPath, keyPath: pki.client.keyPath };
  const common = {
    peerUrl: etcdUrl(node, self.host, ETCD_PORTS.peer),
    peers: { endpoints: hosts.map((host) => etcdUrl(node, host, ETCD_PORTS.client)), ...tls },
    timeoutMs: etcd.quorum_timeout,
  };
  const seat: SeatResource = {
    ...place("etcd-seat", "seat in etcd", { needs: [...needs, ...(pki ? [pki.client] : [])] }),
    ...common,
    name: self.name,
    dataDirectory: etcd.data_dir,
    // A member that has worked and has no data must not begin again by itself.
    mayFound: !joins && (!node.pins || node.adopting),
    replaceLost: etcd.replace_lost_member,
  };
  return {
    seat: [seat],
    vote: (service) => [{ ...place("etcd-vote", "etcd learner's promotion", { needs: [service] }), ...common }],
  };
}

export function hasPeers(node: NodeSpec): boolean {
  return joinsCluster(node.config) || node.config.etcd.members.length > 1;
}
