import { existsSync } from "node:fs";
import { ARCHITECTURES, type Architecture, NATIVE } from "./architectures.ts";

/** The command that runs this binary here. Nothing if that takes an emulator which is not installed. */
export function launcherOf(binary: string, architecture: Architecture): [string, ...string[]] | undefined {
  if (architecture === NATIVE) return [binary];
  const { machine } = ARCHITECTURES[architecture];
  const qemu = Bun.which(`qemu-${machine}`);
  const libraries = `/usr/${machine}-linux-gnu`;
  return qemu && existsSync(`${libraries}/lib/libc.so.6`) ? [qemu, "-L", libraries, binary] : undefined;
}

export function emulatorPackages(architecture: Architecture): string {
  return `qemu-user and libc6-${architecture}-cross`;
}
