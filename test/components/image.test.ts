import { expect, test } from "bun:test";
import { renderImage } from "../../agent/components/image.ts";
import { renderNode } from "../../agent/components/node.ts";
import { CLUSTER, nodeOf } from "../support/render.ts";

const contents = (node) =>
  Object.fromEntries(renderImage(node).map(({ id, content, source }) => [id, content ?? source]));
const ALL = 'network.provider = "bridge"\nkube_proxy.run = "unit"\nwatchdog.enabled = true';

test("an image has every unit of a worker, and they are the same on any machine and in any cluster", () => {
  const [one, other] = [
    nodeOf(ALL),
    nodeOf(`${ALL}\nnode = { name = "other", ip = "10.1.0.5", labels = { a = "b" } }`, {
      ...CLUSTER,
      api: { server: "https://10.9.9.9:6443", ca: "another" },
      settings: { podCidrs: ["172.20.0.0/16"], externalCloud: true, servingFromCa: true },
    }),
  ];
  expect(contents({ ...other, address: { ...other.address, ips: ["10.7.7.7"] } })).toEqual(contents(one));
  const units = (resources) => resources.map(({ id }) => id).filter((id) => id.startsWith("/etc/systemd/"));
  expect(units(renderImage(one))).toEqual(units(renderNode(one)));
});

test("an image gets no login, no file of the user's, and no file that the user manages", () => {
  const baked = contents(
    nodeOf(`runtime.registries."r.test" = { username = "me", password = "hunter22" }
      kubelet.flags.manifest-url-header = "Authorization:Bearer hunter22"
      files."/etc/motd".content = "hello"
      host.unmanaged = ["/etc/crictl.yaml"]`),
  );
  expect(JSON.stringify(baked)).not.toMatch(/hunter22|motd|etc\/crictl/);
  expect(baked).toHaveProperty(["/etc/systemd/system/containerd.service"]);
});
