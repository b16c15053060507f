export type { Artifact, Artifacts } from "./artifacts.ts";
export { type Admin, adminOf, type Pod } from "./cluster/admin.ts";
export { firstPod } from "./cluster/first-pod.ts";
export type { Milestones } from "./cluster/first-pod-probe.ts";
export type { KubeadmCluster } from "./cluster/kubeadm.ts";
export {
  bridgePods,
  FIRST_POD_RANGE,
  KUBELET_SETTINGS,
  kubeadmInitCommand,
  kubeadmJoinCommand,
  POD_CIDR,
  prepareForKubeadm,
} from "./cluster/kubeadm-node.ts";
export type { Result } from "./command.ts";
export { eventually, eventuallyPasses } from "./eventually.ts";
export { type Lab, startLab } from "./lab.ts";
export { BUSYBOX_IMAGE, KUBERNETES_VERSION, PAUSE_IMAGE } from "./layout.ts";
export type { LabNode } from "./node/node.ts";
export type { NodeOptions } from "./node/record.ts";
