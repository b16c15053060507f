import type { Profile } from "../../agent/clients/certificates.ts";
import { generateKey, publicKeyOf } from "../../agent/clients/certificates.ts";
import { issue } from "../../agent/clients/x509.ts";
import { agentNode, joinSettings } from "../lab/agent.ts";
import type { LabNode } from "../lab/node/node.ts";
import type { SharedLab } from "../lab/shared.ts";
import { createPool } from "./pool.ts";

export const KUBELET_YAML = "/var/lib/kubelet/config.yaml";
export const KUBELET_UNIT = "/etc/systemd/system/kubelet.service";
export const CONTAINERD_TOML = "/etc/containerd/config.toml";
export const PROXY_BINDING = {
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRoleBinding",
  metadata: { name: "nodes-proxy" },
  roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "system:node-proxier" },
  subjects: [{ apiGroup: "rbac.authorization.k8s.io", kind: "Group", name: "system:nodes" }],
};

/** Workers that the agent made, with kube-proxy as a unit, in a cluster that kubeadm made. */
export async function agentWorkers(lab: SharedLab, prefix: string) {
  const cluster = await lab.sharedCluster();
  await cluster.apply(PROXY_BINDING);
  const workers = await createPool(3, async (serial) => {
    const worker = await agentNode(lab, `${prefix}-${serial}`);
    await worker.configure(joinSettings(cluster), { network: { provider: "bridge" }, kube_proxy: { run: "unit" } });
    await worker.up();
    await cluster.routePods(worker);
    return worker;
  });
  return { cluster, workers };
}

/** A certificate and its key in one PEM text, from a CA on that node. It has expired if `lifetimeMs` is negative. */
export async function mint(node: LabNode, ca: string, profile: Profile, lifetimeMs: number): Promise<string> {
  const key = await generateKey("p256");
  const authority = { cert: await node.read(`${ca}.crt`), key: await node.read(`${ca}.key`) };
  return `${await issue(profile, publicKeyOf(key), authority, lifetimeMs)}\n${key}`;
}
