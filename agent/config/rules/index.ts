import type { Problem } from "../problems.ts";
import type { Config } from "../schema/index.ts";
import { artifactRules } from "./artifacts.ts";
import { joinRules } from "./join.ts";
import { labelRules } from "./labels.ts";
import { programRules } from "./programs.ts";
import { rangeRules } from "./ranges.ts";
import { runtimeRules } from "./runtime.ts";

/** What is known about the node that the config is for. Away from a node, nothing is. */
export interface Circumstances {
  joined?: boolean;
  /** The Kubernetes version, where the config does not give one. */
  version?: string;
  hostSubnets?: { cidr: string; interface: string }[];
}

/** What the schema cannot see: keys that must agree, and values that would fail later and obscurely. */
export function checkRules(config: Config, circumstances: Circumstances): Problem[] {
  return [
    ...joinRules(config, circumstances.joined ?? false),
    ...labelRules(config),
    ...programRules(config, config.kubernetes.version ?? circumstances.version),
    ...rangeRules(config, circumstances.hostSubnets ?? []),
    ...runtimeRules(config),
    ...artifactRules(config),
  ];
}
