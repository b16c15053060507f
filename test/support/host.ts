import { onTestFinished } from "bun:test";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { hostProbe } from "../../agent/facts/probe.ts";

const FIT_HOST = {
  "/etc/machine-id": "0123456789abcdef0123456789abcdef\n",
  "/etc/os-release": 'PRETTY_NAME="Ubuntu 24.04 LTS"\nID=ubuntu\nID_LIKE=debian\n',
  "/etc/resolv.conf": "nameserver 10.0.0.2\n",
  "/proc/1/comm": "systemd\n",
  "/proc/1/maps": "7f00-7f01 r--p 0 fe:01 9 /usr/lib/systemd/libsystemd-shared-255.so\n",
  "/proc/net/tcp": "  sl  local_address rem_address   st\n",
  "/proc/self/mountinfo": "20 1 254:1 / / rw,relatime shared:1 - ext4 /dev/vda1 rw,errors=remount-ro\n",
  "/proc/sys/kernel/hostname": "Node-1\n",
  "/proc/sys/kernel/osrelease": "6.8.0\n",
  "/run/systemd/system/.keep": "",
  "/sys/devices/system/cpu/online": "0-3\n",
  "/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids\n",
};

/** A probe of a temporary tree that looks like a fit host. In `files`, null removes one and `{ link }` is a link. */
export function fakeHost(files = {}, overrides = {}) {
  const root = mkdtempSync(join(tmpdir(), "host-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries({ ...FIT_HOST, ...files })) {
    if (content === null) continue;
    mkdirSync(dirname(join(root, path)), { recursive: true });
    if (typeof content === "object") symlinkSync(content.link, join(root, path));
    else writeFileSync(join(root, path), content);
  }
  return {
    ...hostProbe(root),
    uid: 0,
    now: () => new Date("2030-01-01"),
    memoryBytes: async () => 4e9,
    findProgram: (name) => `/usr/bin/${name}`,
    space: async () => ({ bsize: 1000, bavail: 10e6, files: 1e6, ffree: 1e6 }),
    run: async (program) => ({ ok: false, stdout: "", stderr: `${program} is not there` }),
    ...overrides,
  };
}
