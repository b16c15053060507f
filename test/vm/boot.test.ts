import { afterAll, describe, expect, test } from "bun:test";
import { stringify } from "yaml";
import { actionsOf, agentNode, roleSettings, toml } from "../lab/agent.ts";
import { DMI } from "../lab/clouds.ts";
import { must } from "../lab/command.ts";
import { versionSettings } from "../lab/day-two.ts";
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
const MACHINE = {
  disks: { root: { mount: "/", grow: true } },
  kernel: {
    modules: ["dummy"],
    sysctls: { "vm.max_map_count": 262_144 },
    udev_rules: { "90-lab": 'KERNEL=="nvme0n1", SYMLINK+="lab-disk"' },
  },
};

async function expectUp(vm) {
  await vm.waitForConsole(/node-agent: (\S+ is up|FAILED.*)\n/);
  if ((await vm.console()).includes("node-agent: FAILED"))
    throw new Error(await vm.sh("journalctl -b -u node-agent -o short-monotonic; journalctl -n 40", slowly));
}

async function expectKernelSettings(vm) {
  expect(await vm.sh("grep -o ^dummy /proc/modules; sysctl -n vm.max_map_count; readlink /dev/lab-disk")).toBe(
    "dummy\n262144\nnvme0n1",
  );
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

async function bootWithPowerCut(vm) {
  const cloudConfig = {
    write_files: [{ path: "/etc/node-agent/config.toml", permissions: "0600", content: userData }],
    runcmd: ["systemctl start node-agent && touch /run/runcmd-returned"],
    // By default runcmd is tried only once, and the second boot would show nothing about a deadlock.
    // Its script is written anew too, as the power cut empties what cloud-init has just written.
    cloud_config_modules: [["runcmd", "always"]],
    cloud_final_modules: [["scripts_user", "always"]],
  };
  await vm.powerOn({ userData: `#cloud-config\n${stringify(cloudConfig)}` });
  await vm.waitForConsole("node-agent: setting up");
  await vm.booted();
  await vm.sh("until [ -e /etc/systemd/system/containerd.service ]; do sleep 0.5; done", slowly);
  await vm.cutPower();
  const seen = await vm.console();
  await vm.powerOn();
  return seen;
}

// Each boot takes minutes, so this machine goes through its two while the other is tested.
const cut = await createVm("cut");
const unasked = await lab.cloud({ cloud: "hetzner", ip: cut.ip });
await bakeWorker(lab, cut, { cloud: { metadata_url: unasked.url } }, "1.34.0");
const consoleAtCut = bootWithPowerCut(cut);
consoleAtCut.catch(() => {});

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

  test("rebooted with the mirror off, it runs a pod again", async () => {
    await lab.mirror.stop();
    await vm.reboot();
    await expectUp(vm);
    await expectServingPod(vm);
    await expectSwapOff(vm);
    await expectKernelSettings(vm);
    // The fstab turns swap on at each boot, and the agent may get to it before the kubelet's unit does.
    const actions = actionsOf(JSON.parse(await vm.sh("cat /run/node-agent/result.json")));
    expect(actions.filter((action) => !action.endsWith("swap off"))).toEqual([]);
  });

  afterAll(() => vm.remove());
});

test("started from runcmd, it outlasts a power cut in its first run, and cloud-init finishes", async () => {
  expect(await consoleAtCut).not.toContain("is up");
  await expectUp(cut);
  await expectServingPod(cut);
  // It exits 2 for a mere warning, such as one about a cache that the power cut emptied.
  expect((await cut.run(["cloud-init", "status", "--wait"], slowly)).stdout).toEndWith("status: done");
  expect(await cut.run(["test", "-e", "/run/runcmd-returned"])).toMatchObject({ exitCode: 0 });
});

test("a machine whose DMI names no cloud has asked no metadata service", async () => {
  await expectUp(cut);
  expect(await unasked.requests()).toEqual([]);
});

test("after a power cut in an upgrade, the next boot finishes it", async () => {
  await lab.mirror.start();
  const input = toml(await versionSettings(lab, "1.34.3", "worker"));
  // The cut comes once the kubelet's link names the new program, which is before its restart has ended.
  const script = `cat >/etc/node-agent/config.d/80-version.toml; sync
    old=$(readlink -f /usr/local/bin/kubelet); systemctl restart --no-block node-agent
    while [ "$(readlink -f /usr/local/bin/kubelet)" = "$old" ]; do sleep 0.2; done`;
  await cut.sh(script, { ...slowly, input });
  await cut.cutPower();
  await cut.powerOn();
  await expectUp(cut);
  expect(actionsOf(JSON.parse(await cut.sh("cat /run/node-agent/result.json"))).join()).toMatch(/kubelet|kube-proxy/);
  for (const name of ["kubelet", "kube-proxy"])
    expect(await cut.sh(`/proc/$(systemctl show ${name} -P MainPID)/exe --version`, slowly)).toContain("v1.34.3");
  expect(await cut.run(["agent", "plan", "--check"], slowly)).toMatchObject({ exitCode: 0 });
  await expectServingPod(cut);
});
