/** Everything that differs between the supported minor versions of Kubernetes. */
export interface Minor {
  pause: string;
  coredns: string;
  /** Default versions of the programs that are not released with Kubernetes. */
  programs: Record<string, string>;
  /** Whether the kubelet runs on cgroup v1 without being told to. */
  cgroupV1: boolean;
  /** kube-proxy clears stale UDP flows with the `conntrack` program. Later ones use netlink. */
  proxyRunsConntrack?: true;
  /** Flags that the minor before this one still took. For the oldest: all that are still found in old scripts. */
  removedFlags: Record<string, string[]>;
}

const KLOG_FLAGS = [
  "add-dir-header",
  "alsologtostderr",
  "log-backtrace-at",
  "log-dir",
  "log-file",
  "log-file-max-size",
  "logtostderr",
  "one-output",
  "skip-headers",
  "skip-log-headers",
  "stderrthreshold",
];

const MINORS: Record<number, Minor> = {
  31: {
    pause: "3.10",
    coredns: "v1.11.3",
    programs: { containerd: "2.0.11", runc: "1.3.6", "cni-plugins": "1.9.1", crictl: "1.31.1", etcd: "3.5.33" },
    cgroupV1: true,
    proxyRunsConntrack: true,
    removedFlags: {
      kubelet: [
        ...KLOG_FLAGS,
        "allow-privileged",
        "api-servers",
        "azure-container-registry-config",
        "cadvisor-port",
        "cni-bin-dir",
        "cni-cache-dir",
        "cni-conf-dir",
        "container-runtime",
        "docker-endpoint",
        "dynamic-config-dir",
        "image-pull-progress-deadline",
        "iptables-drop-bit",
        "iptables-masquerade-bit",
        "keep-terminated-pod-volumes",
        "master-service-namespace",
        "network-plugin",
        "network-plugin-mtu",
        "non-masquerade-cidr",
        "require-kubeconfig",
      ],
      "kube-apiserver": [
        ...KLOG_FLAGS,
        "basic-auth-file",
        "insecure-bind-address",
        "insecure-port",
        "kubelet-https",
        "enable-swagger-ui",
      ],
      "kube-controller-manager": [
        ...KLOG_FLAGS,
        "address",
        "experimental-cluster-signing-duration",
        "pod-eviction-timeout",
        "port",
      ],
      "kube-scheduler": [...KLOG_FLAGS, "address", "policy-config-file", "port"],
      "kube-proxy": ["resource-container", "udp-timeout"],
    },
  },
  32: {
    pause: "3.10",
    coredns: "v1.11.3",
    programs: { containerd: "2.0.11", runc: "1.3.6", "cni-plugins": "1.9.1", crictl: "1.32.0", etcd: "3.5.33" },
    cgroupV1: true,
    removedFlags: {},
  },
  33: {
    pause: "3.10",
    coredns: "v1.12.0",
    programs: { containerd: "2.0.11", runc: "1.3.6", "cni-plugins": "1.9.1", crictl: "1.33.0", etcd: "3.5.33" },
    cgroupV1: true,
    removedFlags: { "kube-apiserver": ["cloud-config", "cloud-provider"] },
  },
  34: {
    pause: "3.10.1",
    coredns: "v1.12.1",
    programs: { containerd: "2.0.11", runc: "1.3.6", "cni-plugins": "1.9.1", crictl: "1.34.0", etcd: "3.6.14" },
    cgroupV1: true,
    removedFlags: { kubelet: ["cloud-config", "register-schedulable"] },
  },
  35: {
    pause: "3.10.1",
    coredns: "v1.13.1",
    programs: { containerd: "2.2.7", runc: "1.3.6", "cni-plugins": "1.9.1", crictl: "1.35.0", etcd: "3.6.14" },
    cgroupV1: false,
    removedFlags: { kubelet: ["pod-infra-container-image"] },
  },
  36: {
    pause: "3.10.2",
    coredns: "v1.14.2",
    programs: { containerd: "2.3.4", runc: "1.4.3", "cni-plugins": "1.9.1", crictl: "1.36.0", etcd: "3.6.14" },
    cgroupV1: false,
    removedFlags: {},
  },
};

const SUPPORTED = Object.keys(MINORS).map(Number);
export const OLDEST_MINOR = Math.min(...SUPPORTED);
export const NEWEST_MINOR = Math.max(...SUPPORTED);
export const SUPPORTED_RANGE = `1.${OLDEST_MINOR} to 1.${NEWEST_MINOR}`;

export function minorNumber(version: string): number {
  return Number(version.split(".")[1]);
}

export function isSupported(version: string): boolean {
  return version.startsWith("1.") && minorNumber(version) in MINORS;
}

export function minorOf(version: string): Minor {
  const minor = MINORS[minorNumber(version)];
  if (!minor) throw new Error(`Kubernetes ${version} is not in the version table`);
  return minor;
}

/** The minor that no longer takes a flag, if `version` is that one or later. With no version yet, the oldest. */
export function removedIn(program: string, flag: string, version: string | undefined): number | undefined {
  const upTo = version === undefined ? OLDEST_MINOR : minorNumber(version);
  return SUPPORTED.find((minor) => minor <= upTo && MINORS[minor]?.removedFlags[program]?.includes(flag));
}

/** Why a node's program may not run against this API server, by Kubernetes' version skew policy. */
export function skewProblem(version: string, apiVersion: string): string | undefined {
  const behind = minorNumber(apiVersion) - minorNumber(version);
  if (behind < 0) return `${version} is newer than the cluster's ${apiVersion}`;
  if (behind > 3) return `${version} is more than three minor versions behind the cluster's ${apiVersion}`;
  return undefined;
}

/** etcd 3.5 knows only the experimental names, 3.7 only the plain ones, and 3.6 both. */
export function etcdFlagsFor(version: string): Record<string, string | boolean> {
  return version.startsWith("3.5.")
    ? { "experimental-initial-corrupt-check": true, "experimental-watch-progress-notify-interval": "5s" }
    : { "feature-gates": "InitialCorruptCheck=true", "watch-progress-notify-interval": "5s" };
}

/** A tag cannot hold the + of a build's suffix. */
export function kubernetesImage(repository: string, name: string, version: string | undefined): string {
  return `${repository}/${name}:v${version?.replace("+", "_")}`;
}
