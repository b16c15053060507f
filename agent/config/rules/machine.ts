import type { Problem } from "../problems.ts";
import type { Config } from "../schema/index.ts";

export function machineRules(_config: Config): Problem[] {
  return [];
}
