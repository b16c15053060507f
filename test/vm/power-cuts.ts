import { expect } from "bun:test";
import { stringify } from "yaml";
import { toml } from "../lab/agent.ts";
import { versionSettings } from "../lab/day-two.ts";
import { eventually } from "../lab/index.ts";
import { bakeWorker } from "../lab/vm/bake.ts";
import { expectUp, lastActions, slowly } from "./checks.ts";

async function expectServingPod({ vm, plane, admin }) {
  await admin.routePods(vm);
  const pod = await admin.runPod(vm, slowly);
  expect(await eventually("the pod's answer", () => plane.sh(`curl -fsm5 ${pod.ip}:8080`))).toBe("hello");
  await pod.remove();
}

async function bootWithPowerCut(vm, userData) {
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

export async function cutFirstRunTests({ test, vm, lab, plane, admin, userData }) {
  const unasked = await lab.cloud({ cloud: "hetzner", ip: vm.ip });

  test("outlasts a power cut, and cloud-init finishes", async () => {
    await bakeWorker(lab, vm, { version: "1.34.0", atBoot: { cloud: { metadata_url: unasked.url } } });
    expect(await bootWithPowerCut(vm, userData)).not.toContain("is up");
    await expectUp(vm);
    await expectServingPod({ vm, plane, admin });
    // It exits 2 for a mere warning, such as one about a cache that the power cut emptied.
    expect((await vm.run(["cloud-init", "status", "--wait"], slowly)).stdout).toEndWith("status: done");
    expect(await vm.run(["test", "-e", "/run/runcmd-returned"])).toMatchObject({ exitCode: 0 });
  });

  test("asks no metadata service on a machine whose DMI names no cloud", async () => {
    await expectUp(vm);
    expect(await unasked.requests()).toEqual([]);
  });
}

export function cutUpgradeTests({ test, vm, lab, plane, admin }) {
  test("that a power cut interrupts is finished by the next boot", async () => {
    const input = toml(await versionSettings(lab, "1.34.3", "worker"));
    // The cut comes once the kubelet's link names the new program, which is before its restart has ended.
    const script = `cat >/etc/node-agent/config.d/80-version.toml; sync
    old=$(readlink -f /usr/local/bin/kubelet); systemctl restart --no-block node-agent
    while [ "$(readlink -f /usr/local/bin/kubelet)" = "$old" ]; do sleep 0.2; done`;
    await vm.sh(script, { ...slowly, input });
    await vm.cutPower();
    await vm.powerOn();
    await expectUp(vm);
    expect((await lastActions(vm)).join()).toMatch(/kubelet|kube-proxy/);
    for (const name of ["kubelet", "kube-proxy"])
      expect(await vm.sh(`/proc/$(systemctl show ${name} -P MainPID)/exe --version`, slowly)).toContain("v1.34.3");
    expect(await vm.run(["agent", "plan", "--check"], slowly)).toMatchObject({ exitCode: 0 });
    await expectServingPod({ vm, plane, admin });
  });
}
