import { randomUUID } from "node:crypto";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
import { LIVE_DIR } from "../layout.ts";

/** A disk for a node's `disks` option. */
export interface LoopDisk extends AsyncDisposable {
  path: string;
  /** Makes the disk larger, as a cloud does. */
  resize(bytes: number): Promise<void>;
  /** Tells the kernel of a first partition that starts at 1 MiB, and gives its path. It writes no table. */
  partition(bytes: number): Promise<string>;
}

/** The kernel frees the device once this process and every node have let go of it, however they end. */
export async function loopDisk(bytes: number): Promise<LoopDisk> {
  const image = join(LIVE_DIR, `disk-${randomUUID()}`);
  await must(["truncate", `--size=${bytes}`, image]);
  const path = await must(["losetup", "--find", "--show", "--partscan", image]);
  const holder = await open(path, "r");
  await must(["losetup", "--detach", path]);
  return {
    path,
    async resize(newBytes: number): Promise<void> {
      await must(["truncate", `--size=${newBytes}`, image]);
      await must(["losetup", "--set-capacity", path]);
    },
    async partition(partitionBytes: number): Promise<string> {
      await must(["addpart", path, "1", "2048", String(partitionBytes / 512)]);
      return `${path}p1`;
    },
    [Symbol.asyncDispose]: () => holder.close(),
  };
}
