// A control plane and a worker as users have them: two VMs, baked from one bundle, with none of the lab's settings.
// BUNDLE names a file of `agent bundle`. Without it, the lab makes one of its own programs and images.
import { beforeAll, expect, test } from "bun:test";
import { join } from "node:path";
import { toml } from "../lab/agent.ts";
import { sha256Of } from "../lab/build/images.ts";
import { adminOf } from "../lab/index.ts";
import { LIVE_DIR } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";
import { writeLabBundle } from "../lab/vm/bundle.ts";
import { VM_TIMEOUT_MS } from "../lab/vm/vm.ts";
import { expectPodsConnected, expectProxyMode, expectSystemdCgroups, expectUp, slowly } from "../vm/checks.ts";

const lab = await useLab();
const bundle = process.env.BUNDLE || join(LIVE_DIR, "bundle.tar");
const [plane, worker] = [await lab.vm("plane"), await lab.vm("worker")];
const vms = [plane, worker];
/** Bakes, and runs kubectl, which an emulated CPU takes seconds to start. */
const builder = await lab.node("builder", { containerd: "none", images: false });
const admin = adminOf(builder, "/root/admin.conf");
let contents: { kubernetes: string; artifacts: Record<string, { version: string }>; images: string[] };
const hasFlannel = () => contents.images.some((name) => name.includes("/flannel:"));

beforeAll(async () => {
  if (!process.env.BUNDLE) await writeLabBundle(lab, bundle);
  await builder.installAgent();
  await builder.upload(bundle, "/root/bundle.tar");
  const digest = await sha256Of(bundle);
  for (const vm of vms) {
    await vm.withDisk(builder, async (root) => {
      const bake = `agent bake --json --root ${root} --bundle '/root/bundle.tar#sha256=${digest}'`;
      contents = JSON.parse(await builder.sh(bake, slowly));
      await builder.sh(`cp /lab/images/busybox.tar ${root}/root/`);
      // What the bundle lacks is asked of the lab's mirror, where the request shows.
      const crictl = contents.artifacts.crictl ? {} : { artifacts: { crictl: { enabled: false } } };
      await builder.write(
        `${root}/etc/node-agent/config.d/mirror.toml`,
        toml({ download: { mirror: lab.mirror.url } }, crictl),
      );
    });
  }
  if (!contents.artifacts.etcd) throw new Error(`${bundle} has no etcd. Make it with role = "control-plane".`);
  const programs = Object.entries(contents.artifacts).map(([name, { version }]) => `${name} ${version}`);
  console.log(`The bundle holds ${[...programs, ...contents.images.filter((name) => name.includes("/"))].join(", ")}`);
  console.log(`The network is ${hasFlannel() ? "flannel" : "bridge, as the bundle has no flannel"}.`);
  await lab.mirror.start();
}, VM_TIMEOUT_MS);

async function boot(vm, userData) {
  await vm.powerOn({ userData, dilated: true });
  await expectUp(vm);
  await vm.sh("ctr --namespace k8s.io images import /root/busybox.tar", slowly);
}

async function expectConnected() {
  await admin.kubectl("delete", "pods", "--all");
  await expectPodsConnected(admin, vms);
}

test("a control plane comes up from one line of user-data", async () => {
  await boot(plane, toml({ role: "control-plane" }, hasFlannel() ? {} : { network: { provider: "bridge" } }));
  const kubeconfig = await plane.sh("cat /etc/kubernetes/admin.conf");
  await builder.write("/root/admin.conf", kubeconfig.replace(/(?<=server: ).*/, `https://${plane.ip}:6443`), 0o600);
  await admin.waitForReady(plane.name, VM_TIMEOUT_MS);
});

test("a worker joins from what token create prints, and neither node has downloaded anything", async () => {
  await boot(worker, `${await plane.sh("agent token create", slowly)}\n`);
  expect(await lab.mirror.requests()).toEqual([]);
});

test("pods on the two reach each other, a Service and DNS", async () => {
  // flannel carries pods' traffic by itself. A bridge needs the routes that a cloud would give it.
  if (!hasFlannel()) for (const vm of vms) await admin.routePods(vm);
  await expectConnected();
  for (const vm of vms) await expectProxyMode(vm, "iptables");
});

test("both run the bundle's programs, on cgroup v2 with the systemd driver", async () => {
  for (const vm of vms) {
    await expectSystemdCgroups(vm);
    expect((await admin.get("node", vm.name)).status.nodeInfo).toMatchObject({
      kubeletVersion: expect.stringContaining(contents.kubernetes),
      containerRuntimeVersion: expect.stringContaining(contents.artifacts.containerd.version),
    });
  }
});

test("after a reboot of both, pods reach each other, a Service and DNS again", async () => {
  await Promise.all(vms.map((vm) => vm.reboot().then(() => expectUp(vm))));
  await expectConnected();
});

test.each(["nftables", "ipvs"])("so they do once the cluster has changed to kube-proxy's %s mode", async (mode) => {
  await plane.sh("cat >/etc/node-agent/config.d/proxy.toml", { input: toml({ kube_proxy: { mode } }) });
  for (const vm of vms) {
    await vm.sh("agent up", slowly);
    await expectProxyMode(vm, mode);
  }
  await expectConnected();
});

test("neither node has drifted", async () => {
  for (const vm of vms) expect(await vm.run(["agent", "plan", "--check"], slowly)).toMatchObject({ exitCode: 0 });
});
