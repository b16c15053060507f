import { describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { must } from "../lab/command.ts";
import { eventuallyPasses, startLab } from "../lab/index.ts";
import { GATEWAY_NAMESPACE, LAB_DIR, LIVE_DIR, nodeId, PREFIX } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const node = await lab.node("probe", { containerd: "none", images: false });

describe("the lab", () => {
  test("has no link or route that leads out", async () => {
    const ip = async (...args) => JSON.parse((await lab.gateway.run(["ip", "-json", ...args])).stdout);
    const up = await ip("link", "show", "up");
    expect(up.map((link) => link.ifname).filter(Boolean)).toEqual(["lo", "br0", "node11"]);
    expect((await ip("-4", "route")).map((route) => route.dst)).toEqual(["10.77.0.0/24"]);
    expect(await ip("-6", "route", "show", "default")).toEqual([]);
    expect(await node.sh("ip -oneline route show default")).toStartWith(`default via ${lab.gateway.ip} dev eth0`);
  });

  test("lets a node write its own network's sysctls and none of the machine's", async () => {
    await node.sh("sysctl -w net.ipv4.ip_forward=1");
    const writable = await node.sh("find /proc/sys -path /proc/sys/net -prune -o -type f -writable -print");
    const standIns = await node.sh("findmnt --list --noheadings --types tmpfs --output TARGET");
    expect(writable.split("\n")).toContain("/proc/sys/kernel/panic");
    expect(standIns.split("\n")).toEqual(expect.arrayContaining(writable.split("\n")));
  });

  test.each([
    ["a unit", ["systemd-run", "--pipe", "--quiet"]],
    ["a test's command", []],
  ])("gives %s no capability to load modules, set the clock or reboot", async (_, prefix) => {
    const { stdout } = await node.run([...prefix, "setpriv", "--dump", "--dump"]);
    expect(stdout).toMatch(/^Effective capabilities: .*sys_admin/m);
    expect(stdout).not.toMatch(/sys_(module|time|boot|rawio)/);
  });

  test("boots a bare node with no program of Kubernetes or containerd", async () => {
    const programs = "iptables kubelet kubeadm kubectl etcd containerd ctr containerd-shim-runc-v2 runc";
    expect(await node.sh(`command -v ${programs}`)).toBe("/usr/sbin/iptables");
    expect(await node.exists("/opt/cni")).toBe(false);
    expect(await node.sh("systemctl show --property=LoadState --value containerd")).toBe("not-found");
  });

  test("keeps a node's disk over a reboot, and nothing else", async () => {
    const bootId = await node.read("/proc/sys/kernel/random/boot_id");
    await node.write("/etc/kept", "kept\n");
    await node.sh("touch /run/lost; ip link add lost type bridge");
    await node.reboot();
    expect(await node.read("/etc/kept")).toBe("kept\n");
    expect(await node.exists("/run/lost")).toBe(false);
    expect(await node.exists("/sys/class/net/lost")).toBe(false);
    expect(await node.read("/proc/sys/kernel/random/boot_id")).not.toBe(bootId);
  });

  test("refuses a second user", async () => {
    await expect(startLab()).rejects.toThrow(`The lab is in use by process ${process.pid}.`);
  });

  test("leaves no namespace, mount, cgroup or process behind", async () => {
    const pidsIn = async (namespace) => (await must(["ip", "netns", "pids", namespace])).split("\n");
    const pids = [...(await pidsIn(GATEWAY_NAMESPACE)), ...(await pidsIn(nodeId(node.id)))];
    const traces = async () => ({
      namespaces: readdirSync("/run/netns").filter((name) => name.startsWith(PREFIX)),
      mounts: readFileSync("/proc/mounts", "utf8")
        .split("\n")
        .filter((line) => line.includes(`${LAB_DIR}/`)),
      cgroups: (await must(["find", "/sys/fs/cgroup", "-name", `${PREFIX}-*`, "-prune"])).split("\n").filter(Boolean),
      processes: pids.filter((pid) => existsSync(`/proc/${pid}/ns/net`)),
      files: [LIVE_DIR].filter((path) => existsSync(path)),
    });
    for (const found of Object.values(await traces())) expect(found).not.toBeEmpty();

    await lab.stop();

    const none = { namespaces: [], mounts: [], cgroups: [], processes: [], files: [] };
    await eventuallyPasses("every trace to go", async () => expect(await traces()).toEqual(none), 5000);
    await expect(node.run(["true"])).rejects.toThrow(`${node.id} is not running`);
  });
});
