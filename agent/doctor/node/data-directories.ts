import type { Link } from "../chain.ts";
import { fact } from "../exam.ts";
import { theKubelet } from "./kubelet.ts";
import { runtimeSettings } from "./runtime.ts";
import { serviceNamed } from "./services.ts";

export interface DataDirectory {
  path: string;
  link: Link;
  /** The kubelet's name for its filesystem. */
  signal?: "nodefs" | "imagefs";
}

/** Where the node's services write. */
export const dataDirectories = fact(async (exam): Promise<DataDirectory[]> => {
  const [kubelet, runtime, etcd] = await Promise.all([
    theKubelet(exam),
    runtimeSettings(exam).catch(() => undefined),
    serviceNamed(exam, "etcd"),
  ]);
  const forPods: DataDirectory[] = [
    { path: kubelet?.rootDirectory ?? "", link: "kubelet", signal: "nodefs" },
    { path: runtime?.rootDirectory ?? "/var/lib/containerd", link: "runtime", signal: "imagefs" },
    { path: "/var/log/pods", link: "pods" },
    { path: "/var/lib/cni", link: "pods" },
    { path: "/run/containerd", link: "runtime" },
  ];
  const data = etcd?.flags["data-dir"];
  return [...(kubelet ? forPods : []), ...(data ? [{ path: etcd.hostPath(data), link: "etcd" as const }] : [])];
});
