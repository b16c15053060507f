import type { Resource } from "../../resources/resource.ts";
import type { NodeSpec } from "../spec.ts";

/** The machine under the node, whatever its role. */
export interface Machine {
  resources: Resource[];
  /** Mounted before anything is written below them. */
  mounts: { path: string; resource: Resource }[];
  /** Users and groups, which files and units may name. */
  accounts: Resource[];
  /** Installed before anything else runs a program. `agent bake` applies these, with all that they need. */
  packages: Resource[];
}

/** `tools` are the programs that the node needs from its host. */
export function machine(_node: NodeSpec, _tools: string[]): Machine {
  return { resources: [], mounts: [], accounts: [], packages: [] };
}

/** Whether missing host tools are installed, and so are no reason to refuse the host. */
export function installsTools(_node: NodeSpec): boolean {
  return false;
}
