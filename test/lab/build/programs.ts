import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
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

const sources = [import.meta.path];

/** A directory whose bin/ holds the KUBERNETES_PROGRAMS. */
export function fetchKubernetes(version: string): Promise<string> {
  return cached({ name: `kubernetes-${version}`, sources }, async (directory) => {
    const packages = ["node", "server", "client"].map((part) => `kubernetes-${part}=${version}`);
    await fromCondaForge(directory, packages);
  });
}

/** A directory with bin/runc, bin/coredns and the CNI plugins in lib/cni/. */
export function fetchTools(): Promise<string> {
  return cached({ name: "tools", sources }, async (directory) => {
    const packages = Object.entries(TOOL_VERSIONS).map(([name, version]) => `${name}=${version}`);
    await fromCondaForge(directory, packages);
  });
}

async function fromCondaForge(directory: string, packages: string[]): Promise<void> {
  const prefix = join(directory, "environment");
  const channel = ["--override-channels", "--channel", "conda-forge"];
  await must(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...packages]);
  // The environment cannot be moved: runc finds its libraries by their absolute path.
  for (const name of ["bin", "lib"]) await symlink(join(prefix, name), join(directory, name));
}
