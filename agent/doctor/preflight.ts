import type { Expectations } from "../facts/expectations.ts";
import type { HostFacts } from "../facts/host.ts";
import { hostProbe, type Probe } from "../facts/probe.ts";
import { type Finding, findingsOf, runChecks } from "./check.ts";
import { clock, machineId, memory, resolver, root, tools } from "./checks/host/basics.ts";
import { cgroupControllers, cgroupDriver, cgroupVersion } from "./checks/host/cgroups.ts";
import type { HostCheck } from "./checks/host/context.ts";
import { directories, freeSpace } from "./checks/host/disks.ts";
import { kernelModule } from "./checks/host/modules.ts";
import { ports } from "./checks/host/ports.ts";
import { maskedUnits, systemd, unitOverrides } from "./checks/host/systemd.ts";

/** Everything that makes the host unfit, all at once and errors first. Changes nothing. */
export async function preflight(expect: Expectations, host: HostFacts, probe: Probe = hostProbe()): Promise<Finding[]> {
  return findingsOf(await runChecks(hostChecks(expect), { expect, host, probe }));
}

function hostChecks(expect: Expectations): HostCheck[] {
  return [
    ...[root, systemd, tools, clock],
    ...[cgroupVersion, cgroupControllers, cgroupDriver],
    ...[...new Set(expect.modules)].map(kernelModule),
    ...[directories, freeSpace, ports, maskedUnits, unitOverrides],
    ...[machineId, memory, resolver],
  ];
}
