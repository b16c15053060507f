import { expect } from "bun:test";
import { toml } from "../lab/agent.ts";
import { DMI } from "../lab/clouds.ts";
import { must } from "../lab/command.ts";
import { bakeWorker } from "../lab/vm/bake.ts";
import { oneOf } from "../support/sample.ts";
import {
  expectPodsConnected,
  expectProxyMode,
  expectSystemdCgroups,
  expectUp,
  lastActions,
  PROXY_MODES,
  slowly,
} from "./checks.ts";

/** The files under `root` that hold a machine id, a private key or a bootstrap token. */
const identitiesIn = (machine, root) =>
  machine.sh(`cd ${root}
    find etc/machine-id -size +0
    grep -rIlE -D skip --exclude-dir=pods 'BEGIN [A-Z ]*PRIVATE KEY|client-key-data|\\b[a-z0-9]{6}\\.[a-z0-9]{16}"' \\
      etc root home var/lib/cloud var/lib/kubelet var/lib/node-agent var/log || true`);

const MACHINE = {
  disks: { root: { mount: "/", grow: true } },
  kernel: {
    modules: ["dummy"],
    sysctls: { "vm.max_map_count": 262_144 },
    udev_rules: { "90-lab": 'KERNEL=="nvme0n1", SYMLINK+="lab-disk"' },
  },
};

async function expectKernelSettings(vm) {
  expect(await vm.sh("grep -o ^dummy /proc/modules; sysctl -n vm.max_map_count; readlink /dev/lab-disk")).toBe(
    "dummy\n262144\nnvme0n1",
  );
}

async function expectSwapOff(vm) {
  expect(await vm.sh("grep swap /etc/fstab")).toStartWith("LABEL=swap");
  expect(await vm.sh("swapon --show")).toBe("");
}

/** With containerd 2 and one of kube-proxy's modes, it is also a sample of what `make qualify` runs on two VMs. */
export async function firstBootTests({ test, vm, lab, plane, admin, userData }) {
  const mode = oneOf(PROXY_MODES);
  const hetzner = await lab.cloud({ cloud: "hetzner", ip: vm.ip });
  const withoutCloudInit = (script, input) =>
    vm.sh(`unshare --mount sh -c 'mount -t tmpfs none /var/lib/cloud && ${script}'`, { ...slowly, input });

  test("the image holds the agent, and no machine id, key or token", async () => {
    const atBoot = { cloud: { metadata_url: hetzner.url }, kube_proxy: { mode } };
    await bakeWorker(lab, vm, { atBoot, containerd: await lab.containerd2() });
    await vm.withDisk(plane, async (root) => {
      expect(await plane.sh(`systemctl --root=${root} is-enabled node-agent`)).toBe("enabled");
      expect(await identitiesIn(plane, root)).toBe("");
    });
  });

  test(`powered on, it joins with kube-proxy in ${mode} mode, with nobody logged in and nothing downloaded`, async () => {
    await lab.mirror.start();
    await vm.powerOn({ userData, vendor: DMI.hetzner.sys_vendor });
    await expectUp(vm);
    await admin.routePods(vm);
    await expectPodsConnected(admin, [plane, vm]);
    await expectProxyMode(vm, mode);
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
    const [files, iso] = [lab.directory(), `${lab.directory()}/drive.iso`];
    await Bun.write(`${files}/openstack/latest/user_data`, userData);
    await Bun.write(`${files}/openstack/latest/meta_data.json`, JSON.stringify({ uuid: "on-the-drive" }));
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
    await expectSystemdCgroups(vm);
    const modules = (await vm.sh("cut -d' ' -f1 /proc/modules")).split("\n");
    expect(modules).toEqual(expect.arrayContaining(["br_netfilter", "overlay"]));
    expect(await vm.console()).toContain("Activated swap");
    await expectSwapOff(vm);
  });
}

export function laterRunTests({ test, vm, lab, plane, admin }) {
  test("a failure is on the serial console and in the MOTD, until a run succeeds", async () => {
    const runWith = (input) =>
      vm.run(["sh", "-c", "cat >/etc/node-agent/config.d/60-machine.toml; systemctl restart node-agent"], {
        ...slowly,
        input,
      });
    const cause = 'kernel.moduels: unknown key; did you mean "modules"?';
    expect((await runWith('kernel.moduels = ["dummy"]')).exitCode).toBe(1);
    const during = await vm.sh("cat /run/motd.d/node-agent");
    expect(await runWith(toml(MACHINE))).toMatchObject({ exitCode: 0 });

    expect((await vm.console()).match(/node-agent: FAILED \(exit 2\).*/)?.[0]).toContain(cause);
    expect(during).toContain(cause);
    expect(await vm.sh("ls -A /run/motd.d")).toBe("");
  });

  test("that run grew the mounted root, and applied a module, a sysctl and a udev rule", async () => {
    expect(Number(await vm.sh("findmnt -bno SIZE /"))).toBeGreaterThan(11 * 2 ** 30);
    await expectKernelSettings(vm);
  });

  test("rebooted with the mirror off, its pods are connected again", async () => {
    await lab.mirror.stop();
    await vm.reboot();
    await expectUp(vm);
    await expectPodsConnected(admin, [plane, vm]);
    await expectSwapOff(vm);
    await expectKernelSettings(vm);
    // The fstab turns swap on at each boot, and the agent may get to it before the kubelet's unit does.
    const actions = await lastActions(vm);
    expect(actions.filter((action) => !action.endsWith("swap off"))).toEqual([]);
  });
}
