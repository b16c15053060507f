import { expect, test } from "bun:test";
import { WORKER } from "../support/config.ts";
import { render } from "../support/render.ts";

test.each([
  ["kubelet.config", "maxPods = 32", "featureGates.A = true", "featureGates.B = false"],
  ["kubelet.flags", "v = 2", "max-pods = 32"],
  ["kube_proxy.config", "oomScoreAdj = 1", "conntrack.min = 1", "conntrack.maxPerCore = 0"],
  ["node.labels", 'a = "1"', 'b = "2"'],
  ["runtime.registries", ...["a", "b"].map((host) => `"${host}.example" = { username = "u", password = "p" }`)],
  ["kubelet.credential_providers", 'a.match_images = "a"', 'a.env.A = "1"', 'a.env.B = "2"', 'b.match_images = "b"'],
  ["runtime.containerd", "oom_score = 1", 'temp = "/t"'],
])("the order of the lines in [%s] changes nothing on the node", (table, ...lines) => {
  const rendered = (order) => render(`${WORKER}[kube_proxy]\nrun = "unit"\n[${table}]\n${order.join("\n")}`);
  expect(rendered(lines.toReversed())).toEqual(rendered(lines));
});
