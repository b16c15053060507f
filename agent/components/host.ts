import { file } from "../resources/file.ts";
import { kernelModule, type SysctlResource, swapOff, sysctl } from "../resources/kernel.ts";
import type { Resource } from "../resources/resource.ts";
import { NOTICE } from "./formats/text.ts";
import type { NodeSpec } from "./spec.ts";

const IPVS_MODULES = ["ip_vs", "ip_vs_rr", "ip_vs_wrr", "ip_vs_sh", "nf_conntrack"];

export function kernelModules({ kubeProxy }: NodeSpec): string[] {
  return ["overlay", "br_netfilter", ...(kubeProxy.run === "unit" && kubeProxy.mode === "ipvs" ? IPVS_MODULES : [])];
}

export function host(node: NodeSpec): Resource[] {
  const modules = kernelModules(node).map(kernelModule);
  const required = networkSettings(node, modules);
  // Each container and each followed log takes an inotify instance, and the defaults run out.
  const floors = [
    sysctl("fs/inotify/max_user_instances", "8192", { floor: true }),
    sysctl("fs/inotify/max_user_watches", "1048576", { floor: true }),
  ];
  const persist = (path: string, settings: SysctlResource[], prefix = ""): Resource =>
    file(path, NOTICE + settings.map(({ key, value }) => `${prefix}${dotted(key)} = ${value}\n`).join(""));

  return [
    ...modules,
    file("/etc/modules-load.d/node-agent.conf", NOTICE + modules.map(({ name }) => `${name}\n`).join("")),
    ...required,
    ...floors,
    // The last file to name a key wins: hardening files must not turn forwarding off, and an admin's limits must stand.
    persist("/etc/sysctl.d/zz-node-agent.conf", required),
    persist("/etc/sysctl.d/10-node-agent-limits.conf", floors, "-"),
    ...(node.config.host.swap === "off" ? [swapOff()] : []),
  ];
}

function networkSettings(node: NodeSpec, modules: Resource[]): SysctlResource[] {
  const ipv4 = [
    sysctl("net/ipv4/ip_forward", "1"),
    sysctl("net/bridge/bridge-nf-call-iptables", "1", { needs: modules }),
  ];
  if (!node.families.includes(6)) return ipv4;
  // A host that forwards ignores router advertisements, and would lose its default route.
  const keepRoutes = node.acceptsRouterAds ? [sysctl(`net/ipv6/conf/${node.address.interface}/accept_ra`, "2")] : [];
  return [
    ...ipv4,
    ...keepRoutes,
    sysctl("net/ipv6/conf/all/forwarding", "1", { needs: keepRoutes }),
    sysctl("net/bridge/bridge-nf-call-ip6tables", "1", { needs: modules }),
  ];
}

/** In sysctl.d's dotted form, a dot within a name is written as a slash. */
function dotted(key: string): string {
  return key.replace(/[./]/g, (mark) => (mark === "/" ? "." : "/"));
}
