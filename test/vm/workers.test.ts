// An emulated boot takes minutes, so three VMs carry every test, as workers of one control plane.
// Outside `make qualify` and `make test-vm`, the seed chooses a part of the tests for one VM.
import { describe, test } from "bun:test";
import { agentNode, roleSettings } from "../lab/agent.ts";
import { adminOf } from "../lab/index.ts";
import { ARCH } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";
import { VM_TIMEOUT_MS } from "../lab/vm/vm.ts";
import { oneOf, QUALIFYING } from "../support/sample.ts";
import { firstBootTests, laterRunTests } from "./baked-image.ts";
import { clusterApiTests } from "./cluster-api.ts";
import { doctorTests } from "./doctor.ts";
import { machineTests } from "./machine.ts";
import { cutFirstRunTests, cutUpgradeTests } from "./power-cuts.ts";

const lab = await useLab();
const plane = await agentNode(lab, "plane");
const admin = adminOf(plane);
await plane.configure(roleSettings(lab, "control-plane"), { control_plane: { run: "units" } });
await plane.up();
await admin.routePods(plane);
const userData = `${await plane.sh("agent token create")}\n`;

/** Each VM has a mirror of its own to stop and to watch. */
async function onVm(name, test) {
  const own = { ...lab, mirror: await lab.otherMirror() };
  return { test, vm: await lab.vm(name), lab: own, plane, admin, userData };
}

const PARTS = {
  "a baked image and a few lines of user-data": firstBootTests,
  "later runs and a reboot": laterRunTests,
  "the machine's settings": machineTests,
  "a first run from runcmd": cutFirstRunTests,
  "the faults that need a kernel of their own": doctorTests,
  "an upgrade": cutUpgradeTests,
  "an image that stands in for kubeadm": clusterApiTests,
};
const IN_FULL = [
  [firstBootTests, laterRunTests, machineTests],
  [cutFirstRunTests, doctorTests, cutUpgradeTests],
  [clusterApiTests],
];
const SAMPLES = [[firstBootTests, laterRunTests], [firstBootTests], [cutFirstRunTests, doctorTests]];

const vms = ARCH !== "amd64" ? [] : QUALIFYING ? IN_FULL : [oneOf(SAMPLES)];
if (vms.length === 0) test.skip("workers in VMs (needs an amd64 host)", () => {});
// A busy VM needs a core of its own, or its containerd answers too late for doctor. So the third waits for the second.
const sequences = [lab.sequence(VM_TIMEOUT_MS), lab.sequence(VM_TIMEOUT_MS)];
for (const [index, parts] of vms.entries()) {
  const context = await onVm(`vm-${index + 1}`, sequences[Math.min(index, 1)]);
  for (const [title, define] of Object.entries(PARTS))
    if (parts.includes(define)) describe(title, () => define(context));
}
