import { artifactKind } from "./artifact.ts";
import { balancerListKind, balancerRefreshKind } from "./balancer.ts";
import { chartKind } from "./charts/kind.ts";
import { addonsVersionKind } from "./cluster/addons-version.ts";
import { tokenKind } from "./cluster/config-token.ts";
import { controllerLeaderKind } from "./cluster/controller.ts";
import { admittedKind, clusterKeysKind } from "./cluster/entry.ts";
import { foundingLevelKind } from "./cluster/founding-level.ts";
import { kubeadmPlanesKind, kubeadmProxyKind } from "./cluster/kubeadm.ts";
import { leaderLeaseKind } from "./cluster/leader-lease.ts";
import { ownClusterKind } from "./cluster/own.ts";
import { readableKeysKind } from "./cluster/readable-keys.ts";
import { servingPlaceholderKind } from "./cluster/serving-placeholder.ts";
import { virtualIpKind } from "./cluster/virtual-ip.ts";
import { archiveKind } from "./custom/archive.ts";
import { fetchedFileKind } from "./custom/fetched-file.ts";
import { hookKind } from "./custom/hook.ts";
import { etcdDataKind } from "./etcd/data.ts";
import { discoveryKind } from "./etcd/discovery.ts";
import { etcdKeyKind } from "./etcd/key.ts";
import { kubeadmEtcdKind } from "./etcd/kubeadm-pod.ts";
import { memberAddKind, promotionKind } from "./etcd/member-add.ts";
import { mountedKind } from "./etcd/mount.ts";
import { peerUrlKind } from "./etcd/peer-url.ts";
import { quorumKind, restartLockKind } from "./etcd/restart-lock.ts";
import { dataVersionsCheckKind, dataVersionsKind } from "./etcd/versions.ts";
import { fileKind } from "./file.ts";
import { healthKind } from "./health.ts";
import { imageKind } from "./image.ts";
import { membershipKind } from "./join/membership.ts";
import { jsonSettingsKind } from "./json-settings.ts";
import { moduleKind, swapOffKind, sysctlKind } from "./kernel.ts";
import { MACHINE_KINDS } from "./machine/kinds.ts";
import { maskKind } from "./mask.ts";
import { flannelRangeKind } from "./node/flannel-range.ts";
import { knownSettingsKind } from "./node/known-settings.ts";
import { proofKind } from "./node/proof.ts";
import { proxyAccessKind } from "./node/proxy-access.ts";
import { readinessKind } from "./node/readiness.ts";
import { registrationKind } from "./node/registration.ts";
import { servingCertificateKind } from "./node/serving-certificate.ts";
import { objectKinds } from "./objects/kind.ts";
import { readAdminAccess } from "./pki/access.ts";
import { PKI_KINDS } from "./pki/kinds.ts";
import { kubeletSelfSignedKind } from "./pki/kubelet-self-signed.ts";
import { selfSignedKind } from "./pki/self-signed.ts";
import { privateFileKind } from "./private-file.ts";
import type { Kinds } from "./resource.ts";
import { labelKind, policyKind } from "./selinux.ts";
import { staticPodKind } from "./static-pod.ts";
import { daemonReloadKind, unitKind } from "./unit.ts";
import { drainKind, uncordonKind } from "./upgrade/drain.ts";
import { pullKind } from "./upgrade/pull.ts";
import { upgradeSnapshotKind } from "./upgrade/snapshot.ts";
import { versionStepKind } from "./upgrade/step.ts";
import { userKind } from "./user.ts";

/** The ledger stores these names, so none is ever renamed or dropped. */
export const KINDS: Kinds = {
  ...PKI_KINDS,
  ...MACHINE_KINDS,
  ...objectKinds(readAdminAccess),
  "bootstrap-token": tokenKind,
  "etcd-data": etcdDataKind,
  "data-versions": dataVersionsKind,
  "data-versions-check": dataVersionsCheckKind,
  "readable-keys": readableKeysKind,
  mounted: mountedKind,
  "etcd-seat": memberAddKind,
  "etcd-vote": promotionKind,
  "etcd-peer-url": peerUrlKind,
  "etcd-turn": restartLockKind,
  "etcd-quorum": quorumKind,
  "cluster-keys": clusterKeysKind,
  admitted: admittedKind,
  pull: pullKind,
  drain: drainKind,
  uncordon: uncordonKind,
  "upgrade-snapshot": upgradeSnapshotKind,
  "version-step": versionStepKind,
  "balancer-list": balancerListKind,
  "balancer-refresh": balancerRefreshKind,
  "addons-version": addonsVersionKind,
  "leader-lease": leaderLeaseKind,
  "virtual-ip": virtualIpKind,
  "kubeadm-etcd": kubeadmEtcdKind,
  "kubeadm-planes": kubeadmPlanesKind,
  "kubeadm-kube-proxy": kubeadmProxyKind,
  "own-cluster": ownClusterKind,
  "controller-leader": controllerLeaderKind,
  "founding-level": foundingLevelKind,
  "private-file": privateFileKind,
  "serving-certificate": servingCertificateKind,
  "self-signed": selfSignedKind,
  "kubelet-self-signed": kubeletSelfSignedKind,
  "serving-placeholder": servingPlaceholderKind,
  "static-pod": staticPodKind,
  user: userKind,
  artifact: artifactKind,
  chart: chartKind,
  "daemon-reload": daemonReloadKind,
  file: fileKind,
  "flannel-range": flannelRangeKind,
  health: healthKind,
  image: imageKind,
  mask: maskKind,
  archive: archiveKind,
  "etcd-discovery": discoveryKind,
  "etcd-key": etcdKeyKind,
  "fetched-file": fetchedFileKind,
  hook: hookKind,
  "json-settings": jsonSettingsKind,
  "known-settings": knownSettingsKind,
  "selinux-label": labelKind,
  "selinux-policy": policyKind,
  membership: membershipKind,
  module: moduleKind,
  proof: proofKind,
  "proxy-access": proxyAccessKind,
  readiness: readinessKind,
  registration: registrationKind,
  "swap-off": swapOffKind,
  sysctl: sysctlKind,
  unit: unitKind,
};
