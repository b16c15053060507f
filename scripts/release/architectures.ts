import { join } from "node:path";
import { PROJECT } from "./source.ts";

/** By Debian's names. `machine` is the name that the kernel, qemu and the toolchains use. */
export const ARCHITECTURES = {
  amd64: { target: "bun-linux-x64", machine: "x86_64" },
  arm64: { target: "bun-linux-arm64", machine: "aarch64" },
};

export type Architecture = keyof typeof ARCHITECTURES;

export const NATIVE: Architecture = process.arch === "arm64" ? "arm64" : "amd64";
export const FOREIGN: Architecture = NATIVE === "arm64" ? "amd64" : "arm64";

/** Where `scripts/install-bun --cross` puts the other architecture's Bun. */
export const FOREIGN_BUN = join(PROJECT, `.tools/bun-cross-${Bun.version}`);
