import { type Family, familyOf } from "../cidr.ts";
import type { Waiter } from "../clients/patience.ts";
import { checkConfig, settle } from "../config/check.ts";
import type { ConfigDocument } from "../config/document.ts";
import { parseKubeconfig } from "../config/kubeconfig.ts";
import { formatKey, type KeyPath, refuse } from "../config/problems.ts";
import { readReferenced } from "../config/referenced.ts";
import type { Config } from "../config/schema/index.ts";
import { isNodeName, NODE_NAME_RULE } from "../config/schema/node.ts";
import { EXAMPLE_VARIABLES, type Variables } from "../config/variables.ts";
import { unique, valueAt } from "../data.ts";
import { type AddressChoice, type AddressWishes, waitForAddress } from "./address.ts";
import type { ClusterFacts } from "./cluster.ts";
import { type HostFacts, readHost } from "./host.ts";
import { acceptsRouterAds, type Installed, readInstalled } from "./installed.ts";
import { type HostNetwork, hostSubnets } from "./network.ts";

/** What was settled at the node's first success, and stays so until the config says otherwise. */
export interface Pins {
  name: string;
  /** `node.name` as it was written, variables and all. */
  nameSetting?: string;
  addresses: string[];
  /** By artifact, and `kubernetes`. */
  versions: Record<string, string>;
}

/** The config and all that the host says about itself: what a run knows before it asks the cluster. */
export interface Survey {
  config: Config;
  /** A key with its file and line, for messages. */
  cite(path: KeyPath): string;
  name: string;
  nameSetting?: string;
  host: HostFacts;
  installed: Installed;
  network: HostNetwork;
  wishes: AddressWishes;
  address: AddressChoice;
  acceptsRouterAds: boolean;
  pins?: Pins;
  warnings: string[];
}

export interface Known {
  pins?: Pins;
  facts: ClusterFacts;
  joined: boolean;
}

/** `patient` waits for an address that has not arrived yet. */
export async function surveyNode(
  document: ConfigDocument,
  known: Known,
  waiter: Waiter,
  patient: boolean,
): Promise<Survey> {
  const { pins, joined } = known;
  // Variables need the address and the address needs the config, so the config is read twice.
  const draft = checkConfig(document, EXAMPLE_VARIABLES, { joined }).config;
  const wishes = await addressWishes(draft, known);
  const [host, installed, { choice: address, network }] = await Promise.all([
    readHost(),
    readInstalled(unique(["containerd", "ctr", "runc", ...Object.keys(draft.artifacts)])),
    waitForAddress(wishes, { ...waiter, timeoutMs: patient ? draft.node.address_timeout : 0 }),
  ]);

  const circumstances = { joined, version: pins?.versions.kubernetes, hostSubnets: hostSubnets(network) };
  const { config, warnings } = checkConfig(document, variablesOf(host, address), circumstances);
  const nameSetting = valueAt(document.data, ["node", "name"]) as string | undefined;
  return {
    config,
    cite(path) {
      const place = document.placeOf(path);
      return `${formatKey(path)}${place ? ` in ${place.file}:${place.line}` : ""}`;
    },
    name: chooseName(document, config.node.name ?? host.hostname.toLowerCase(), nameSetting, pins),
    nameSetting,
    host,
    installed,
    network,
    wishes,
    address,
    acceptsRouterAds: await acceptsRouterAds(address.interface),
    pins,
    warnings,
  };
}

export function familiesOf(config: Config, { settings }: ClusterFacts): Family[] | undefined {
  const { service_cidr: services, pod_cidr: pods } = config.kubernetes;
  return (services ?? settings?.serviceCidrs ?? pods ?? settings?.podCidrs)?.map(familyOf);
}

async function addressWishes(config: Config, { pins, facts }: Known): Promise<AddressWishes> {
  const { node, join } = config;
  const server = join.endpoint ?? facts.api?.server ?? (await serverInKubeconfig(join.kubeconfig));
  return {
    ips: node.ip,
    interface: node.interface,
    subnets: node.subnets,
    apiHost: server && new URL(server).hostname.replace(/^\[|\]$/g, ""),
    families: familiesOf(config, facts),
    pinned: pins?.addresses,
  };
}

async function serverInKubeconfig(kubeconfig: string | undefined): Promise<string | undefined> {
  if (!kubeconfig) return undefined;
  const text = await readReferenced(kubeconfig, "join.kubeconfig");
  try {
    return parseKubeconfig(text).server;
  } catch {
    // The join says what is wrong with it.
    return undefined;
  }
}

function variablesOf(host: HostFacts, address: AddressChoice): Variables {
  const ip = address.ips[0] ?? "";
  return {
    ip,
    ip_dashed: ip.replace(/[.:]/g, "-").replace(/^-|-$/g, (edge) => `0${edge}0`),
    interface: address.interface,
    hostname: host.hostname,
    arch: host.arch,
    machine_id: host.machineId,
  } satisfies typeof EXAMPLE_VARIABLES;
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
    settle(document, [refuse(path, `this node joined as ${pins.name}, and a Node cannot be renamed`)]);
  }
  if (pins) return pins.name;
  if (!isNodeName(wanted)) {
    settle(document, [
      refuse(path, `missing, and the hostname ${JSON.stringify(wanted)} will not do; expected ${NODE_NAME_RULE}`),
    ]);
  }
  return wanted;
}
