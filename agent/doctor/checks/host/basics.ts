import { installRemedy } from "../../../facts/os.ts";
import { isLocalNameserver } from "../../../facts/resolver.ts";
import { formatBytes } from "../../../format.ts";
import type { HostCheck } from "./context.ts";

/** Before this program was written. */
const EARLIEST_DATE = new Date("2026-01-01T00:00:00Z");

/** What the kernel leaves of a 1 GB machine, with a margin. */
const WORKER_MEMORY_BYTES = 800e6;

export const root: HostCheck = {
  id: "root",
  verifies: "the agent runs as root",
  run({ probe }) {
    if (probe.uid === 0) return [];
    return [
      {
        id: "not-root",
        severity: "error",
        summary: "only root can set up a node",
        evidence: [`running as user ${probe.uid}`],
        remedy: "Run it again with sudo.",
      },
    ];
  },
};

export const tools: HostCheck = {
  id: "tools",
  verifies: "the host has the programs that a node needs",
  run({ expect, host, probe }) {
    const missing = expect.tools.filter(({ program }) => !probe.findProgram(program));
    if (missing.length === 0) return [];
    const programs = [...new Set(missing.map(({ program }) => program))];
    return [
      {
        id: "tools-missing",
        severity: "error",
        summary: `the host lacks ${programs.join(", ")}`,
        evidence: missing.map(({ program, why }) => `${program}: ${why}`),
        remedy: installRemedy(host.os, programs),
      },
    ];
  },
};

export const clock: HostCheck = {
  id: "clock",
  verifies: "the clock is set",
  run({ probe }) {
    if (probe.now() >= EARLIEST_DATE) return [];
    return [
      {
        id: "clock-wrong",
        severity: "error",
        summary: "the clock is in the past, so certificates would seem not yet valid",
        evidence: [`it reads ${probe.now().toISOString()}`],
        remedy: "Run: timedatectl set-ntp true, and try again once the time is right.",
      },
    ];
  },
};

export const machineId: HostCheck = {
  id: "machine-id",
  verifies: "the machine has an id",
  run({ host }) {
    if (host.machineId) return [];
    return [
      {
        id: "machine-id-empty",
        severity: "warning",
        summary: "the machine has no id, so the cluster cannot tell it from another of the same name",
        evidence: ["/etc/machine-id is missing, empty or uninitialized"],
        remedy: "Run: systemd-machine-id-setup",
      },
    ];
  },
};

export const memory: HostCheck = {
  id: "memory",
  verifies: "the host has enough memory",
  run({ expect, host }) {
    const wanted = expect.memoryBytes ?? WORKER_MEMORY_BYTES;
    if (host.memoryBytes >= wanted) return [];
    return [
      {
        id: "memory-low",
        severity: "warning",
        summary: "the host has little memory, so pods may be evicted or killed",
        evidence: [`it has ${formatBytes(host.memoryBytes)}, and this node should have ${formatBytes(wanted)}`],
        remedy: "Use a larger machine.",
      },
    ];
  },
};

export const resolver: HostCheck = {
  id: "resolver",
  verifies: "pods get a nameserver that they can reach",
  run({ host: { nameservers, resolvConf } }) {
    if (!nameservers.every(isLocalNameserver)) return [];
    const remedy =
      "Give the host a nameserver on the network, or set kubelet.config.resolvConf to a file that has one.";
    if (nameservers.length === 0) {
      const seen = resolvConf === "/dev/null" ? "/etc/resolv.conf does not exist" : `${resolvConf} names no server`;
      return [
        {
          id: "resolver-missing",
          severity: "warning",
          summary: "the host has no nameserver, so pods will resolve no name outside the cluster",
          evidence: [seen],
          remedy,
        },
      ];
    }
    return [
      {
        id: "resolver-loopback",
        severity: "warning",
        summary: "pods would get a loopback nameserver, which makes CoreDNS forward to itself",
        evidence: [`${resolvConf} names only ${nameservers.join(", ")}`],
        remedy,
      },
    ];
  },
};
