import { readFileSync } from "node:fs";
import { parseNetwork } from "../../agent/facts/network.ts";

/** A network from networks/: what `ip -json` printed in a namespace, less the link fields that we never read. */
export function captured(name) {
  const { links, routes4, routes6, get } = JSON.parse(readFileSync(`${import.meta.dir}/networks/${name}.json`, "utf8"));
  const routeTo = (to) => {
    const [route] = get[to];
    return { ips: [to], via: route && { to, interface: route.dev, source: route.prefsrc } };
  };
  const network = parseNetwork(links, routes4, routes6);
  return { network, routeTo, link: (wanted) => network.interfaces.find((link) => link.name === wanted) };
}
