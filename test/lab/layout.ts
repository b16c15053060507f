import { join, resolve } from "node:path";

export const PROJECT = resolve(import.meta.dir, "../..");
export const LAB_DIR = resolve(process.env.LAB_DIR || "/var/tmp/node-agent-lab");
export const CACHE_DIR = join(LAB_DIR, "cache");
/** Everything that belongs to the running lab. Teardown removes it. */
export const LIVE_DIR = join(LAB_DIR, "live");
export const NODES_DIR = join(LIVE_DIR, "nodes");

// Namespace names are machine-wide, so what guards and tracks them must not depend on LAB_DIR.
export const LOCK_FILE = "/run/node-agent-lab.lock";
export const RUN_DIR = "/run/node-agent-lab";
export const PREFIX = "agent-lab";
export const GATEWAY_NAMESPACE = PREFIX;

/** Set by a runner that tears the lab down itself, so that test files may leave it up for each other. */
export const SHARE_VARIABLE = "LAB_SHARED";

/** Names the file to which tests that wait in a queue add their own times. */
export const TIMES_VARIABLE = "TEST_TIMES";

export const ARCH = process.arch === "arm64" ? "arm64" : "amd64";
export const KUBERNETES_VERSION = "1.34.3";
export const OLDER_VERSIONS = ["1.31.4", "1.32.3", "1.33.4"];
export const BUSYBOX_IMAGE = "lab.test/busybox:1";
export const PAUSE_IMAGE = "registry.k8s.io/pause:3.10.1";

export const GATEWAY_IP = ipv4(1);
export const GATEWAY_IPV6 = ipv6(1);
export const GATEWAY_NAME = "gateway.lab.test";

export function ipv4(host: number): string {
  return `10.77.0.${host}`;
}

export function ipv6(host: number): string {
  return `fd77::${host}`;
}

/** Names the node's network namespace, container and cgroup. */
export function nodeId(name: string): string {
  return `${PREFIX}-${name}`;
}

export function nodeDir(name: string): string {
  return join(NODES_DIR, name);
}
