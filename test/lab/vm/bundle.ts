import { join } from "node:path";
import { roleSettings, toml } from "../agent.ts";
import { must } from "../command.ts";
import { imageSettings } from "../images.ts";
import type { OpenLab } from "../lab.ts";
import { vmSettings } from "./bake.ts";

const CONTROL_PLANE_IMAGES = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** Has `agent bundle` pack the lab's programs and images for a control plane, with containerd 2. */
export async function writeLabBundle(lab: OpenLab, path: string): Promise<void> {
  const settings = toml(
    await vmSettings(lab, { containerd: await lab.containerd2() }),
    await imageSettings(lab.mirror, CONTROL_PLANE_IMAGES),
    roleSettings(lab, "control-plane"),
  );
  await using builder = await lab.node("bundler", { containerd: "none", images: false });
  await builder.installAgent();
  await builder.sh("agent bundle /root/bundle.tar --no-pull --config -", { input: settings, timeoutMs: 200_000 });
  await must(["cp", join(builder.root, "root/bundle.tar"), path]);
}
