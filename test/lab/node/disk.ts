import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
import { GATEWAY_IP, GATEWAY_IPV6, GATEWAY_NAME, nodeDir } from "../layout.ts";
import { addressOf } from "../network.ts";
import { hostnameOf, type NodeRecord } from "./record.ts";

/** The built directories that a node is put together from. */
export interface NodeParts {
  rootfs: string;
  containerdLayer: string;
  images: string;
  kubernetes: string;
  tools: string;
  /** Absent only while the store itself is being made. */
  store?: string;
  /** A sync on a node's root returns at once. Only a benchmark can tell, as a reboot keeps the host's page cache. */
  skipSyncs?: boolean;
}

/** These hold overlay mounts of their own, which cannot sit on the node's overlay root. */
export const DATA_DIRECTORIES = ["containerd", "kubelet"];

export function rootOf(name: string): string {
  return join(nodeDir(name), "root");
}

export async function createDisk(node: NodeRecord, parts: NodeParts): Promise<void> {
  const directory = nodeDir(node.name);
  const root = rootOf(node.name);
  for (const path of ["upper", "work", "root", ...DATA_DIRECTORIES.map((name) => `var/${name}`)]) {
    await mkdir(join(directory, path), { recursive: true });
  }
  const layers = node.options.containerd === "none" ? [parts.rootfs] : [parts.containerdLayer, parts.rootfs];
  const overlay = `lowerdir=${layers.join(":")},upperdir=${directory}/upper,workdir=${directory}/work`;
  await must(["mount", "-t", "overlay", "-o", parts.skipSyncs ? `${overlay},volatile` : overlay, "overlay", root]);

  const gateway = node.options.ipv6 === "only" ? GATEWAY_IPV6 : GATEWAY_IP;
  const identity = {
    hostname: hostnameOf(node),
    "machine-id": crypto.randomUUID().replaceAll("-", ""),
    hosts: `127.0.0.1 localhost\n::1 localhost\n${addressOf(node)} ${hostnameOf(node)}\n${gateway} ${GATEWAY_NAME}`,
    "resolv.conf": `nameserver ${gateway}`,
  };
  for (const [file, text] of Object.entries(identity)) await writeFile(join(root, "etc", file), `${text}\n`);

  if (parts.store && node.options.images !== false) await linkStore(parts.store, join(directory, "var/containerd"));
}

/** containerd never changes a blob or an unpacked layer, so nodes share those 700 MB and copy only the databases. */
async function linkStore(store: string, target: string): Promise<void> {
  await must(["cp", "--archive", "--link", `${store}/.`, target]);
  const databases = (await must(["find", store, "-maxdepth", "2", "-name", "*.db", "-printf", "%P\\n"])).split("\n");
  for (const file of databases) await must(["cp", "--remove-destination", join(store, file), join(target, file)]);
}
