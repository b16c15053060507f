import { type Family, familyOf, nthAddress } from "../cidr.ts";
import type { Config } from "../config/schema/index.ts";
import { minorOf } from "../config/versions.ts";
import { type AddressChoice, chooseAddress } from "../facts/address.ts";
import type { ClusterFacts } from "../facts/cluster.ts";
import { familiesOf, type Survey } from "../facts/survey.ts";

/** The node as it should be: the config, with its gaps filled from the pins, the cluster and the defaults. */
export interface NodeSpec extends Survey {
  facts: ClusterFacts;
  /** While this is false, what the cluster may yet publish holds its default, and resources that use it are provisional. */
  clusterKnown: boolean;
  version?: string;
  /** As chosen before the cluster was asked; `address` may have gained a second family since. */
  firstAddresses: string[];
  families: Family[];
  podCidrs?: string[];
  serviceCidrs?: string[];
  dnsAddresses?: string[];
  dnsDomain: string;
  pauseImage?: string;
  provider: NonNullable<Config["network"]["provider"]>;
  kubeProxy: { run: "unit" | "cluster" | "none"; mode: NonNullable<Config["kube_proxy"]["mode"]> };
}

const DNS_HOST_NUMBER = 10;

export function specOf(survey: Survey, facts: ClusterFacts): NodeSpec {
  const { config, pins } = survey;
  const { kubernetes, kube_proxy: kubeProxy } = config;
  const published = facts.settings;
  const version = kubernetes.version ?? config.artifacts.kubelet?.version ?? pins?.versions.kubernetes ?? facts.version;
  const serviceCidrs = kubernetes.service_cidr ?? published?.serviceCidrs;
  const repository = kubernetes.image_repository ?? (published && (published.imageRepository ?? "registry.k8s.io"));
  const families = familiesOf(config, facts);
  const address = addressFor(survey, families);

  return {
    ...survey,
    facts,
    clusterKnown: published !== undefined,
    version,
    address,
    firstAddresses: survey.address.ips,
    families: families ?? address.ips.map(familyOf),
    podCidrs: kubernetes.pod_cidr ?? published?.podCidrs,
    serviceCidrs,
    dnsAddresses:
      kubernetes.dns_address ??
      published?.dnsAddresses ??
      serviceCidrs?.slice(0, 1).map((range) => nthAddress(range, DNS_HOST_NUMBER)),
    dnsDomain: kubernetes.dns_domain ?? published?.dnsDomain ?? "cluster.local",
    pauseImage:
      config.runtime.pause_image ?? (repository && version && `${repository}/pause:${minorOf(version).pause}`),
    // On a cluster that names no provider a bridge would pass the proof, and reach nothing.
    provider: config.network.provider ?? among(published?.networkProvider, "flannel", "bridge") ?? "none",
    kubeProxy: {
      run: kubeProxy.run === "auto" ? kubeProxyByDefault(config, published?.kubeProxyMode) : kubeProxy.run,
      mode: kubeProxy.mode ?? among(published?.kubeProxyMode, "nftables", "ipvs") ?? "iptables",
    },
  };
}

function kubeProxyByDefault(
  { kube_proxy: own, artifacts }: Config,
  publishedMode: string | undefined,
): "unit" | "none" {
  if (artifacts["kube-proxy"]?.enabled === false) return "none";
  const wanted = own.token ?? own.kubeconfig ?? among(publishedMode, "iptables", "nftables", "ipvs");
  return wanted ? "unit" : "none";
}

/** The first choice was made before the cluster's families were known. It stands, and may gain a second address. */
function addressFor({ network, wishes, address }: Survey, families: Family[] | undefined): AddressChoice {
  if (String(families) === String(wishes.families) || String(families) === String(address.ips.map(familyOf)))
    return address;
  const { choice } = chooseAddress(network, {
    ...wishes,
    families,
    pinned: [...address.ips, ...(wishes.pinned ?? [])],
  });
  return (
    choice ?? {
      ...address,
      warnings: [...address.warnings, `the cluster uses IPv${families?.[0]}, and this host has no such address`],
    }
  );
}

function among<const T extends string>(value: string | undefined, ...choices: T[]): T | undefined {
  return choices.find((choice) => choice === value);
}
