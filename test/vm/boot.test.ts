import { afterAll, describe, expect, test } from "bun:test";
import { agentNode, roleSettings, toml } from "../lab/agent.ts";
import { DMI } from "../lab/clouds.ts";
import { must } from "../lab/command.ts";
import { adminOf, eventually } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";
import { bakeWorker } from "../lab/vm/bake.ts";
import { createVm, VM_TIMEOUT_MS } from "../lab/vm/vm.ts";
import { tempDirectory } from "../support/directory.ts";

const lab = await useLab();
const plane = await agentNode(lab, "plane");
const admin = adminOf(plane);
await plane.configure(roleSettings(lab, "control-plane"));
await plane.up();
await admin.routePods(plane);
const userData = `${await plane.sh("agent token create")}\n`;

/** The files under `root` that hold a machine id, a private key or a bootstrap token. */
const identitiesIn = (machine, root) =>
  machine.sh(`cd ${root}
    find etc/machine-id -size +0
    grep -rIlE -D skip --exclude-dir=pods 'BEGIN [A-Z ]*PRIVATE KEY|client-key-data|\\b[a-z0-9]{6}\\.[a-z0-9]{16}"' \\
      etc root home var/lib/cloud var/lib/kubelet var/lib/node-agent var/log || true`);

const slowly = { timeoutMs: VM_TIMEOUT_MS };

async function expectUp(vm) {
  await vm.waitForConsole(/node-agent: (\S+ is up|FAILED.*)\n/);
  if ((await vm.console()).includes("node-agent: FAILED"))
    throw new Error(await vm.sh("journalctl -b -u node-agent -o short-monotonic; journalctl -n 40", slowly));
}

async function expectServingPod(vm) {
  await admin.routePods(vm);
  const pod = await admin.runPod(vm, { timeoutMs: 120_000 });
  expect(await eventually("the pod's answer", () => plane.sh(`curl -fsm5 ${pod.ip}:8080`))).toBe("hello");
}

async function expectSwapOff(vm) {
  expect(await vm.sh("grep swap /etc/fstab")).toStartWith("LABEL=swap");
  expect(await vm.sh("swapon --show")).toBe("");
}

describe("a baked image and a few lines of user-data", async () => {
  const vm = await createVm("baked");
  const hetzner = await lab.cloud({ cloud: "hetzner", ip: vm.ip });
  const withoutCloudInit = (script, input) =>
    vm.sh(`unshare --mount sh -c 'mount -t tmpfs none /var/lib/cloud && ${script}'`, { ...slowly, input });

  test("the image holds the agent, and no machine id, key or token", async () => {
    await bakeWorker(lab, vm, { cloud: { metadata_url: hetzner.url } });
    await vm.withDisk(plane, async (root) => {
      expect(await plane.sh(`systemctl --root=${root} is-enabled node-agent`)).toBe("enabled");
      expect(await identitiesIn(plane, root)).toBe("");
    });
  });

  test("powered on, it joins and runs a pod, with nobody logged in and nothing downloaded", async () => {
    await lab.mirror.start();
    await vm.powerOn({ userData, vendor: DMI.hetzner.sys_vendor });
    await expectUp(vm);
    await expectServingPod(vm);
    expect(await lab.mirror.requests()).toEqual([]);
    expect(await vm.sh("loginctl list-sessions --no-legend")).toBe("");
  });

  test("it tells its cloud from DMI", async () => {
    expect((await admin.get("node", vm.name)).spec.providerID).toBe("hcloud://42");
  });

  test("without cloud-init's cache, it reads the NoCloud volume itself and leaves no mount", async () => {
    expect(await withoutCloudInit("agent validate && ! grep iso9660 /proc/mounts")).toContain(
      "user-data from the NoCloud volume",
    );
  });

  test("a config drive gives user-data and OpenStack's facts", async () => {
    const files = tempDirectory({
      "openstack/latest/user_data": userData,
      "openstack/latest/meta_data.json": JSON.stringify({ uuid: "on-the-drive" }),
    });
    const iso = `${tempDirectory()}/drive.iso`;
    await must(["genisoimage", "-quiet", "-V", "config-2", "-J", "-r", "-o", iso, files]);
    const url = await lab.mirror.publish("drive.iso", await Bun.file(iso).bytes());
    await vm.sh(
      `curl -fsSo /run/drive ${url}; losetup -rf /run/drive; udevadm wait /dev/disk/by-label/config-2`,
      slowly,
    );
    const input = toml({ cloud: { provider: "openstack", metadata_url: hetzner.url } });
    const output = await withoutCloudInit("agent validate && agent facts -c -", input).finally(() =>
      vm.sh("losetup --detach-all; udevadm settle; rm -f /dev/disk/by-label/config-2", slowly),
    );
    expect(output).toContain("user-data from the config drive");
    expect(output).toMatch(/\{\{instance_id\}\} +on-the-drive/);
  });

  test("the search that found no identity in the image finds each kind now", async () => {
    const found = await identitiesIn(vm, "/");
    for (const file of ["etc/machine-id", "var/lib/kubelet/pki/kubelet-client-", "user-data.txt"]) {
      expect(found).toContain(file);
    }
  });

  test("it has cgroup v2 under systemd, its modules loaded, and swap off", async () => {
    expect(await vm.sh("stat --file-system --format=%T /sys/fs/cgroup")).toBe("cgroup2fs");
    expect(await vm.sh("cat /proc/$(pgrep -nf 'busybox httpd -[f]')/cgroup")).toMatch(
      /^0::\/kubepods\.slice\/.*\/cri-containerd-\w+\.scope$/,
    );
    const modules = (await vm.sh("cut -d' ' -f1 /proc/modules")).split("\n");
    expect(modules).toEqual(expect.arrayContaining(["br_netfilter", "overlay"]));
    expect(await vm.console()).toContain("Activated swap");
    await expectSwapOff(vm);
  });

  afterAll(() => vm.remove());
});
