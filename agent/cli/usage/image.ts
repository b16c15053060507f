import type { Command } from "commander";
import type { Define } from "./define.ts";
import { CONFIG_OPTION } from "./define.ts";

const ARCH_OPTION = ["--arch <arch>", "amd64 or arm64 (default: the image's, else this machine's)"] as const;
const PULL_OPTION = [
  "--no-pull",
  "pull no image from a registry; those under [runtime.images] are still taken",
] as const;
const IMAGE_OPTION = [
  "--image <name>",
  "one more image to pull; may repeat",
  (name: string, earlier: string[] = []): string[] => [...earlier, name],
] as const;

export function imageCommands(program: Command, define: Define): void {
  define(program, "bake", () => import("../commands/bake.ts"), "bake")
    .description("prepare a VM image, so that its first boot downloads and installs nothing")
    .option(...CONFIG_OPTION)
    .option("--root <directory>", "bake into the image that is mounted there, and not into this machine")
    .option(...ARCH_OPTION)
    .option("--as-kubeadm", "also install a `kubeadm` whose `join` runs the agent")
    .option("--agent <file>", "the agent to install (default: this one)")
    .option("--bundle <file>", "take everything from this bundle, with FILE.sha256 beside it or #sha256=HEX after it")
    .option(...IMAGE_OPTION)
    .option(...PULL_OPTION);
  define(program, "bundle <file>", () => import("../commands/bundle.ts"), "bundle")
    .description("pack all artifacts and images into one file, for a site with no internet")
    .option(...CONFIG_OPTION)
    .option(...ARCH_OPTION)
    .option(...IMAGE_OPTION)
    .option(...PULL_OPTION);
}
