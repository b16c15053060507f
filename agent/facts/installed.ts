import { realpath } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ifPresent, readText, statLink } from "../clients/files.ts";
import { run } from "../clients/process.ts";
import { hasSelinux } from "../clients/selinux.ts";
import { KUBELET_KUBECONFIG, STORE_DIR, SYSTEM_PATH, UNIT_DIR } from "../lib/paths.ts";
import { mountOf, nearestExisting, readMounts } from "./mounts.ts";
import { type OwnProgram, readOwnProgram } from "./own-program.ts";
import { hostProbe } from "./probe.ts";

export interface Installed extends OwnProgram {
  /** The image's own programs, by name. What the agent installed is not among them. */
  programs: Record<string, string | undefined>;
  /** That of the image's own containerd, if the config may use it. */
  containerdVersion?: string;
  /** kubeadm's packages bring a drop-in that replaces the kubelet's command line. */
  kubeadmDropIn: boolean;
  nodeFiles: string[];
  /** Where the system keeps the CAs that it trusts, and what those files link to. */
  caDirectories: string[];
  /** Directories for our programs that lie on a `noexec` mount. */
  noexec?: string[];
  selinux?: boolean;
}

export const KUBEADM_DROP_IN = "kubelet.service.d/10-kubeadm.conf";
export const KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env";
const NODE_FILES = [
  KUBELET_KUBECONFIG,
  "/var/lib/kubelet/kubeconfig",
  KUBEADM_FLAGS,
  "/var/lib/rancher/k3s/agent",
  "/var/lib/k0s/kubelet.conf",
];

const CA_DIRECTORIES = [
  "/etc/ssl/certs",
  "/etc/ca-certificates",
  "/etc/pki/ca-trust",
  "/etc/pki/tls/certs",
  "/usr/share/ca-certificates",
  "/usr/local/share/ca-certificates",
];

export async function readInstalled(programNames: string[], programDirectories: string[]): Promise<Installed> {
  const dropIns = [UNIT_DIR, "/usr/lib/systemd/system", "/lib/systemd/system"].map((directory) =>
    join(directory, KUBEADM_DROP_IN),
  );
  const [programs, kubeadmDropIns, nodeFiles, caDirectories] = await Promise.all([
    imagePrograms(programNames),
    existing(dropIns),
    existing(NODE_FILES),
    existing(CA_DIRECTORIES),
  ]);
  return {
    programs,
    kubeadmDropIn: kubeadmDropIns.length > 0,
    nodeFiles,
    caDirectories,
    ...(await readOwnProgram()),
    noexec: await onNoexec([...new Set(programDirectories)]),
    selinux: await hasSelinux(),
  };
}

/** The file stays after an adoption. */
export function wasKubeadms({ nodeFiles }: Installed): boolean {
  return nodeFiles.includes(KUBEADM_FLAGS);
}

/** Whether the kernel itself takes this interface's IPv6 routes from router advertisements. */
export async function acceptsRouterAds(name: string): Promise<boolean> {
  return Number((await readText(`/proc/sys/net/ipv6/conf/${name}/accept_ra`)) ?? 0) > 0;
}

export async function readContainerdVersion(): Promise<string | undefined> {
  const path = await findImageProgram("containerd", "/");
  return path && /\d+\.\d+\.\d+/.exec((await run(path, ["--version"])).stdout)?.[0];
}

export async function imagePrograms(names: string[], root = "/"): Promise<Installed["programs"]> {
  return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await findImageProgram(name, root)])));
}

async function findImageProgram(name: string, root: string): Promise<string | undefined> {
  const store = (await ifPresent(realpath(STORE_DIR))) ?? STORE_DIR;
  for (const directory of [...SYSTEM_PATH.split(":"), "/opt/bin"]) {
    const path = Bun.which(name, { PATH: join(root, directory) });
    if (path && !(await realpath(path)).startsWith(`${store}/`)) return path;
  }
  return undefined;
}

async function existing(paths: string[]): Promise<string[]> {
  const found = await Promise.all(paths.map(statLink));
  return paths.filter((_path, index) => found[index]);
}

/** Judged by the parent, so that the answer stays the same once a directory has a mount of ours. */
async function onNoexec(directories: string[]): Promise<string[]> {
  const probe = hostProbe();
  const mounts = await readMounts(probe);
  const parents = await Promise.all(directories.map((path) => nearestExisting(probe, dirname(path))));
  return directories.filter((_path, index) => mountOf(mounts, parents[index] ?? "/")?.options.includes("noexec"));
}
