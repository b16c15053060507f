import { expect, test } from "bun:test";
import { totalmem } from "node:os";
import { readHost } from "../../agent/facts/host.ts";
import { modulePresent } from "../../agent/facts/kernel.ts";
import { fakeHost } from "../support/host.ts";

const RESOLVED = "/run/systemd/resolve/resolv.conf";
const MANAGER = "/run/NetworkManager/no-stub-resolv.conf";

test("reads this host's memory", async () => {
  expect((await readHost()).memoryBytes).toBe(totalmem());
});

test("describes a host", async () => {
  expect(await readHost(fakeHost({ "/sys/devices/system/cpu/online": "0-3,6,8-9\n" }))).toMatchObject({
    hostname: "Node-1",
    kernel: "6.8.0",
    os: { id: "ubuntu", idLike: ["debian"], name: "Ubuntu 24.04 LTS" },
    cpus: 7,
    cgroupVersion: 2,
    programs: { runc: "/usr/bin/runc" },
    usrReadOnly: false,
  });
});

test("reads glibc's version from the library", async () => {
  const library = "\x7fELF\0GNU C Library (GNU libc) stable release version 2.34.\n";
  expect((await readHost(fakeHost({ "/lib64/libc.so.6": library }))).glibcMinor).toBe(34);
  expect((await readHost(fakeHost())).glibcMinor).toBeUndefined();
  expect(`2.${(await readHost()).glibcMinor}`).toBe(process.report.getReport().header.glibcVersionRuntime);
});

test("sees a read-only /usr", async () => {
  const mounts = "20 1 254:1 / / rw - ext4 /dev/a rw\n21 20 254:2 / /usr ro - ext4 /dev/b ro\n";
  expect((await readHost(fakeHost({ "/proc/self/mountinfo": mounts }))).usrReadOnly).toBe(true);
});

test.each([
  [
    "the host's own, even beside a stale one of systemd-resolved",
    "nameserver 10.0.0.2",
    { [RESOLVED]: "nameserver 10.0.0.3" },
    "/etc/resolv.conf",
    ["10.0.0.2"],
  ],
  [
    "the one behind systemd-resolved",
    "nameserver 127.0.0.53",
    { [RESOLVED]: "#nameserver 10.0.0.9\r\nnameserver\t10.0.0.3\r\nnameserver fe80::1%2" },
    RESOLVED,
    ["10.0.0.3", "fe80::1%2"],
  ],
  ["the one behind systemd-resolved before DHCP fills it", "nameserver 127.0.0.53", { [RESOLVED]: "" }, RESOLVED, []],
  ["the one behind NetworkManager", "nameserver ::1", { [MANAGER]: "nameserver 10.0.0.4" }, MANAGER, ["10.0.0.4"]],
  ["a loopback one if nothing is behind it", "nameserver 127.0.0.53", {}, "/etc/resolv.conf", ["127.0.0.53"]],
  ["an empty one in place of a dangling link", { link: "../run/gone" }, {}, "/dev/null", []],
])("the resolv.conf for pods is %s", async (_, own, others, resolvConf, nameservers) => {
  expect(await readHost(fakeHost({ "/etc/resolv.conf": own, ...others }))).toMatchObject({ resolvConf, nameservers });
});

test.each([
  ["ip-vs", { "/sys/module/ip_vs/refcnt": "0" }, true],
  ["overlay", { "/proc/filesystems": "\text4\nnodev\toverlay\n" }, true],
  ["br_netfilter", { "/proc/sys/net/bridge/bridge-nf-call-iptables": "1" }, true],
  ["nf_tables", { "/lib/modules/6.8.0/modules.builtin": "kernel/net/nf_tables.ko\n" }, true],
  ["tables", { "/lib/modules/6.8.0/modules.builtin": "kernel/net/nf_tables.ko\n" }, false],
  ["overlay", { "/lib/modules/6.8.0/modules.dep": "kernel/fs/overlay.ko.zst:\n" }, false],
])("tells whether %s is loaded or built in from %j", async (name, files, present) => {
  expect(await modulePresent(name, fakeHost(files))).toBe(present);
});
