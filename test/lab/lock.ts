import { spawnSync } from "node:child_process";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { LOCK_FILE } from "./layout.ts";

export interface Lock {
  /** The lock lasts while any process holds this descriptor. */
  fd: number;
  /** Changes whom a refused user is told of. */
  passTo(owner: string): void;
  release(): void;
}

export function lockLab(owner: string): Lock {
  const lock = tryLockLab(owner);
  if (!lock) throw new Error(`The lab is in use by ${lockOwner()}.`);
  return lock;
}

export function tryLockLab(owner: string): Lock | undefined {
  requireRoot();
  const fd = openSync(LOCK_FILE, "a", 0o600);
  const flock = spawnSync("flock", ["--nonblock", "3"], { stdio: ["ignore", "ignore", "inherit", fd] });
  if (flock.status !== 0) {
    closeSync(fd);
    if (flock.error) throw flock.error;
    return undefined;
  }
  writeFileSync(LOCK_FILE, owner);
  return { fd, passTo: (next) => writeFileSync(LOCK_FILE, next), release: () => closeSync(fd) };
}

export function lockOwner(): string {
  return readFileSync(LOCK_FILE, "utf8");
}

function requireRoot(): void {
  if (process.getuid?.() !== 0) throw new Error("The lab needs root: its nodes are namespaces, mounts and cgroups.");
}
