import type { Problem } from "../problems.ts";
import { refuse } from "../problems.ts";
import type { Config } from "../schema/index.ts";

export function flannelRules({ role, network: { provider, flannel }, artifacts }: Config): Problem[] {
  const key = ["network", "flannel"];
  if (!runsFlannelUnit({ role, network: { provider, flannel } })) return [];
  return [
    ...["flanneld", "flannel"]
      .filter((name) => !artifacts[name])
      .map((name) => refuse([...key, "run"], `this needs [artifacts.${name}], with urls and a digest`)),
    ...(role === "worker" && flannel.etcd_endpoints.length === 0
      ? [refuse([...key, "etcd_endpoints"], "missing; a worker has no etcd of its own")]
      : []),
    ...(!flannel.etcd_cert === !flannel.etcd_key ? [] : [refuse(key, "expected etcd_cert and etcd_key together")]),
  ];
}

export function runsFlannelUnit({
  role,
  network,
}: {
  role: string;
  network: Pick<Config["network"], "provider" | "flannel">;
}): boolean {
  return role !== "etcd" && network.flannel.run === "unit" && (network.provider ?? "flannel") === "flannel";
}
