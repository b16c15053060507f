// Synchronous throughout: it runs in exit handlers, and no test may carry on while its lab is taken apart.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { mustSync, signalIfAlive } from "./command.ts";
import { GATEWAY_NAMESPACE, LIVE_DIR, NODES_DIR, nodeDir, nodeId, PREFIX, RUN_DIR } from "./layout.ts";

/** A link to the runc that started the nodes, so that teardown needs no build. */
export const RUNC_LINK = join(RUN_DIR, "runc");
const RUNC_STATE = join(RUN_DIR, "containers");
export const RUNC = [RUNC_LINK, "--root", RUNC_STATE];

/** Removes whatever a lab has left on this machine, however it ended. The caller holds the lock. */
export function tearDown(): void {
  const ids = [...list(RUNC_STATE), ...list("/run/netns")].filter((id) => id.startsWith(`${PREFIX}-`));
  const names = new Set([...list(NODES_DIR), ...ids.map((id) => id.slice(PREFIX.length + 1))]);
  for (const name of names) destroyNode(name);
  removeNamespace(GATEWAY_NAMESPACE);
  mustSync(["rm", "-rf", "--one-file-system", LIVE_DIR, RUN_DIR]);
}

export function destroyNode(name: string): void {
  powerOff(name);
  const root = join(nodeDir(name), "root");
  // Unmounting flushes the disk, so first drop the data that nobody will read again.
  mustSync(discardWritesArgv(name));
  if (isMounted(root)) mustSync(["umount", "--lazy", root]);
  rmSync(nodeDir(name), { recursive: true, force: true });
}

export function powerOff(name: string): void {
  if (existsSync(join(RUNC_STATE, nodeId(name)))) mustSync(killContainerArgv(name));
  removeNamespace(nodeId(name));
}

/** It does nothing for a VM, or for a node that is off. */
export function killContainerArgv(name: string): string[] {
  return [...RUNC, "delete", "--force", nodeId(name)];
}

export function discardWritesArgv(name: string): string[] {
  return ["rm", "-rf", "--one-file-system", join(nodeDir(name), "upper"), join(nodeDir(name), "var")];
}

function removeNamespace(namespace: string): void {
  const path = join("/run/netns", namespace);
  if (!existsSync(path)) return;
  if (isMounted(path)) {
    endProcesses(namespace);
    // The kernel frees a namespace in its own time; the names of its links' peers are needed again at once.
    const links: { ifname: string }[] = JSON.parse(mustSync(["ip", "-n", namespace, "-j", "link", "show"]));
    for (const { ifname } of links) {
      if (/^eth\d$/.test(ifname)) mustSync(["ip", "-n", namespace, "link", "delete", ifname]);
    }
  }
  mustSync(["ip", "netns", "delete", namespace]);
}

function endProcesses(namespace: string): void {
  for (let attempt = 0; attempt < 200; attempt++) {
    const pids = mustSync(["ip", "netns", "pids", namespace]).split("\n").filter(Boolean);
    if (pids.length === 0) return;
    for (const pid of pids) signalIfAlive(Number(pid), "SIGKILL");
    Bun.sleepSync(25);
  }
  throw new Error(`Processes in the network namespace ${namespace} outlive SIGKILL.`);
}

function isMounted(path: string): boolean {
  if (!existsSync(path)) return false;
  return Bun.spawnSync(["mountpoint", "--quiet", path]).success;
}

function list(directory: string): string[] {
  return existsSync(directory) ? readdirSync(directory) : [];
}
