import { join } from "node:path";
import { SYSTEM_PATH } from "../clients/process.ts";
import { unique } from "../data.ts";
import { UNIT_DIR } from "../paths.ts";
import { type FileResource, file } from "../resources/file.ts";
import type { Placement } from "../resources/resource.ts";
import { environmentAssignment, fillUnit } from "./formats/systemd.ts";
import { NOTICE } from "./formats/text.ts";
import type { NodeSpec } from "./spec.ts";

export function unitFile(
  name: string,
  template: string,
  values: Record<string, string> = {},
  placement?: Placement,
): FileResource {
  return file(join(UNIT_DIR, name), NOTICE + fillUnit(template, values), placement);
}

/** For `Environment=`: containerd finds its shim and runc through PATH. */
export function searchPath(node: NodeSpec): string {
  return environmentAssignment("PATH", unique([node.config.host.bin_dir, ...SYSTEM_PATH.split(":")]).join(":"));
}
