import { dataVersionsOf } from "../../components/etcd/data-versions.ts";
import type { NodeSpec } from "../../components/spec.ts";
import { lastValue } from "../../config/flag-values.ts";
import { joinsCluster } from "../../config/rules/growth.ts";
import type { Ledger } from "../../engine/ledger.ts";
import { readAdoption } from "../../facts/kubeadm/adoption.ts";
import { criSocketOf, type KubeadmNode, kubeletSetting, type ProgramName } from "../../facts/kubeadm/node.ts";
import { isSameValue } from "../../facts/kubeadm/program.ts";
import { type Table, unique, valueAt } from "../../lib/data.ts";
import { Exit, Failure } from "../../lib/errors.ts";
import { askEtcd } from "../../resources/etcd/access.ts";
import { isMember } from "../../resources/etcd/data.ts";
import { isAgentsNode } from "../reset/policy.ts";
import { programsOf } from "./compare.ts";
import { etcdOfApiServer, readKubeadmNode } from "./read.ts";

/** The flags whose change would break the running cluster, each with the key that sets it. */
const FIXED_FLAGS: Partial<Record<ProgramName, Record<string, string>>> = {
  "kube-apiserver": {
    "advertise-address": "node.ip",
    "secure-port": "control_plane.port",
    "service-cluster-ip-range": "kubernetes.service_cidr",
    "etcd-servers": "etcd.endpoints",
    "etcd-prefix": "control_plane.api_server.flags",
    "service-account-issuer": "control_plane.api_server.flags",
    "service-account-signing-key-file": "control_plane.api_server.flags",
    "client-ca-file": "control_plane.api_server.flags",
  },
  "kube-controller-manager": { "cluster-cidr": "kubernetes.pod_cidr" },
  etcd: {
    name: "etcd.members",
    "data-dir": "etcd.data_dir",
    "wal-dir": "etcd.flags",
    "initial-advertise-peer-urls": "etcd.members",
    "advertise-client-urls": "etcd.members",
    "trusted-ca-file": "etcd.flags",
  },
};

/** Their defaults would add to the cluster, or take a taint from the node, so the config must say what it wants. */
const STATED = ["network.provider", "kube_proxy.run", "addons.coredns.enabled", "control_plane.schedulable"];

/** Nothing if the agent has set the node up already, or if kubeadm's no longer runs. */
export async function nodeToAdopt(ledger: Ledger, signal: AbortSignal): Promise<KubeadmNode | undefined> {
  return ledger.pins || isAgentsNode(ledger) ? undefined : await readKubeadmNode(signal);
}

/** Throws unless the config describes this very node. `written` is the config before its defaults. */
export async function refuseMisfits(
  node: NodeSpec,
  kubeadm: KubeadmNode,
  written: Table,
  signal: AbortSignal,
): Promise<void> {
  const { programs, manifests, strays } = kubeadm;
  const dataDirectory = lastValue(programs.etcd?.flags ?? {}, "data-dir");
  const advertised = lastValue(programs["kube-apiserver"]?.flags ?? {}, "advertise-address");
  const [own = advertised] = kubeadm.addresses;
  const obstacles = [
    ...(programs.etcd && !(await isMember(dataDirectory))
      ? [`the host has no member/wal in etcd's ${dataDirectory}`]
      : []),
    ...(advertised && own !== advertised
      ? [`the Node has ${own} and the API server ${advertised}; the agent needs --node-ip=${advertised} on the kubelet`]
      : []),
    ...strays.map((path) => `${path} would bring kubeadm's settings back; move it away`),
    ...Object.entries(manifests).flatMap(([name, path]) =>
      (programs[name as ProgramName]?.unsupported ?? []).map((field) => `${path} has ${field}`),
    ),
  ];
  if (obstacles.length > 0) {
    throw new Failure(Exit.host, {
      id: "not-adoptable",
      summary: "this node has edits that the agent cannot keep",
      evidence: obstacles,
      remedy:
        "Nothing was changed. Correct them while kubeadm runs the node. A sidecar can be a static pod of its own.",
    });
  }

  const misfits = misfitsOf(node, kubeadm, written, await runningEtcd(kubeadm, signal));
  if (misfits.length === 0) return;
  throw new Failure(Exit.config, {
    id: "adoption-mismatch",
    summary: "the config does not describe this node as kubeadm runs it",
    evidence: misfits,
    remedy: "Nothing was changed. `agent import --live` prints a config that does. Change the rest after the adoption.",
  });
}

/** The version of the node's own member. After a kill, that may be down until the run goes on. */
export async function runningEtcd({ programs }: KubeadmNode, signal: AbortSignal): Promise<string | undefined> {
  const api = programs["kube-apiserver"];
  if (!api || !programs.etcd || (await readAdoption())) return undefined;
  return (await askEtcd(etcdOfApiServer(api), signal, (etcd) => etcd.status())).version;
}

export function misfitsOf(node: NodeSpec, kubeadm: KubeadmNode, written: Table, etcdVersion?: string): string[] {
  const [was, { config }] = [kubeadm.programs, node];
  const differs = (key: string, now: unknown, wanted: unknown): string[] =>
    now && wanted && String(now) !== String(wanted)
      ? [`${key}: the node has ${now}, and the config gives ${wanted}`]
      : [];
  const role = differs("role", was["kube-apiserver"] ? "control-plane" : "worker", config.role);
  if (role.length > 0) return role;

  const is = programsOf(node);
  const kubelet = (key: string, field: string, flag: string, usual?: string): string[] =>
    differs(key, kubeletSetting(was.kubelet, field, flag) ?? usual, kubeletSetting(is.kubelet, field, flag) ?? usual);
  const minor = (version?: string): string | undefined => version?.split(".").slice(0, 2).join(".");
  const ofAnyNode = [
    ...differs("node.name", kubeadm.name, node.name),
    ...differs("node.ip (the Node's address)", kubeadm.addresses[0], node.ip),
    ...differs("kubernetes.version", minor(kubeadm.version), minor(node.version)),
    ...differs("runtime.socket", kubeadm.criSocket, criSocketOf(is.kubelet)),
    ...kubelet("runtime.cgroup_driver", "cgroupDriver", "cgroup-driver", "cgroupfs"),
    ...kubelet("kubelet.flags.root-dir", "", "root-dir", "/var/lib/kubelet"),
    ...kubelet("kubelet.config.staticPodPath", "staticPodPath", "pod-manifest-path"),
  ];
  if (config.role === "worker") return ofAnyNode;

  const flags = Object.entries(FIXED_FLAGS).flatMap(([name, fixed]) => {
    const [now, wanted] = [was, is].map((programs) => programs[name as ProgramName]?.flags);
    return Object.entries(now && wanted ? fixed : {}).flatMap(([flag, key]) =>
      now?.[flag] && !isSameValue(now[flag], wanted?.[flag])
        ? differs(`${key} (${name} --${flag})`, now[flag], wanted?.[flag] ?? "none")
        : [],
    );
  });
  const apiVersion = /:v(\d+\.\d+)/.exec(was["kube-apiserver"]?.image ?? "")?.[1];
  return unique([
    ...ofAnyNode,
    ...differs("kubernetes.version", apiVersion, minor(node.version)),
    ...differs("control_plane.run", "static-pods", config.control_plane.run),
    ...differs("control_plane.endpoint", kubeadm.endpoint, node.sharedApi),
    ...kubelet("kubernetes.dns_domain", "clusterDomain", "cluster-domain"),
    ...kubelet("kubernetes.dns_address", "clusterDNS", "cluster-dns"),
    ...differs(
      "etcd.endpoints",
      was.etcd ? "its own etcd" : "an external etcd",
      is.etcd ? "its own etcd" : "an external etcd",
    ),
    ...differs("artifacts.etcd.version", minor(etcdVersion), minor(dataVersionsOf(node).etcd)),
    ...flags,
    ...(joinsCluster(config) ? ["join.endpoint: the node is a member already, so leave [join] out"] : []),
    ...STATED.filter((key) => valueAt(written, key.split(".")) === undefined).map((key) => `${key}: missing`),
  ]);
}
