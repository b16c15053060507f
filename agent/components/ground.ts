import { knownProgram } from "../config/programs.ts";
import { reachable, unique, valueAt } from "../data.ts";
import { isFile } from "../resources/file.ts";
import { kernelModule } from "../resources/kernel.ts";
import type { Resource } from "../resources/resource.ts";
import { isUnit } from "../resources/unit.ts";
import { executableMounts } from "./awkward-host.ts";
import { factsFiles } from "./facts-files.ts";
import { kernelModules } from "./host.ts";
import { hostTools } from "./host-tools.ts";
import type { Machine } from "./machine/index.ts";
import { machine } from "./machine/index.ts";
import { ownFiles } from "./own/files.ts";
import { hooksAt } from "./own/hooks.ts";
import { tools } from "./programs.ts";
import { withReload } from "./service.ts";
import type { NodeSpec } from "./spec.ts";

/** What is under the node's services: the machine, and the user's files and early hooks. */
export interface Ground {
  resources: Resource[];
  machine: Machine;
  first: Resource[];
  files: Resource[];
  before: Resource[];
  /** The mounts that let our programs run. */
  remounts: Resource[];
}

export function groundOf(node: NodeSpec): Ground {
  const base = machine(node, hostTools(node));
  const first = hooksAt(node, "first", []);
  const files = [...ownFiles(node, base.accounts), ...factsFiles(node)].map((resource) =>
    needing(resource, mountsUnder(resource, base)),
  );
  // A worker runs these hooks before it asks its cluster anything, so they cannot wait for what rests on the answer.
  const unknown = reachable(
    base.resources.filter(({ provisional }) => provisional).map(({ id }) => id),
    (id) => base.resources.filter(({ needs }) => needs.includes(id)).map((resource) => resource.id),
  );
  const before = hooksAt(node, "before", [...base.resources.filter(({ id }) => !unknown.has(id)), ...files]);
  const executable = executableMounts(node, base.mounts);
  return {
    machine: base,
    remounts: executable.filter(isUnit),
    first,
    files,
    before,
    resources: [...first, ...base.resources, ...files, ...before, ...executable],
  };
}

/** Services wait for all of the ground; the rest waits for the mount that is to hold it, and for the programs that it runs. */
export function onGround(
  resource: Resource,
  { resources, remounts, machine: base }: Ground,
  label: Resource[],
): Resource {
  if (isUnit(resource)) return needing(resource, [...resources, ...label]);
  const runsPrograms = ["module", "user", "swap-off"].includes(resource.kind) || valueAt(resource, ["checkWith"]);
  return needing(resource, [...mountsUnder(resource, base), ...(runsPrograms ? [...base.packages, ...remounts] : [])]);
}

/**
 * The parts of the graph to bring about, one after the other, before the rest is even judged: hooks may change the
 * host, and the config may name a certificate that is one of its own files.
 */
export function earlyStages(node: NodeSpec): { all: Resource[]; goals: Resource[][] } {
  const { files: own, archives: _archives, units: _units, hooks: _hooks, host: _host, ...settings } = node.config;
  const ground = groundOf(node);
  const { resources, first, files, before, remounts, machine: base } = ground;
  // The user's sysctls may belong to these.
  const modules =
    node.config.role === "etcd" ? [] : kernelModules(node).map((name) => onGround(kernelModule(name), ground, []));
  const written = JSON.stringify(settings);
  // A kubeconfig may name other files, and a credential plugin.
  const opaque = /^\/|\bexec\b|:\s*["']?\/(?!\/)/.test(settings.join.kubeconfig ?? "");
  const named = files.filter(({ id, ...resource }) => {
    const directory = valueAt(resource, ["directory"]);
    return (
      (opaque && Object.hasOwn(own, id)) || written.includes(directory ? `${directory}/` : JSON.stringify(id).slice(1))
    );
  });
  const plugins = opaque
    ? tools(node)
        .filter(({ source }) => !knownProgram(source.name))
        .map((each) => needing(each, [...mountsUnder(each, base), ...remounts]))
    : [];
  return {
    all: withReload([...resources, ...modules, ...plugins]),
    // What needs no download comes first, as it may be the CA for those that do.
    goals: [first, named.filter(isFile), [...named.filter((each) => !isFile(each)), ...plugins, ...before]].filter(
      ({ length }) => length > 0,
    ),
  };
}

function mountsUnder(resource: Resource, { mounts }: Machine): Resource[] {
  const { path, directory, certPath } = resource as { path?: string; directory?: string; certPath?: string };
  return mounts
    .filter((mount) => `${path ?? directory ?? certPath}/`.startsWith(`${mount.path}/`))
    .map((mount) => mount.resource);
}

function needing(resource: Resource, needs: Resource[]): Resource {
  return needs.length === 0
    ? resource
    : { ...resource, needs: unique([...resource.needs, ...needs.map(({ id }) => id)]) };
}
