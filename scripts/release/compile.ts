import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { execa } from "execa";
import { ARCHITECTURES, type Architecture, FOREIGN_BUN, NATIVE } from "./architectures.ts";
import { commitOf, PROJECT } from "./source.ts";

const FLAGS = [
  "--compile",
  // Bytecode, and a chunk for each command, bring start-up from 200 ms to about 15.
  ...["--minify", "--bytecode", "--format=esm", "--splitting", "--sourcemap"],
  // Most code runs once, so compiling it early wastes a quarter of a run's CPU. Much higher slows a large config.
  "--compile-jit-policy=20",
  // Without --aot this drops only Bun's own command-line tools, 70 MB, and none of the APIs.
  "--trim",
  // Otherwise the binary would take settings, and run code, from whatever directory root starts it in.
  ...["--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"],
  "--compile-exec-argv=--use-system-ca",
];

export async function compile(binary: string, architecture: Architecture = NATIVE): Promise<void> {
  const commit = await commitOf(PROJECT);
  const stamp = `--define=BUILD_COMMIT=${commit ? JSON.stringify(commit.name) : "undefined"}`;
  const cross =
    architecture === NATIVE
      ? []
      : [`--target=${ARCHITECTURES[architecture].target}`, `--compile-executable-path=${FOREIGN_BUN}`];
  await execa(process.execPath, ["build", ...FLAGS, stamp, ...cross, "agent/main.ts", `--outfile=${binary}`], {
    cwd: PROJECT,
    stdout: "ignore",
    stderr: "inherit",
  });
  // The binary holds its own source maps.
  for await (const map of new Bun.Glob("*.map").scan({ cwd: dirname(binary), absolute: true })) await rm(map);
}
