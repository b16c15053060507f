import { type Kube, RBAC_LAG_MS, refusedWith, SYSTEM_CONFIG_MAPS } from "../../clients/kube.ts";
import type { ClusterSettings } from "../../facts/cluster.ts";
import { isCidr, isIp } from "../../lib/cidr.ts";
import { isTable, valueAt } from "../../lib/data.ts";
import { Exit, Failure } from "../../lib/errors.ts";
import { Retryable, until, type Waiter } from "../../lib/retry.ts";

const MAPS = ["kubelet-config", "kubeadm-config", "node-agent"];
const INCOMPLETE = "cluster-settings-incomplete";
/** More than any address or range has. */
const LONGEST_ITEM = 64;
const FORBIDDEN = Symbol("forbidden");

export async function readVersion(kube: Kube): Promise<string> {
  const { gitVersion = "" } = await kube.send<{ gitVersion?: string }>("GET", "/version");
  // A vendor's suffix names no upstream release.
  const version = /^v?(\d+\.\d+\.\d+)/.exec(gitVersion)?.[1];
  if (version) return version;
  throw new Failure(Exit.cluster, {
    id: "not-an-api-server",
    summary: `${kube.server} does not give a Kubernetes version`,
    remedy: "Check join.endpoint, and its port.",
  });
}

/**
 * `undefined` if this credential may not read the settings. A starting API server forbids for a moment, so a forbidden
 * ConfigMap keeps its `stored` values.
 */
export async function readSettings(kube: Kube, stored?: ClusterSettings): Promise<ClusterSettings | undefined> {
  return settingsIn(await readMaps(kube), stored);
}

/** As `readSettings`. With nothing stored, it waits until it can read all that the cluster publishes, or none of it. */
export async function awaitSettings(
  kube: Kube,
  stored: ClusterSettings | undefined,
  waiter: Waiter,
  timeoutMs: number,
): Promise<ClusterSettings | undefined> {
  let maps: unknown[] = [];
  await until(waiter, timeoutMs, async () => {
    maps = await readMaps(kube);
    if (!stored) requireAll(maps);
  }).catch((error) => {
    // Another tool's cluster may never publish the rest.
    if (!(error instanceof Retryable) || error.id !== INCOMPLETE || isOurs(maps)) throw error;
  });
  return settingsIn(maps, stored);
}

function readMaps(kube: Kube): Promise<unknown[]> {
  return Promise.all(MAPS.map((name) => readable(kube, `${SYSTEM_CONFIG_MAPS}/${name}`)));
}

function requireAll(maps: unknown[]): void {
  const expected = isOurs(maps) ? MAPS : MAPS.slice(0, 2);
  const unread = expected.filter((_name, index) => !isTable(maps[index]));
  if (unread.length === 0 || !maps.some(isTable)) return;
  const cause = {
    id: INCOMPLETE,
    summary: `only a part of the cluster's settings can be read, without ${unread.join(" and ")} in kube-system`,
    remedy: "Run `agent up` on a control plane, which publishes them.",
  };
  throw new Retryable(Exit.cluster, cause, isOurs(maps) ? undefined : RBAC_LAG_MS);
}

/** The map `node-agent` is forbidden on kubeadm's clusters, whose ClusterConfiguration always has `controllerManager`. */
function isOurs([, kubeadmMap, ownMap]: unknown[]): boolean {
  const config = parseEmbedded(valueAt(kubeadmMap, ["data", "ClusterConfiguration"]));
  const resemblesOurs = valueAt(config, ["etcd", "external"]) && !valueAt(config, ["controllerManager"]);
  return isTable(ownMap) || Boolean(resemblesOurs);
}

function settingsIn(
  [kubeletMap, kubeadmMap, ownMap]: unknown[],
  stored?: ClusterSettings,
): ClusterSettings | undefined {
  if (kubeletMap === FORBIDDEN) return stored && !isGuess(stored) ? stored : undefined;
  if (!kubeletMap) return undefined;
  const kubelet = parseEmbedded(valueAt(kubeletMap, ["data", "kubelet"]));
  const kubeadm = parseEmbedded(valueAt(kubeadmMap, ["data", "ClusterConfiguration"]));
  const unlessForbidden = (map: unknown, fields: ClusterSettings): ClusterSettings =>
    map === FORBIDDEN && stored ? {} : fields;
  return {
    ...stored,
    dnsAddresses: listOf(valueAt(kubelet, ["clusterDNS"]), isIp),
    dnsDomain: word(valueAt(kubelet, ["clusterDomain"])),
    servingFromCa: valueAt(kubelet, ["serverTLSBootstrap"]) === true,
    ...unlessForbidden(kubeadmMap, {
      podCidrs: listOf(valueAt(kubeadm, ["networking", "podSubnet"]), isCidr),
      serviceCidrs: listOf(valueAt(kubeadm, ["networking", "serviceSubnet"]), isCidr),
      imageRepository: word(valueAt(kubeadm, ["imageRepository"])),
    }),
    ...unlessForbidden(ownMap, {
      networkProvider: word(valueAt(ownMap, ["data", "network-provider"])),
      externalCloud: valueAt(ownMap, ["data", "cloud-provider"]) === "external",
      verifiesKubelets: valueAt(ownMap, ["data", "verifies-kubelets"]) === "true" || undefined,
      kubeProxyMode: word(valueAt(ownMap, ["data", "kube-proxy-mode"])),
    }),
  };
}

/** For a cluster that kubeadm did not make: any node may read Services. */
export async function guessSettings(kube: Kube, stored?: ClusterSettings): Promise<ClusterSettings> {
  const dns = await readable(kube, "/api/v1/namespaces/kube-system/services/kube-dns");
  if (dns === FORBIDDEN) return stored ?? {};
  return { ...stored, dnsAddresses: listOf(valueAt(dns, ["spec", "clusterIP"]), isIp) };
}

/** Published settings always say whether the CA signs for kubelets. */
function isGuess({ servingFromCa }: ClusterSettings): boolean {
  return servingFromCa === undefined;
}

function readable(kube: Kube, path: string): Promise<unknown> {
  return kube.get(path).catch((error) => (refusedWith(error, 403) ? FORBIDDEN : Promise.reject(error)));
}

function parseEmbedded(yaml: unknown): unknown {
  try {
    // The fields that are read are plain, and a ConfigMap holds at most 1 MiB. `loadYaml` would take 15 ms of each run.
    const parsed: unknown = Bun.YAML.parse(String(yaml ?? ""));
    return isTable(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** These values end up in files that root reads, so only well-formed ones are taken. */
function listOf(value: unknown, accepts: (item: string) => boolean): string[] | undefined {
  // Aliases can make a short list stand for a huge text, so an item is measured before it is read.
  const items = (typeof value === "string" ? value.split(",").map((item) => item.trim()) : [value].flat()).filter(
    (item): item is string => typeof item === "string" && item.length <= LONGEST_ITEM && accepts(item),
  );
  return items.length > 0 ? items : undefined;
}

function word(value: unknown): string | undefined {
  return typeof value === "string" && /^[\w.:/[\]-]+$/.test(value) ? value : undefined;
}
