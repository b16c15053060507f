import { UNIT_DIR } from "../paths.ts";
import { type FileResource, isFile } from "../resources/file.ts";
import type { Resource } from "../resources/resource.ts";
import { daemonReload, isUnit } from "../resources/unit.ts";
import { controlPlane } from "./control-plane/index.ts";
import { etcd } from "./etcd.ts";
import { joined } from "./identity.ts";
import { tools } from "./programs.ts";
import type { NodeSpec } from "./spec.ts";
import { worker } from "./worker.ts";

const ROLES: Record<NodeSpec["config"]["role"], (node: NodeSpec) => Resource[]> = {
  worker: (node) => worker(node, joined(node)),
  "control-plane": (node) => worker(node, controlPlane(node)),
  etcd: (node) => etcd(node).resources,
};

/** Everything that makes up the node. */
export function renderNode(node: NodeSpec): Resource[] {
  const resources = [...ROLES[node.config.role](node), ...tools(node)].map((resource) =>
    leaveUnmanaged(node, resource),
  );
  const unitFiles = resources.filter((resource) => isFile(resource) && resource.path.startsWith(`${UNIT_DIR}/`));
  return [...resources, daemonReload(unitFiles, resources.filter(isUnit))];
}

function leaveUnmanaged({ config }: NodeSpec, resource: Resource): Resource {
  const unmanaged = isFile(resource) && config.host.unmanaged.includes(resource.path);
  return unmanaged ? ({ ...resource, unmanaged } as FileResource) : resource;
}
