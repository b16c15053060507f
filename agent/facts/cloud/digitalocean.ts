import type { Cloud } from "./cloud.ts";
import { fieldsOf } from "./cloud.ts";

export const digitalocean: Cloud = {
  matches: (dmi) => dmi.sys_vendor === "DigitalOcean",

  connect: (ask) => ({
    async facts() {
      const field = fieldsOf(await ask("/metadata/v1.json"));
      const instanceId = field("droplet_id");
      return {
        privateIp: field("interfaces.private.0.ipv4.ip_address"),
        name: field("hostname"),
        instanceId,
        region: field("region"),
        providerId: instanceId && `digitalocean://${instanceId}`,
      };
    },
    userData: () => ask("/metadata/v1/user-data"),
  }),
};
