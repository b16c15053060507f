import { must, withCleanEnv } from "./command.ts";
import { GATEWAY_IP, GATEWAY_IPV6, GATEWAY_NAMESPACE, ipv4, ipv6, nodeId } from "./layout.ts";
import { type NodeRecord, nodeRecords } from "./node/record.ts";

const BRIDGE = "br0";

/** The gateway is a namespace with a bridge and no other link: nothing that a node sends can leave the lab. */
export async function createGateway(): Promise<void> {
  await must(["ip", "netns", "add", GATEWAY_NAMESPACE]);
  await ip(GATEWAY_NAMESPACE, [
    "link set lo up",
    // A bridge with no address of its own takes one from its ports, and changes it as nodes come and go.
    `link add ${BRIDGE} address ${macAddress(1)} type bridge`,
    `address add ${GATEWAY_IP}/24 dev ${BRIDGE}`,
    `address add ${GATEWAY_IPV6}/64 dev ${BRIDGE} nodad`,
    `link set ${BRIDGE} up`,
  ]);
  await must(onGateway(["sysctl", "-w", "net.ipv4.ip_forward=1", "net.ipv6.conf.all.forwarding=1"]));
}

export function onGateway(argv: string[], env?: Record<string, string>): string[] {
  return ["nsenter", `--net=/run/netns/${GATEWAY_NAMESPACE}`, ...withCleanEnv(argv, env)];
}

export function addressOf({ host, options }: NodeRecord): string {
  return options.ipv6 === "only" ? ipv6(host) : ipv4(host);
}

export async function plugIn(node: NodeRecord): Promise<void> {
  const { host, options } = node;
  const namespace = nodeId(node.name);
  const link = options.secondInterface ? "eth1" : "eth0";
  const gatewaySide: string[] = [];
  const nodeSide = ["link set lo up", `link set ${link} up`];

  if (options.secondInterface) {
    // Its far end has no address and is on no bridge, so traffic that picks this interface goes nowhere.
    gatewaySide.push(`link add nat${host} up type veth peer name eth0 netns ${namespace}`);
    nodeSide.push("link set eth0 up", "address add 10.0.2.15/24 dev eth0", "route add default via 10.0.2.2");
  }
  gatewaySide.push(
    `link add node${host} up master ${BRIDGE} type veth peer name ${link} address ${macAddress(host)} netns ${namespace}`,
  );
  if (options.ipv6 !== "only") {
    nodeSide.push(`address add ${ipv4(host)}/24 dev ${link}`);
    if (!options.secondInterface) nodeSide.push(`route add default via ${GATEWAY_IP}`);
  }
  if (options.ipv6) {
    nodeSide.push(`address add ${ipv6(host)}/64 dev ${link} nodad`, `route add default via ${GATEWAY_IPV6}`);
  }

  await must(["ip", "netns", "add", namespace]);
  await ip(GATEWAY_NAMESPACE, gatewaySide);
  await ip(namespace, nodeSide);
  // A new namespace copies this from the host, where a container engine may have set it; a fresh VM has it off.
  await must(["nsenter", `--net=/run/netns/${namespace}`, "sysctl", "-w", "net.ipv4.ip_forward=0"]);
  await copyPodRoutes(node);
}

/** Routes a node's pod range on the gateway, as a cloud's route table would. */
export async function routePods(node: NodeRecord, podCidr: string): Promise<void> {
  const via = podCidr.includes(":") ? ipv6(node.host) : ipv4(node.host);
  await ip(GATEWAY_NAMESPACE, [`route replace ${podCidr} via ${via}`]);
  // A node that is still booting refuses, and copies the routes itself once it is plugged in.
  await Promise.allSettled(nodeRecords().map(copyPodRoutes));
}

export async function forgetPodRoutes({ host }: NodeRecord): Promise<void> {
  await must(["ip", "-n", GATEWAY_NAMESPACE, "-4", "route", "flush", "via", ipv4(host)]);
  await must(["ip", "-n", GATEWAY_NAMESPACE, "-6", "route", "flush", "via", ipv6(host)]);
}

/** A node whose default route leads elsewhere must be told of the other nodes' pod ranges. */
async function copyPodRoutes(node: NodeRecord): Promise<void> {
  if (!node.options.secondInterface || node.options.ipv6 === "only") return;
  const table = await must(["ip", "-n", GATEWAY_NAMESPACE, "-j", "route"]);
  const routes: { dst: string; gateway?: string }[] = JSON.parse(table);
  const commands = routes
    .filter(({ gateway }) => gateway && gateway !== ipv4(node.host))
    .map(({ dst }) => `route replace ${dst} via ${GATEWAY_IP}`);
  if (commands.length > 0) await ip(nodeId(node.name), commands);
}

/** Fixed by address, so that no neighbour's cache goes stale when a node reboots or its address is used again. */
function macAddress(host: number): string {
  return `02:77:00:00:00:${host.toString(16).padStart(2, "0")}`;
}

function ip(namespace: string, commands: string[]): Promise<string> {
  return must(["ip", "-n", namespace, "-batch", "-"], { input: commands.join("\n") });
}
