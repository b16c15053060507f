import { reachable } from "../../lib/data.ts";
import type { Resource } from "../../resources/resource.ts";

/**
 * The programs that etcd, the API server and the kubelet need in order to start are downloaded first. The rest,
 * such as the CNI plugins, come in while the kubelet starts: it takes no pod in its first second.
 */
export function withDownloadOrder(resources: Resource[]): Resource[] {
  const needs = new Map(resources.map(({ id, needs }) => [id, needs]));
  const urgent = reachable(["kubelet.service", "kube-apiserver.service", "etcd.service"], (id) => needs.get(id));
  const first = resources.filter(({ kind, id }) => kind === "artifact" && urgent.has(id)).map(({ id }) => id);
  return resources.map((resource) =>
    resource.kind === "artifact" && !urgent.has(resource.id) ? { ...resource, prepareAfter: first } : resource,
  );
}
