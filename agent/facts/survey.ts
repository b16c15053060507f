import { statLink } from "../clients/files.ts";
import { checkConfig, reportProblems } from "../config/check.ts";
import { type ConfigDocument, citing } from "../config/document.ts";
import { parseKubeconfig } from "../config/kubeconfig.ts";
import type { ChartNetwork } from "../config/network-charts.ts";
import { type KeyPath, refuse } from "../config/problems.ts";
import { readReferenced } from "../config/referenced.ts";
import { runsEtcd, type Whereabouts } from "../config/rules/etcd.ts";
import type { Config } from "../config/schema/index.ts";
import { isNodeName, NODE_NAME_RULE } from "../config/schema/node.ts";
import { EXAMPLE_VARIABLES, type Variables } from "../config/variables.ts";
import { addressBits, type Family, familyOf, hostOf } from "../lib/cidr.ts";
import { stringsIn, type Table, unique, valueAt } from "../lib/data.ts";
import { CLUSTER_CA, CNI_BIN_DIR, STORE_DIR } from "../lib/paths.ts";
import type { Waiter } from "../lib/retry.ts";
import { type AddressChoice, type AddressOptions, waitForAddress } from "./address.ts";
import type { Baked } from "./baked.ts";
import { readBaked } from "./baked.ts";
import type { Bundles } from "./bundles.ts";
import { readBundles } from "./bundles.ts";
import type { CloudFacts } from "./cloud/cloud.ts";
import type { ClusterFacts } from "./cluster.ts";
import { findDataMount } from "./data-mount.ts";
import { type HostFacts, readHost } from "./host.ts";
import { acceptsRouterAds, type Installed, readContainerdVersion, readInstalled } from "./installed.ts";
import type { KubeadmNode } from "./kubeadm/node.ts";
import { type HostNetwork, hostSubnets, readNetwork } from "./network.ts";
import { readReferences } from "./references.ts";
import type { RotationRecord } from "./rotation.ts";
import { readRotation, withRotation } from "./rotation.ts";
import type { MetadataExposure } from "./user-data/exposure.ts";
import { variablesOf } from "./variables.ts";

/** What was chosen at the node's first success, and stays so until the config says otherwise. */
export interface Pins {
  name: string;
  /** `node.name` as it was written, variables and all. */
  nameSetting?: string;
  addresses: string[];
  /** By artifact, and `kubernetes`. */
  versions: Record<string, string>;
  etcdMount?: string;
  /** The last pod network of ours that the node had. */
  provider?: "flannel" | "bridge" | ChartNetwork;
}

export interface Survey {
  config: Config;
  cite(path: KeyPath): string;
  textOf(textOrPath: string): string;
  /** A program's pass-through config, less the keys that hold variables and so are this node's alone. */
  withoutVariables(program: "kubelet" | "kube_proxy"): Table;
  name: string;
  nameSetting?: string;
  host: HostFacts;
  cloud?: CloudFacts;
  metadata?: MetadataExposure;
  /** The config's files that hold a secret. */
  secretFiles?: string[];
  baked?: Baked;
  bundles?: Bundles;
  /** On a control plane whose keys are being replaced, or once were. */
  rotation?: RotationRecord;
  variables: Variables;
  installed: Installed;
  network: HostNetwork;
  options: AddressOptions;
  address: AddressChoice;
  acceptsRouterAds: boolean;
  etcdMount?: string;
  /** Whether the cluster CA's key is, or will be, on this node. */
  canSign: boolean;
  adopting: boolean;
  /** The kubeadm node that is being adopted, for as long as a failure returns to it. */
  takeover?: KubeadmNode;
  pins?: Pins;
  warnings: string[];
}

export interface Known {
  /** The files that the config names may be ones that this run has yet to write. */
  early?: boolean;
  pins?: Pins;
  facts: ClusterFacts;
  joined: boolean;
  cloud?: CloudFacts;
  adopting: boolean;
}

export async function surveyNode(
  document: ConfigDocument,
  known: Known,
  waiter: Waiter,
  mayWait: boolean,
): Promise<Survey> {
  const { pins, joined, cloud } = known;
  // Variables need the address and the address needs the config, so the config is read twice.
  const draft = checkConfig(
    document,
    { ...EXAMPLE_VARIABLES, private_ip: cloud?.privateIp },
    { joined, onNode: true },
  ).config;
  const options = await addressOptions(draft, known);
  const mayUseOwnContainerd =
    draft.role !== "etcd" &&
    draft.runtime.kind === "containerd" &&
    (draft.artifacts.containerd?.system ?? !pins?.versions.containerd);
  const [containerdVersion, host, baked, bundles, rotation, installed, { choice: address, network }] =
    await Promise.all([
      mayUseOwnContainerd ? readContainerdVersion() : undefined,
      readHost(),
      readBaked(),
      readBundles(),
      draft.role === "control-plane" ? readRotation() : undefined,
      readInstalled(unique(["containerd", "ctr", "runc", ...Object.keys(draft.artifacts)]), [
        STORE_DIR,
        draft.host.bin_dir,
        ...(draft.role === "etcd" ? [] : [CNI_BIN_DIR, draft.kubelet.volume_plugin_dir ?? []].flat()),
      ]),
      waitForAddress(options, { ...waiter, timeoutMs: mayWait ? draft.node.address_timeout : 0 }),
    ]);

  const circumstances = {
    joined,
    onNode: true,
    version: pins?.versions.kubernetes,
    hostSubnets: hostSubnets(network),
    whereabouts: whereaboutsOf({ name: pins?.name ?? draft.node.name ?? "", host, address }),
  };
  const variables = variablesOf(host, address, cloud);
  const { config, warnings } = checkConfig(document, variables, circumstances);
  config.host.bin_dir = binDirectory(config, document, host);
  if (rotation) config.pki = await withRotation(config.pki, rotation, warnings);
  const nameSetting = valueAt(document.data, ["node", "name"]) as string | undefined;
  return {
    config,
    cite: citing(document),
    textOf: await readReferences(config, document).catch((error) => (known.early ? String : Promise.reject(error))),
    withoutVariables(program) {
      const written = Object.entries(valueAt(document.data, [program, "config"]) ?? {});
      return Object.fromEntries(written.filter(([, value]) => !stringsIn(value).some((text) => text.includes("{{"))));
    },
    etcdMount: runsEtcd(config)
      ? (config.etcd.mount_point ?? (await findDataMount(config.etcd.data_dir, pins?.etcdMount)))
      : undefined,
    canSign: config.role === "control-plane" && (await willHaveCaKey(config)),
    adopting: known.adopting,
    name: chooseName(document, config.node.name ?? host.hostname.toLowerCase(), nameSetting, pins),
    nameSetting,
    host,
    cloud,
    baked: baked?.arch === host.arch ? baked : undefined,
    bundles,
    rotation,
    variables,
    installed: { ...installed, containerdVersion },
    network,
    options,
    address,
    acceptsRouterAds: await acceptsRouterAds(address.interface),
    pins,
    warnings,
  };
}

export function familiesOf({ role, kubernetes }: Config, facts: ClusterFacts): Family[] | undefined {
  const { service_cidr: services, pod_cidr: pods } = kubernetes;
  const settings = role === "worker" ? facts.settings : undefined;
  return (services ?? settings?.serviceCidrs ?? pods ?? settings?.podCidrs)?.map(familyOf);
}

export function whereaboutsOf({ name, host, address }: Pick<Survey, "name" | "host" | "address">): Whereabouts {
  const hostname = host.hostname.toLowerCase();
  return { names: unique([name, hostname, hostname.split(".")[0] ?? ""]).filter(Boolean), addresses: address.ips };
}

async function addressOptions(config: Config, { pins, facts, cloud }: Known): Promise<AddressOptions> {
  const { role, node, join, etcd } = config;
  // A control plane chooses its address by the route to an external etcd, or to the cluster that it joins.
  const peer =
    role === "worker"
      ? (join.endpoint ?? facts.api?.server ?? (await serverInKubeconfig(join.kubeconfig)))
      : (etcd.endpoints[0] ?? join.endpoint);
  const undecided = !(node.ip ?? node.interface ?? node.subnets) && role !== "worker";
  return {
    ips: node.ip,
    interface: node.interface,
    subnetsFrom: node.subnets ? undefined : etcd.members.length > 0 ? "etcd.members" : "the cloud",
    subnets:
      node.subnets ??
      (undecided
        ? await preferring([
            ...etcd.members.map(({ host }) => host),
            ...(cloud?.privateIp && !peer ? [cloud.privateIp] : []),
          ])
        : undefined),
    virtualIp: config.control_plane.virtual_ip,
    apiHost: peer && hostOf(peer),
    families: familiesOf(config, facts),
    pinned: pins?.addresses,
  };
}

/** As a filter, the first of `wanted` that this host has. Other addresses come after it. */
async function preferring(wanted: string[]): Promise<string[] | undefined> {
  if (wanted.length === 0) return undefined;
  const own = (await readNetwork()).interfaces.flatMap(({ addresses }) => addresses.map(({ ip }) => ip));
  const found = wanted.find((ip) => own.includes(ip));
  return found ? [`${found}/${addressBits(familyOf(found))}`, "0.0.0.0/0", "::/0"] : undefined;
}

async function willHaveCaKey({ pki }: Config): Promise<boolean> {
  const [certificate, key] = await Promise.all([statLink(CLUSTER_CA), statLink(CLUSTER_CA.replace(/crt$/, "key"))]);
  return Boolean(key ?? pki.ca?.key) || !(certificate ?? pki.ca);
}

async function serverInKubeconfig(kubeconfig: string | undefined): Promise<string | undefined> {
  if (!kubeconfig) return undefined;
  try {
    return parseKubeconfig(await readReferenced(kubeconfig, "join.kubeconfig")).server;
  } catch {
    return undefined;
  }
}

function chooseName(
  document: ConfigDocument,
  wanted: string,
  setting: string | undefined,
  pins: Pins | undefined,
): string {
  const path = ["node", "name"];
  // A new hostname or address does not rename the node; only a new setting asks for that.
  if (pins && setting !== undefined && setting !== pins.nameSetting && wanted !== pins.name) {
    reportProblems(document, [refuse(path, `this node joined as ${pins.name}, and a Node cannot be renamed`)]);
  }
  if (pins) return pins.name;
  if (!isNodeName(wanted)) {
    reportProblems(document, [
      refuse(path, `missing, and the hostname ${JSON.stringify(wanted)} will not do; expected ${NODE_NAME_RULE}`),
    ]);
  }
  return wanted;
}

export function binDirectory(config: Config, document: ConfigDocument, host: HostFacts): string {
  return host.usrReadOnly && valueAt(document.data, ["host", "bin_dir"]) === undefined
    ? "/opt/bin"
    : config.host.bin_dir;
}
