import type { EXAMPLE_VARIABLES, Variables } from "../config/variables.ts";
import type { AddressChoice } from "./address/choice.ts";
import type { CloudFacts } from "./cloud/cloud.ts";
import type { HostFacts } from "./host.ts";

export function variablesOf(host: HostFacts, address: AddressChoice, cloud?: CloudFacts): Variables {
  const ip = address.ips[0] ?? "";
  return {
    ip,
    ip_dashed: ip.replace(/[.:]/g, "-").replace(/^-|-$/g, (edge) => `0${edge}0`),
    interface: address.interface,
    hostname: host.hostname,
    arch: host.arch,
    machine_id: host.machineId,
    cloud: cloud?.provider ?? "none",
    private_ip: cloud?.privateIp,
    instance_name: cloud?.name,
    instance_id: cloud?.instanceId,
    instance_type: cloud?.instanceType,
    zone: cloud?.zone,
    region: cloud?.region,
    provider_id: cloud?.providerId,
  } satisfies Record<keyof typeof EXAMPLE_VARIABLES, unknown>;
}
