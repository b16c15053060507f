import { flagRules } from "../rules/programs.ts";
import { minorNumber } from "../versions.ts";
import { type Draft, plainName } from "./draft.ts";
// scripts/kubelet-options.ts adds a version to it.
import options from "./kubelet-options.json" with { type: "json" };
import { type Flag, pairsIn } from "./words.ts";

/** Which flags and feature gates today's programs still take. One that they do not know stops them. */

const LAST_RECORDED = Math.max(...Object.values(options.flags).flat());

export function kubeletLists(kind: "flags" | "gates", name: string, version: string | undefined): boolean {
  const known: Record<string, number[]> = options[kind];
  if (!Object.hasOwn(known, name)) return false;
  const [first = 0, last = 0] = known[name] ?? [];
  const minor = version && Math.min(minorNumber(version), LAST_RECORDED);
  return !minor || (first <= minor && minor <= last);
}

/** All of Kubernetes' programs share one list of gates. */
export function liveGates(draft: Draft, origin: string, gates: [string, unknown][]): [string, boolean][] {
  return gates.flatMap(([gate, written]): [string, boolean][] => {
    const [setting, value] = [`${origin} ${plainName(gate)}`, String(written).toLowerCase()];
    if (value !== "true" && value !== "false") draft.refuse(origin, "expected true or false for each feature gate");
    if (kubeletLists("gates", gate, draft.setting.version)) return [[gate, value === "true"]];
    draft.drop(setting, "a feature gate that is gone, fixed for good, or unknown to the agent");
    return [];
  });
}

/** Puts a program's flags under `table`, less those that the config would refuse. */
export function importFlags(draft: Draft, origin: string, program: string, table: string, flags: Flag[]): void {
  for (const [name, written] of flags) {
    const setting = `${origin} --${plainName(name)}`;
    const [problem] = flagRules([], program, { [name]: written }, draft.setting.version);
    const gated = name === "feature-gates" && program !== "etcd";
    const gates = gated ? liveGates(draft, setting, pairsIn(draft, setting, written)) : undefined;
    if (name === "cloud-provider" && !CLOUD_PROVIDER.test(written))
      draft.refuse(setting, 'expected "external", or the name of an in-tree provider');
    if (problem) draft.drop(setting, problem.message.replace(`--${name}`, "it"));
    else if (name === "cloud-provider" && !["", "external"].includes(written)) draft.drop(setting, IN_TREE_CLOUD);
    else if (gates?.length !== 0)
      draft.set(setting, [...table.split("."), name], gates?.map((gate) => gate.join("=")).join(",") ?? written);
  }
}

/** Any other value is a slip, and dropping it would hide that the node has no cloud. */
const CLOUD_PROVIDER =
  /^(external|aws|azure|cloudstack|gce|mesos|openstack|ovirt|photon|rackspace|vsphere|auto-detect)?$/i;
const IN_TREE_CLOUD =
  'the in-tree cloud providers are gone; with a cloud controller manager, set kubernetes.cloud_provider = "external"';
