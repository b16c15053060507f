import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { HOST_PATH, must } from "../command.ts";
import { cached } from "./cache.ts";

export const KUBERNETES_PROGRAMS = [
  "kubelet",
  "kube-proxy",
  "kubectl",
  "kubeadm",
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
] as const;

export const TOOL_VERSIONS = { runc: "1.4.1", "cni-plugins": "1.3.0", coredns: "1.8.4" };

/** A directory whose bin/ holds the KUBERNETES_PROGRAMS. */
export function fetchKubernetes(version: string): Promise<string> {
  const packages = ["node", "server", "client"].map((part) => `kubernetes-${part}=${version}`);
  const programs = Object.fromEntries(KUBERNETES_PROGRAMS.map((name) => [name, version]));
  return fetchPrograms(`kubernetes-${version}`, packages, programs);
}

/** A directory with bin/runc, bin/coredns and the CNI plugins in lib/cni/. */
export function fetchTools(): Promise<string> {
  const packages = Object.entries(TOOL_VERSIONS).map(([name, version]) => `${name}=${version}`);
  return fetchPrograms("tools", packages, TOOL_VERSIONS);
}

function fetchPrograms(name: string, condaPackages: string[], releases: Record<string, string>): Promise<string> {
  const sources = [import.meta.path, join(import.meta.dir, "upstream.ts")];
  return cached({ name, sources }, async (directory) => {
    if (Bun.which("micromamba", { PATH: HOST_PATH })) return fromCondaForge(directory, condaPackages);
    const { fromUpstream } = await import("./upstream.ts");
    return fromUpstream(directory, releases);
  });
}

async function fromCondaForge(directory: string, packages: string[]): Promise<void> {
  const prefix = join(directory, "environment");
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await must(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...packages]);
  // The environment cannot be moved: runc finds its libraries by their absolute path.
  for (const name of ["bin", "lib"]) await symlink(join(prefix, name), join(directory, name));
}
