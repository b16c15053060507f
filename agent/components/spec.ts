import { clusterRanges } from "../config/cluster-ranges.ts";
import { hostProvider } from "../config/network-charts.ts";
import { runsFlannelUnit } from "../config/rules/flannel.ts";
import { joinsCluster } from "../config/rules/growth.ts";
import type { Config } from "../config/schema/index.ts";
import { DEFAULT_VERSION, minorNumber, minorOf, skewProblem } from "../config/versions.ts";
import { type AddressChoice, chooseAddress } from "../facts/address.ts";
import { withBundles } from "../facts/bundles.ts";
import type { ApiServer, ClusterFacts, ClusterSettings } from "../facts/cluster.ts";
import { familiesOf, type Survey } from "../facts/survey.ts";
import { addressBits, type Family, familyOf, hostPort, nthAddress, prefixLength } from "../lib/cidr.ts";

/** The node as it should be: the config, with its gaps filled from the pins, the cluster and the defaults. */
export interface NodeSpec extends Survey {
  facts: ClusterFacts;
  /** What the cluster tells its nodes. A control plane takes it from its own config. */
  published?: ClusterSettings;
  /** While this is false, what the cluster may yet publish holds its default, and resources that use it are provisional. */
  clusterKnown: boolean;
  version?: string;

  ip: string;
  /** As chosen before the cluster was asked; `address` may have gained a second family since. */
  firstAddresses: string[];
  families: Family[];
  api?: Omit<ApiServer, "ca">;
  /** For a control plane: its own API server, and the one that other nodes are told of. */
  localApi: string;
  sharedApi: string;

  podCidrs?: string[];
  serviceCidrs?: string[];
  dnsAddresses?: string[];
  dnsDomain: string;
  imageRepository: string;
  pauseImage?: string;
  provider: "flannel" | "bridge" | "none";
  kubeProxy: { run: "unit" | "cluster" | "none"; mode: NonNullable<Config["kube_proxy"]["mode"]> };
  externalCloud: boolean;
  /** Whether the kubelet asks the cluster for its serving certificate. */
  servingFromCa: boolean;
  /** A control plane that issues its kubelet's instead. */
  issuesServing: boolean;
}

const DNS_HOST_NUMBER = 10;
const DEFAULT_DOMAIN = "cluster.local";
const DEFAULT_REPOSITORY = "registry.k8s.io";

export function specOf(survey: Survey, facts: ClusterFacts): NodeSpec {
  const { pins } = survey;
  const config = withJoin(survey.config, facts.joinedAt);
  const { kubernetes, kube_proxy: kubeProxy, control_plane: plane } = config;
  const isWorker = config.role === "worker";
  const families = familiesOf(config, facts);
  const address = addressFor(survey, families);
  const ip = address.ips[0] ?? "";

  const published = isWorker ? facts.settings : ownSettings(survey, familyOf(ip));
  const version =
    kubernetes.version ??
    config.artifacts.kubelet?.version ??
    pins?.versions.kubernetes ??
    versionForData(facts.dataVersions?.kubernetes, survey.baked?.kubernetes) ??
    bakedVersion(survey, isWorker ? facts.version : undefined) ??
    (isWorker ? facts.version : DEFAULT_VERSION);
  const serviceCidrs = kubernetes.service_cidr ?? published?.serviceCidrs;
  const imageRepository = kubernetes.image_repository ?? published?.imageRepository ?? DEFAULT_REPOSITORY;
  const knowsImages = version && (published || kubernetes.image_repository);
  const apiAt = (host: string): string => `https://${hostPort(host, plane.port)}`;

  return {
    ...survey,
    config,
    baked: withBundles(survey, version),
    facts,
    published,
    clusterKnown: published !== undefined,
    version,
    address,
    ip,
    firstAddresses: survey.address.ips,
    families: families ?? address.ips.map(familyOf),
    api: isWorker ? workersApi(config, facts) : { server: apiAt(ip) },
    localApi: apiAt(ip),
    // Every control plane must publish the same one.
    sharedApi:
      plane.endpoint ??
      facts.sharedApi ??
      (joinsCluster(config) ? config.join.endpoint : undefined) ??
      apiAt(config.etcd.members[0]?.host ?? ip),
    podCidrs: kubernetes.pod_cidr ?? published?.podCidrs,
    serviceCidrs,
    dnsAddresses: kubernetes.dns_address ?? published?.dnsAddresses ?? usualDnsAddress(serviceCidrs),
    dnsDomain: kubernetes.dns_domain ?? published?.dnsDomain ?? DEFAULT_DOMAIN,
    imageRepository,
    pauseImage:
      config.runtime.pause_image ?? (knowsImages ? `${imageRepository}/pause:${minorOf(version).pause}` : undefined),
    // The default is no provider: on such a cluster, a bridge would pass the proof and reach nothing.
    provider:
      hostProvider(config.network.provider) ??
      (runsFlannelUnit(config) ? "flannel" : undefined) ??
      among(published?.networkProvider, "flannel", "bridge") ??
      "none",
    kubeProxy: {
      run: kubeProxy.run === "auto" ? kubeProxyByDefault(config, published?.kubeProxyMode) : kubeProxy.run,
      mode: kubeProxy.mode ?? among(published?.kubeProxyMode, "nftables", "ipvs") ?? "iptables",
    },
    externalCloud: kubernetes.cloud_provider
      ? kubernetes.cloud_provider === "external"
      : (published?.externalCloud ?? false),
    servingFromCa: Boolean(config.kubelet.config.serverTLSBootstrap ?? published?.servingFromCa),
    issuesServing: survey.canSign && published?.servingFromCa === true && !hasOwnServing(config),
  };
}

export function hasOwnServing({ kubelet }: Config): boolean {
  return "tlsCertFile" in kubelet.config || "tls-cert-file" in kubelet.flags;
}

function withJoin(config: Config, endpoint: string | undefined): Config {
  return endpoint && !config.join.endpoint ? { ...config, join: { ...config.join, endpoint } } : config;
}

function workersApi({ balancer }: Config, { api }: ClusterFacts): NodeSpec["api"] {
  // No API server's certificate covers loopback, but all have this name.
  return api && balancer.enabled
    ? { server: `https://127.0.0.1:${balancer.port}`, serverName: api.serverName ?? "kubernetes" }
    : api;
}

function ownSettings({ config, canSign }: Survey, family: Family): ClusterSettings {
  const { kubernetes, network, kube_proxy: kubeProxy, kubelet } = config;
  const ranges = clusterRanges(config, family);
  return {
    ...ranges,
    dnsAddresses: kubernetes.dns_address ?? usualDnsAddress(ranges.serviceCidrs),
    dnsDomain: kubernetes.dns_domain ?? DEFAULT_DOMAIN,
    imageRepository: kubernetes.image_repository ?? DEFAULT_REPOSITORY,
    // With flannel as a unit, workers get no provider, as they cannot reach etcd.
    networkProvider: runsFlannelUnit(config) ? "flannel-unit" : (network.provider ?? "flannel"),
    kubeProxyMode: kubeProxy.run === "auto" || kubeProxy.run === "unit" ? (kubeProxy.mode ?? "iptables") : undefined,
    externalCloud: kubernetes.cloud_provider === "external",
    servingFromCa: Boolean(kubelet.config.serverTLSBootstrap ?? canSign),
  };
}

function usualDnsAddress([range]: string[] = []): string[] | undefined {
  const fits = range && 2 ** (addressBits(familyOf(range)) - prefixLength(range)) > DNS_HOST_NUMBER;
  return fits ? [nthAddress(range, DNS_HOST_NUMBER)] : undefined;
}

function kubeProxyByDefault(
  { role, kube_proxy: own, artifacts }: Config,
  publishedMode: string | undefined,
): NodeSpec["kubeProxy"]["run"] {
  if (artifacts["kube-proxy"]?.enabled === false) return role === "worker" ? "none" : "cluster";
  const wanted = own.token ?? own.kubeconfig ?? among(publishedMode, "iptables", "nftables", "ipvs");
  return wanted ? "unit" : "none";
}

/** The first address was chosen before the cluster's IP families were known. It stays, and a second may be added. */
function addressFor({ network, options, address }: Survey, families: Family[] | undefined): AddressChoice {
  if ([options.families, address.ips.map(familyOf)].some((known) => String(known) === String(families))) return address;
  const { choice } = chooseAddress(network, {
    ...options,
    families,
    pinned: [...address.ips, ...(options.pinned ?? [])],
  });
  const warning = `the cluster uses IPv${families?.[0]}, and this host has no such address`;
  return choice ?? { ...address, warnings: [...address.warnings, warning] };
}

function among<const T extends string>(value: string | undefined, ...choices: T[]): T | undefined {
  return choices.find((choice) => choice === value);
}

function bakedVersion({ baked }: Survey, clusterVersion: string | undefined): string | undefined {
  return baked && !(clusterVersion && skewProblem(baked.kubernetes, clusterVersion)) ? baked.kubernetes : undefined;
}

/** Keeps the data's minor version, and prefers the baked patch of it. */
export function versionForData(ofData: string | undefined, baked: string | undefined): string | undefined {
  return ofData && baked && minorNumber(baked) === minorNumber(ofData) ? baked : ofData;
}

/** The host no longer has the address that the node's running services use. */
export function hasLostAddress({ pins, network }: NodeSpec): boolean {
  const former = pins?.addresses?.[0];
  return former !== undefined && !network.interfaces.some(({ addresses }) => addresses.some(({ ip }) => ip === former));
}
