import { expect } from "bun:test";
import { actionsOf, agentNode, roleSettings } from "../lab/agent.ts";
import { adminOf, eventually } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const test = lab.sequence();
const node = await agentNode(lab, "plane");
const admin = adminOf(node);
const OBJECTS = 300;
await node.configure(roleSettings(lab, "control-plane"), { control_plane: { run: "units" } });

test("a disk that fills during the first run is named, and with room the next run goes on", async () => {
  await node.sh("mkdir -p /etc/kubernetes; mount -t tmpfs -o size=32k,mode=755 none /etc/kubernetes");
  const { exit, cause } = await node.failUp();
  await node.sh("mount -o remount,size=10m /etc/kubernetes");
  expect([exit, cause.id]).toEqual([3, "disk-full"]);
  expect(await node.sh("find /etc/kubernetes -name '*.staged' -o -type f -empty -not -name .node-agent")).toBe("");
});

test("a controller manager that takes over a minute to give out the pod range is waited for", async () => {
  const late = "/run/systemd/system/kube-controller-manager.service.d/late.conf";
  await node.write(
    late,
    "[Service]\nExecStartPre=sh -c 'until [ -e /run/go ]; do sleep 0.2; done'\nTimeoutStartSec=200\n",
  );
  const run = node.start(["agent", "up", "--verbose"]);
  await run.waitFor("has not given this node a pod range", 120_000);
  // A worker gives up after a minute, so this time must really pass.
  await node.sh("sleep 62; touch /run/go");
  expect(await run.exited).toMatchObject({ exitCode: 0 });
});

test("a network that drops in a download is waited out, and the download resumes", async () => {
  await node.sh("rm -rf /var/lib/node-agent/store/v1/*kube-apiserver*");
  await lab.mirror.start();
  await lab.mirror.misbehave({ kind: "rate", path: "kube-apiserver", bytesPerSecond: 3e6, times: 4 });
  await node.override({ download: { stall_timeout: "2s" } });
  const asked = async () => (await lab.mirror.requests()).filter(({ path }) => path.endsWith("/kube-apiserver"));
  const run = node.start(["agent", "up", "--verbose"]);
  await eventually("the download to begin", async () => (await asked()).some(({ bytes }) => bytes > 2e6));
  const rule = `INPUT -s ${lab.gateway.ip} -j DROP`;
  await node.sh(`iptables -I ${rule}`);
  await run.waitFor(/kube-apiserver: waiting: /);
  await node.sh(`iptables -D ${rule}`);
  expect(await run.exited).toMatchObject({ exitCode: 0 });
  expect((await asked()).at(-1).status).toBe(206);
});

test("an API server that goes away while objects are applied is waited for", async () => {
  const manifest = Array.from({ length: OBJECTS }, (_, index) =>
    JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: `c${index}`, namespace: "default" } }),
  );
  await node.write("/root/many.yaml", manifest.join("\n---\n"));
  await node.override({ addons: { manifests: { many: { path: "/root/many.yaml" } } } });
  const count = "etcdctl get --prefix --keys-only /registry/configmaps/default/c | grep -c . || true";
  const run = node.up();
  const before = await node.sh(
    `until [ "$(${count})" != 0 ]; do :; done; systemctl kill -s KILL kube-apiserver; ${count}`,
  );
  await run;
  expect(Number(before)).toBeLessThan(OBJECTS);
  expect((await admin.kubectl("get", "configmaps", "-o", "name")).match(/\/c\d+/g)).toHaveLength(OBJECTS);
});

test("of two runs that start together, one makes the change and the other finds it made", async () => {
  await node.override({ kubelet: { config: { maxPods: 50 } } });
  const runs = await Promise.all([node.up(), node.up()]);
  expect(runs.map((run) => actionsOf(run).includes("restart kubelet.service")).sort()).toEqual([false, true]);
});
