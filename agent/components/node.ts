import { unique } from "../data.ts";
import { UNIT_DIR } from "../paths.ts";
import type { FileResource } from "../resources/file.ts";
import { isFile } from "../resources/file.ts";
import type { Resource } from "../resources/resource.ts";
import { daemonReload, isUnit } from "../resources/unit.ts";
import { controlPlane } from "./control-plane/index.ts";
import { etcd, etcdMountOf } from "./etcd.ts";
import { factsFiles } from "./facts-files.ts";
import { hostTools } from "./host-tools.ts";
import { joined } from "./identity.ts";
import type { Machine } from "./machine/index.ts";
import { machine } from "./machine/index.ts";
import { tools } from "./programs.ts";
import type { NodeSpec } from "./spec.ts";
import { worker } from "./worker.ts";

const ROLES: Record<NodeSpec["config"]["role"], (node: NodeSpec) => Resource[]> = {
  worker: (node) => worker(node, joined(node)),
  "control-plane": (node) => worker(node, controlPlane(node)),
  etcd: (node) => etcd(node).resources,
};

/** Everything that makes up the node. */
export function renderNode(given: NodeSpec): Resource[] {
  const node = { ...given, etcdMount: etcdMountOf(given) };
  const base = machine(node, hostTools(node));
  const onTop = [...ROLES[node.config.role](node), ...tools(node), ...factsFiles(node)];
  return withReload(
    [...base.resources, ...onTop.map((resource) => onMachine(resource, base))].map((resource) =>
      leaveUnmanaged(node, resource),
    ),
  );
}

/** Adds the one reload that serves all units. */
export function withReload(resources: Resource[]): Resource[] {
  const unitFiles = resources.filter((resource) => isFile(resource) && resource.path.startsWith(`${UNIT_DIR}/`));
  return [...resources, daemonReload(unitFiles, resources.filter(isUnit))];
}

/** Services wait for the whole machine, and whatever has a path waits for the mount that is to hold it. */
function onMachine(resource: Resource, { resources, mounts, packages }: Machine): Resource {
  const { path, directory, certPath } = resource as { path?: string; directory?: string; certPath?: string };
  const below = mounts
    .filter((mount) => `${path ?? directory ?? certPath}/`.startsWith(`${mount.path}/`))
    .map((mount) => mount.resource);
  const runsTools = ["module", "user", "swap-off"].includes(resource.kind);
  const needs = isUnit(resource) ? resources : [...below, ...(runsTools ? packages : [])];
  return needs.length === 0
    ? resource
    : { ...resource, needs: unique([...resource.needs, ...needs.map(({ id }) => id)]) };
}

function leaveUnmanaged({ config }: NodeSpec, resource: Resource): Resource {
  const unmanaged = isFile(resource) && config.host.unmanaged.includes(resource.path);
  return unmanaged ? ({ ...resource, unmanaged } as FileResource) : resource;
}
