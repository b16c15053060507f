import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { must } from "../command.ts";
import { ARCH } from "../layout.ts";
import { cached } from "./cache.ts";
import type { Unpacked } from "./debian.ts";
import { sha256Of } from "./images.ts";
import { KUBERNETES_PROGRAMS, TOOL_VERSIONS } from "./programs.ts";

export type KubernetesProgram = (typeof KUBERNETES_PROGRAMS)[number];

export interface ReleaseFile {
  version: string;
  /** Below the mirror's root: the upstream host, then the upstream path. */
  path: string;
  sha256: string;
}

/** A tree to lay into the mirror, and the artifacts in it. */
export interface Releases<Name extends string> {
  root: string;
  files: Record<Name, ReleaseFile>;
}

interface Plan {
  version: string;
  path: string;
  write(file: string): Promise<unknown>;
  /** The checksum file's name and text, in the project's own way. */
  checksum(name: string, sha256: string): [string, string];
}

export function kubernetesReleases(version: string, programs: string): Promise<Releases<KubernetesProgram>> {
  const plan = (name: string): Plan => ({
    version,
    path: `dl.k8s.io/release/v${version}/bin/linux/${ARCH}/${name}`,
    write: (file) => copyFile(join(programs, "bin", name), file),
    checksum: (file, sha256) => [`${file}.sha256`, sha256],
  });
  const plans = Object.fromEntries(KUBERNETES_PROGRAMS.map((name) => [name, plan(name)]));
  return release(`kubernetes-${version}`, [programs], plans as Record<KubernetesProgram, Plan>);
}

export function containerdRelease(debian: Unpacked): Promise<Releases<"containerd">> {
  const version = debian.version("containerd");
  const members = ["bin/containerd", "bin/ctr", "bin/containerd-shim-runc-v2"];
  return release(`containerd-${version.split(".")[0]}`, [debian.root], {
    containerd: {
      version,
      path: onGitHub("containerd/containerd", version, `containerd-${version}-linux-${ARCH}.tar.gz`),
      write: (file) => archive(file, join(debian.root, "usr"), members),
      checksum: (file, sha256) => [`${file}.sha256sum`, `${sha256}  ${file}\n`],
    },
  });
}

export function toolReleases(tools: string, trixie: Unpacked): Promise<Releases<"runc" | "cni-plugins" | "etcd">> {
  const { runc, "cni-plugins": cni } = TOOL_VERSIONS;
  const etcd = trixie.version("etcd-server");
  const etcdFolder = `etcd-v${etcd}-linux-${ARCH}`;
  return release("tools", [tools, trixie.root], {
    runc: {
      version: runc,
      path: onGitHub("opencontainers/runc", runc, `runc.${ARCH}`),
      write: (file) => copyFile(join(tools, "bin/runc"), file),
      checksum: (file, sha256) => ["runc.sha256sum", asClearSigned(`${sha256}  ${file}`)],
    },
    "cni-plugins": {
      version: cni,
      path: onGitHub("containernetworking/plugins", cni, `cni-plugins-linux-${ARCH}-v${cni}.tgz`),
      write: (file) => archive(file, join(tools, "lib/cni"), ["."]),
      checksum: (file, sha256) => [`${file}.sha256`, `${sha256}  ${file}\n`],
    },
    etcd: {
      version: etcd,
      path: onGitHub("etcd-io/etcd", etcd, `${etcdFolder}.tar.gz`),
      write: (file) =>
        archive(file, join(trixie.root, "usr/bin"), [`--transform=s,^,${etcdFolder}/,`, "etcd", "etcdctl", "etcdutl"]),
      checksum: (file, sha256) => ["SHA256SUMS", `${sha256}  ${file}\n`],
    },
  });
}

async function release<Name extends string>(
  name: string,
  inputs: string[],
  plans: Record<Name, Plan>,
): Promise<Releases<Name>> {
  const recipe = { name: `releases-${name}`, sources: [import.meta.path], inputs, linked: true };
  const directory = await cached(recipe, async (directory) => {
    const files: Record<string, ReleaseFile> = {};
    for (const [artifact, { version, path, write, checksum }] of Object.entries<Plan>(plans)) {
      const file = join(directory, "root", path);
      await mkdir(dirname(file), { recursive: true });
      await write(file);
      const sha256 = await sha256Of(file);
      const [checksumName, text] = checksum(basename(file), sha256);
      await writeFile(join(dirname(file), checksumName), text);
      files[artifact] = { version, path, sha256 };
    }
    await writeFile(join(directory, "files.json"), JSON.stringify(files));
  });
  return { root: join(directory, "root"), files: await Bun.file(join(directory, "files.json")).json() };
}

function onGitHub(repository: string, version: string, file: string): string {
  return `github.com/${repository}/releases/download/v${version}/${file}`;
}

function archive(file: string, directory: string, members: string[]): Promise<string> {
  return must([
    "tar",
    "-C",
    directory,
    "--dereference",
    "--hard-dereference",
    "-I",
    "gzip -1",
    "-cf",
    file,
    ...members,
  ]);
}

/** Has the framing of runc's checksum file. The signature is filler. */
function asClearSigned(text: string): string {
  const signature = ["-----BEGIN PGP SIGNATURE-----", "", btoa("not a signature"), "-----END PGP SIGNATURE-----"];
  return ["-----BEGIN PGP SIGNED MESSAGE-----", "Hash: SHA256", "", text, ...signature, ""].join("\n");
}
