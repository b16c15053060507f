import targetTemplate from "../../units/kubernetes.target" with { type: "text" };
import { configFailure } from "../config/problems.ts";
import { type FileResource, isFile } from "../resources/file.ts";
import type { Resource } from "../resources/resource.ts";
import { isUnit, unit } from "../resources/unit.ts";
import { withAgentCopy } from "./agent-copy.ts";
import { storeLabel } from "./awkward-host.ts";
import { behindBalancer } from "./balancer.ts";
import { controlPlane } from "./control-plane/index.ts";
import { etcd, etcdMountOf } from "./etcd.ts";
import { groundOf, onGround } from "./ground.ts";
import { joined } from "./identity.ts";
import { hooksAt } from "./own/hooks.ts";
import { withOwnUnits } from "./own/units.ts";
import { tools } from "./programs.ts";
import { unitFile, withReload } from "./service.ts";
import type { NodeSpec } from "./spec.ts";
import { withUpgrade } from "./upgrade.ts";
import { logRotation, renewalTimer } from "./upkeep.ts";
import { worker } from "./worker.ts";

const ROLES: Record<NodeSpec["config"]["role"], (node: NodeSpec) => Resource[]> = {
  worker: (node) => worker(node, behindBalancer(node, joined(node))),
  "control-plane": (node) => worker(node, controlPlane(node)),
  etcd: (node) => etcd(node).resources,
};

/** Everything that makes up the node. */
export function renderNode(given: NodeSpec): Resource[] {
  const node = { ...given, etcdMount: etcdMountOf(given) };
  const ground = groundOf(node);
  const programs = tools(node);
  const services = withAgentCopy(node, [
    ...withUpgrade(node, ROLES[node.config.role](node)),
    ...logRotation(node),
    ...renewalTimer(node),
  ]);
  const label = storeLabel(node, [...services, ...programs]);
  const onTop = [...services, ...programs, ...target(services)].map((resource) => onGround(resource, ground, label));
  const all = [...ground.resources, ...label, ...onTop];
  refuseClashes(node, all);
  const arranged = withOwnUnits(node, all, [...ground.resources, ...label, ...programs]);
  const resources = withReload(arranged.map((resource) => leaveUnmanaged(node, resource)));
  refuseClashes(node, resources);
  return [...resources, ...hooksAt(node, "after", resources)];
}

/** It comes last, as starting it starts all of its parts. */
function target(services: Resource[]): Resource[] {
  return [unitFile("kubernetes.target", targetTemplate), unit("kubernetes.target", { needs: services.filter(isUnit) })];
}

function refuseClashes({ config, cite }: NodeSpec, resources: Resource[]): void {
  for (const [id, same] of Map.groupBy(resources, (resource) => resource.id)) {
    if (same.length === 1) continue;
    const own = Object.hasOwn(config.files, id) ? `${cite(["files", id])}: ` : "";
    throw configFailure(`${own}two parts of the config, or the config and the agent, both set ${id}`);
  }
}

function leaveUnmanaged({ config }: NodeSpec, resource: Resource): Resource {
  const unmanaged = isFile(resource) && config.host.unmanaged.includes(resource.path);
  return unmanaged ? ({ ...resource, unmanaged } as FileResource) : resource;
}
