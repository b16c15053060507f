import { chmod, copyFile, mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { version } from "../../package.json" with { type: "json" };
import type { Architecture } from "./architectures.ts";
import { commitOf, PROJECT } from "./source.ts";

export interface DebOptions {
  binary: string;
  architecture: Architecture;
  directory: string;
  /** Trades size for time. */
  fast?: boolean;
}

const COMPLETIONS = {
  bash: "usr/share/bash-completion/completions/agent",
  zsh: "usr/share/zsh/vendor-completions/_agent",
  fish: "usr/share/fish/vendor_completions.d/agent.fish",
};
/** To dpkg, 1.0.0~rc.1 comes before 1.0.0, and 1.0.0-rc.1 after it. */
const DEB_VERSION = version.replace("-", "~");

/** Gives the package's path. */
export async function buildDeb({ binary, architecture, directory, fast }: DebOptions): Promise<string> {
  const deb = join(directory, `node-agent_${DEB_VERSION}_${architecture}.deb`);
  const root = await mkdtemp(join(tmpdir(), "node-agent-deb-"));
  try {
    await addPayload(root, binary);
    await addControlFiles(root, architecture);
    // Whatever the builder's umask.
    await execa("chmod", ["-R", "u=rwX,go=rX,a-s", root]);
    // A release takes xz, since Debian 11 cannot unpack zstd.
    const compression = fast ? ["-Zzstd", "-z1"] : ["-Zxz"];
    const commit = await commitOf(PROJECT);
    await execa("dpkg-deb", ["--root-owner-group", ...compression, "--build", root, deb], {
      env: commit && { SOURCE_DATE_EPOCH: commit.epochSeconds },
    });
    return deb;
  } finally {
    await rm(root, { recursive: true });
  }
}

async function addPayload(root: string, binary: string): Promise<void> {
  await addProgram(binary, join(root, "usr/bin/agent"));
  const unit = await readFile(join(PROJECT, "units/node-agent.service"), "utf8");
  await Bun.write(
    join(root, "usr/lib/systemd/system/node-agent.service"),
    unit.replaceAll("/usr/local/bin/agent", "/usr/bin/agent"),
  );
  for (const [shell, path] of Object.entries(COMPLETIONS)) {
    // From the source, since the binary may be for another architecture.
    const { stdout } = await execa(process.execPath, [join(PROJECT, "agent/main.ts"), "completion", shell]);
    await Bun.write(join(root, path), `${stdout}\n`);
  }
}

async function addControlFiles(root: string, architecture: Architecture): Promise<void> {
  const { stdout: usage } = await execa("du", ["--summarize", "--apparent-size", "--block-size=1K", root]);
  const source = join(import.meta.dir, "debian");
  for (const script of ["postinst", "prerm", "postrm"]) {
    await addProgram(join(source, script), join(root, "DEBIAN", script));
  }
  const control = (await readFile(join(source, "control"), "utf8"))
    .replace("@VERSION@", DEB_VERSION)
    .replace("@ARCHITECTURE@", architecture)
    .replace("@KIBIBYTES@", String(Number.parseInt(usage, 10)));
  await writeFile(join(root, "DEBIAN/control"), control);
}

async function addProgram(source: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  await copyFile(source, target);
  await chmod(target, 0o755);
}
