// An emulated boot takes minutes, so two VMs carry every test. They run side by side, as workers of one control plane.
import { describe } from "bun:test";
import { agentNode, roleSettings } from "../lab/agent.ts";
import { adminOf } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";
import { createVm, VM_TIMEOUT_MS } from "../lab/vm/vm.ts";
import { QUALIFYING } from "../support/sample.ts";
import { bakedImageTests } from "./baked-image.ts";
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
async function onVm(name) {
  const own = { ...lab, mirror: await lab.otherMirror() };
  return { test: lab.sequence(2 * VM_TIMEOUT_MS), vm: await createVm(name), lab: own, plane, admin, userData };
}

const [baked, cut] = [await onVm("baked"), await onVm("cut")];

describe("a baked image and a few lines of user-data", () => bakedImageTests(baked));
describe("the machine's settings", () => machineTests(baked));
describe("a first run from runcmd", () => cutFirstRunTests(cut));
describe("the faults that need a kernel of their own", () => doctorTests(cut));
if (QUALIFYING) describe("an upgrade", () => cutUpgradeTests(cut));
