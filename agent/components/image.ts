import { basename, dirname } from "node:path";
import { UNIT_DIR } from "../lib/paths.ts";
import { redact } from "../lib/redact.ts";
import { type FileResource, isFile, WORLD_READABLE } from "../resources/file.ts";
import type { Resource } from "../resources/resource.ts";
import { NOTICE } from "./formats/text.ts";
import { renderNode } from "./node.ts";
import type { NodeSpec } from "./spec.ts";

const UNITS =
  /^(containerd|kubelet|kube-proxy(-rotation)?|kubernetes|node-agent-(masquerade6?|report|rollout|watchdog))\.\w+$/;
const SETTINGS = ["/etc/containerd/config.toml", "/etc/crictl.yaml", "/etc/modules-load.d/node-agent.conf"];

/** The part of a node that is the same on every machine, holds no secret, and starts nothing by being there. */
export function renderImage(node: NodeSpec): Resource[] {
  const isShared = ({ path, content, mode, unmanaged }: FileResource): boolean => {
    // A flag may hold a token.
    if (unmanaged || !content.startsWith(NOTICE) || redact(content) !== content) return false;
    return dirname(path) === UNIT_DIR
      ? UNITS.test(basename(path))
      : SETTINGS.includes(path) && (mode & WORLD_READABLE) > 0;
  };
  return renderNode(node).filter(
    (resource) => resource.kind === "artifact" || (isFile(resource) && isShared(resource)),
  );
}
