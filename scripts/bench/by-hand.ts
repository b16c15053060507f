// Starts with every file and certificate in place before the clock runs, and no agent. What is left is Kubernetes' own time.
import type { Admin, LabNode } from "../../test/lab/index.ts";

/** A node that is ready for its starting signal. */
export interface Racer {
  node: LabNode;
  command: string[];
}

export const SUPER_ADMIN = "/etc/kubernetes/super-admin.conf";

export async function workerByHand({ node }: Racer, { kubectl }: Admin): Promise<Racer> {
  // The kubelet takes no pod in its first second, so none has started yet.
  await node.sh("agent up && systemctl stop kubernetes.target kubelet containerd");
  await kubectl("delete", "node", node.name);
  await kubectl("delete", "pods", "--all-namespaces", `--field-selector=spec.nodeName=${node.name}`, "--force");
  return { node, command: ["systemctl", "start", "kubernetes.target"] };
}

/** With empty data in etcd, and in the agent's order, as the programs' own back-off would cost more. It has no add-ons. */
export async function planeByHand({ node }: Racer): Promise<Racer> {
  await node.sh("agent up && systemctl disable kubernetes.target");
  await node.reboot();
  await node.sh(`rm -r /var/lib/etcd/member; mkdir -p /run/node-agent; touch /run/node-agent/etcd-may-begin
    for part in certificate key; do grep -oP "client-$part-data: \\K.*" ${SUPER_ADMIN} | base64 -d; done >/root/admin.pem`);
  const passes = (check: string): string =>
    `until curl -fsk --cert /root/admin.pem -o /dev/null https://${node.ip}:6443/${check}; do sleep 0.05; done`;
  const script = [
    "systemctl start etcd kube-apiserver containerd",
    passes("readyz/informer-sync"),
    "systemctl start kubelet",
    passes("readyz"),
    "systemctl start kube-controller-manager kube-scheduler",
  ];
  return { node, command: ["bash", "-ec", script.join("\n")] };
}
