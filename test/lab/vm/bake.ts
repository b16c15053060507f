import { join } from "node:path";
import { merge, type Table } from "../../../agent/data.ts";
import { artifactSettings, toml } from "../agent.ts";
import { sha256Of } from "../build/images.ts";
import { MIRROR_ROOT } from "../gateway/services.ts";
import type { OpenLab } from "../lab.ts";
import { KUBERNETES_VERSION } from "../layout.ts";
import type { LabVm } from "./vm.ts";

const IMAGES = ["pause", "busybox", "coredns"];

/** Only where the lab's programs and images are. Unlike a container, a VM needs no other setting. */
export async function vmSettings(lab: OpenLab, version = KUBERNETES_VERSION): Promise<Table> {
  const { "cni-plugins": plugins, containerd, runc } = lab.artifacts;
  const { kubelet, "kube-proxy": kubeProxy } = await lab.kubernetes(version);
  const images: Table = {};
  for (const name of IMAGES) {
    const path = `images/${name}.tar`;
    images[name] = { urls: [`${lab.mirror.url}/${path}`], sha256: await sha256Of(join(MIRROR_ROOT, path)) };
  }
  return merge(artifactSettings({ "cni-plugins": plugins, containerd, runc }), {
    download: { mirror: lab.mirror.url },
    artifacts: {
      kubelet: { sha256: kubelet.sha256 },
      "kube-proxy": { sha256: kubeProxy.sha256 },
      crictl: { enabled: false },
    },
    runtime: { images },
  });
}

/** Bakes a worker's image into the disk of a VM that is off, from a throwaway node. */
export async function bakeWorker(
  lab: OpenLab,
  vm: LabVm,
  atBoot: Table = {},
  version = KUBERNETES_VERSION,
): Promise<void> {
  const settings = await vmSettings(lab, version);
  await using builder = await lab.node(`${vm.name}-builder`, { containerd: "none", images: false });
  await builder.installAgent();
  await builder.write("/root/bake.toml", toml(settings, { kubernetes: { version } }));
  await vm.withDisk(builder, async (root) => {
    await builder.sh(`agent bake --root ${root} --no-pull --config /root/bake.toml`, { timeoutMs: 200_000 });
    await builder.write(`${root}/etc/node-agent/config.d/50-lab.toml`, toml(settings, atBoot));
  });
}
