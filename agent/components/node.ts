import targetTemplate from "../../units/kubernetes.target" with { type: "text" };
import { configFailure } from "../config/problems.ts";
import { type FileResource, isFile } from "../resources/file.ts";
import { privateFile } from "../resources/private-file.ts";
import { inPhase, type Resource } from "../resources/resource.ts";
import { enabledAmong, isUnit, unit } from "../resources/unit.ts";
import { controlPlane } from "./control-plane/index.ts";
import { hooksAt } from "./custom/hooks.ts";
import { withCustomUnits } from "./custom/units.ts";
import { etcd, etcdMountOf } from "./etcd/index.ts";
import { unitFile, withReload } from "./formats/units.ts";
import { logRotation, renewalTimer } from "./host/maintenance.ts";
import { storeLabel } from "./host/noexec-selinux.ts";
import { afterPrerequisites, prerequisitesOf } from "./host/prerequisites.ts";
import { joined } from "./kubelet/join.ts";
import { behindBalancer } from "./network/balancer.ts";
import { withAgentCopy } from "./programs/agent-copy.ts";
import { tools } from "./programs/install.ts";
import { withDownloadOrder } from "./programs/order.ts";
import { withUpgrade } from "./programs/upgrade.ts";
import type { NodeSpec } from "./spec.ts";
import { worker } from "./worker.ts";

const ROLES: Record<NodeSpec["config"]["role"], (node: NodeSpec) => Resource[]> = {
  worker: (node) => worker(node, behindBalancer(node, joined(node))),
  "control-plane": (node) => worker(node, controlPlane(node)),
  etcd: (node) => etcd(node).resources,
};

/** These end a run, and belong to no phase. */
const LAST_KINDS = ["readiness", "proof", "uncordon", "hook"];

export function renderNode(given: NodeSpec): Resource[] {
  const node = { ...given, etcdMount: etcdMountOf(given) };
  const prerequisites = prerequisitesOf(node);
  const programs = tools(node);
  const services = withAgentCopy(node, [
    ...withUpgrade(node, ROLES[node.config.role](node)),
    ...logRotation(node),
    ...renewalTimer(node),
  ]);
  const label = storeLabel(node, [...services, ...programs]);
  const onTop = [...services, ...programs, ...target(services)].map((resource) =>
    afterPrerequisites(resource, prerequisites, label),
  );
  const configs = inPhase(
    "host",
    (node.secretFiles ?? []).filter((path) => !Object.hasOwn(node.config.files, path)).map(privateFile),
  );
  const all = [...configs, ...prerequisites.resources, ...label, ...onTop];
  refuseClashes(node, all);
  const arranged = withCustomUnits(node, all, [...prerequisites.resources, ...label, ...programs]);
  const resources = withDownloadOrder(withReload(arranged.map((resource) => leaveUnmanaged(node, resource))));
  refuseClashes(node, resources);
  return [...resources, ...hooksAt(node, "after", resources)].map((resource) =>
    resource.phase || LAST_KINDS.includes(resource.kind) ? resource : { ...resource, phase: "units" },
  );
}

/** The target comes last, as starting it starts all of its units. */
function target(services: Resource[]): Resource[] {
  const units = services.filter(isUnit);
  const wants = enabledAmong(units);
  return [unitFile("kubernetes.target", targetTemplate), unit("kubernetes.target", { needs: units, wants })];
}

function refuseClashes({ config, cite }: NodeSpec, resources: Resource[]): void {
  for (const [id, same] of Map.groupBy(resources, (resource) => resource.id)) {
    if (same.length === 1) continue;
    const where = Object.hasOwn(config.files, id) ? `${cite(["files", id])}: ` : "";
    throw configFailure(`${where}two parts of the config, or the config and the agent, both set ${id}`);
  }
}

function leaveUnmanaged({ config }: NodeSpec, resource: Resource): Resource {
  const unmanaged = isFile(resource) && config.host.unmanaged.includes(resource.path);
  return unmanaged ? ({ ...resource, unmanaged } as FileResource) : resource;
}
