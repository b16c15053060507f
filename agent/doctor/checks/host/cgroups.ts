import { readMounts } from "../../../facts/mounts.ts";
import type { HostCheck, HostContext } from "./context.ts";

const NEEDED_CONTROLLERS = {
  1: ["cpu", "cpuacct", "cpuset", "devices", "freezer", "memory", "pids"],
  2: ["cpu", "cpuset", "memory", "pids"],
};

export const cgroupVersion: HostCheck = {
  id: "cgroup-version",
  verifies: "the kubelet accepts the host's cgroup version",
  run({ expect, host }) {
    if (host.cgroupVersion === 2 || expect.cgroupV1Allowed) return [];
    return [
      {
        id: "cgroup-v1",
        severity: "error",
        summary: "the host uses cgroup v1, on which this kubelet refuses to start",
        evidence: ["/sys/fs/cgroup is not a cgroup2 filesystem"],
        remedy: "Boot with systemd.unified_cgroup_hierarchy=1. As a stopgap, set kubelet.config.failCgroupV1 = false.",
      },
    ];
  },
};

export const cgroupDriver: HostCheck = {
  id: "cgroup-driver",
  verifies: "the cgroup driver suits the host",
  run({ expect, host }) {
    if (host.cgroupVersion === 1 || expect.cgroupDriver === "systemd") return [];
    return [
      {
        id: "cgroup-driver-unsuited",
        severity: "warning",
        summary: "the cgroupfs driver competes with systemd for the one cgroup v2 tree",
        evidence: ['runtime.cgroup_driver is "cgroupfs"'],
        remedy: 'Set runtime.cgroup_driver = "systemd".',
      },
    ];
  },
};

export const cgroupControllers: HostCheck = {
  id: "cgroup-controllers",
  verifies: "the kernel offers the cgroup controllers that a kubelet needs",
  async run(context) {
    const offered = await offeredControllers(context);
    const missing = NEEDED_CONTROLLERS[context.host.cgroupVersion].filter((name) => !offered.includes(name));
    if (missing.length === 0) return [];
    const commandLine = (await context.probe.read("/proc/cmdline")) ?? "";
    const options = commandLine.match(/\S*cgroup\S*/g) ?? [];
    const disabling = options.filter((option) => option.startsWith("cgroup_disable="));
    const enabling = missing.map((name) => `cgroup_enable=${name}`).join(" ");
    const change = disabling.length > 0 ? `Remove ${disabling.join(" ")} from` : `Add ${enabling} to`;
    return [
      {
        id: "cgroup-controller-missing",
        severity: "error",
        summary: `the kubelet needs cgroup controllers that are off: ${missing.join(", ")}`,
        evidence: [`the kernel booted with ${options.join(" ") || "no cgroup option"}`],
        remedy: `${change} the kernel's command line, and reboot. On a Raspberry Pi, add ${enabling} to the first line of cmdline.txt.`,
      },
    ];
  },
};

/** /proc/cgroups will not do: newer kernels leave out controllers that work. */
async function offeredControllers({ host, probe }: HostContext): Promise<string[]> {
  if (host.cgroupVersion === 2) return (await probe.read("/sys/fs/cgroup/cgroup.controllers"))?.match(/\S+/g) ?? [];
  return (await readMounts(probe)).filter(({ type }) => type === "cgroup").flatMap(({ options }) => options);
}
