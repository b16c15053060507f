import { hostOf } from "../cidr.ts";
import { proxySettings } from "../config/download-policy.ts";
import { unique } from "../data.ts";
import { file } from "../resources/file.ts";
import type { Resource } from "../resources/resource.ts";
import { environmentFile } from "./formats/systemd.ts";
import { NOTICE } from "./formats/text.ts";
import type { NodeSpec } from "./spec.ts";

/** A file and not `Environment=`, which any user can read back, password and all. */
export function proxyEnvironment(node: NodeSpec): Resource[] {
  const proxy = proxySettings(node.config);
  if (!proxy) return [];
  const server = node.api?.server;
  const direct = [
    ...proxy.noProxy,
    ...["localhost", "127.0.0.1", "::1", node.name, ...node.address.ips],
    ...(server ? [hostOf(server)] : []),
    ...(node.podCidrs ?? []),
    ...(node.serviceCidrs ?? []),
    ...[".svc", `.${node.dnsDomain}`],
  ];
  const variables = { HTTP_PROXY: proxy.http, HTTPS_PROXY: proxy.https, NO_PROXY: unique(direct).join(",") };
  return [
    file("/etc/node-agent/proxy.env", NOTICE + environmentFile(variables), {
      secret: true,
      provisional: !node.clusterKnown,
    }),
  ];
}
