import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { NODES_DIR, nodeDir } from "../layout.ts";

export interface NodeOptions {
  /** As in VirtualBox: eth0 is 10.0.2.15 on every node and holds the default route; the lab's network is on eth1. */
  secondInterface?: boolean;
  /** "image", the default, is Debian's containerd and runc, installed but neither enabled nor started. */
  containerd?: "image" | "none";
  /** Whether containerd's store already holds the lab's images. Default: true. */
  images?: boolean;
  /** `true` is dual stack. */
  ipv6?: boolean | "only";
  /** Loop devices of the host. The node has these, and can open no other disk, nor run a privileged pod. */
  disks?: string[];
  /** Default: the node's name in the lab, which no other node may have. */
  hostname?: string;
  /** It gets the lowest free address from this one on. */
  firstHost?: number;
}

/** Kept on disk, so that a later command can pick up a node that an earlier one booted. */
export interface NodeRecord {
  version: 1;
  name: string;
  /** The last part of its addresses. */
  host: number;
  options: NodeOptions;
}

const FIRST_HOST = 11;

/** Synchronous, so that nodes that boot side by side cannot claim one name or address. */
export function claimNode(name: string, options: NodeOptions): NodeRecord {
  if (!/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/.test(name)) {
    throw new Error(`"${name}" cannot name a node: use lower-case letters, digits, dots and hyphens.`);
  }
  if (existsSync(nodeDir(name))) throw new Error(`The lab already has a node named ${name}.`);
  const taken = new Set(nodeRecords().map((record) => record.host));
  let host = options.firstHost ?? FIRST_HOST;
  while (taken.has(host)) host++;
  const record: NodeRecord = { version: 1, name, host, options };
  mkdirSync(nodeDir(name), { recursive: true });
  writeFileSync(join(nodeDir(name), "node.json"), JSON.stringify(record));
  return record;
}

export function hostnameOf({ name, options }: NodeRecord): string {
  return options.hostname ?? name;
}

export function nodeRecords(): NodeRecord[] {
  if (!existsSync(NODES_DIR)) return [];
  return readdirSync(NODES_DIR)
    .map((name) => join(nodeDir(name), "node.json"))
    .filter((file) => existsSync(file))
    .map((file) => JSON.parse(readFileSync(file, "utf8")));
}
