// Builds dist/release/: a binary and a .deb for each architecture, and last, so that it marks a whole release, SHA256SUMS.
import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { ARCHITECTURES, type Architecture } from "./release/architectures.ts";
import { compile } from "./release/compile.ts";
import { buildDeb } from "./release/deb.ts";
import { emulatorPackages, launcherOf } from "./release/launch.ts";
import { PROJECT } from "./release/source.ts";

if (!Bun.which("dpkg-deb")) {
  console.error("The packages are built with dpkg-deb. Install dpkg, then run this again.");
  process.exit(1);
}

const directory = join(PROJECT, "dist/release");
await rm(directory, { recursive: true, force: true });
await mkdir(directory, { recursive: true });

for (const architecture of Object.keys(ARCHITECTURES) as Architecture[]) {
  const binary = join(directory, `agent-linux-${architecture}`);
  await compile(binary, architecture);
  console.error(`${architecture}: ${await tryOut(binary, architecture)}`);
  await buildDeb({ binary, architecture, directory });
}

const files = (await readdir(directory)).sort();
const { stdout: sums } = await execa("sha256sum", files, { cwd: directory });
await writeFile(join(directory, "SHA256SUMS"), `${sums}\n`);
for (const file of files) {
  console.log(`${(Bun.file(join(directory, file)).size / 1e6).toFixed(1).padStart(6)} MB  dist/release/${file}`);
}

async function tryOut(binary: string, architecture: Architecture): Promise<string> {
  const launcher = launcherOf(binary, architecture);
  if (!launcher) return `built, but NOT RUN for want of ${emulatorPackages(architecture)}`;
  const [program, ...args] = launcher;
  const { stdout } = await execa(program, [...args, "--version"]);
  await execa(program, [...args, "validate", "--config", "-"], { input: 'role = "control-plane"' });
  return `${stdout} starts and validates a config`;
}
