import { KUBERNETES_VERSION } from "../layout.ts";
import type { NodeParts } from "../node/disk.ts";
import { buildContainerdLayer, buildRootfs, type Unpacked, unpackTrixie } from "./debian.ts";
import { installHostTools } from "./host.ts";
import { buildImages } from "./images.ts";
import { fetchKubernetes, fetchTools } from "./programs.ts";

export interface Parts extends NodeParts {
  trixie: Unpacked;
}

/** All that a node is made of, but for the store of images. */
export async function buildParts(): Promise<Parts> {
  await installHostTools();
  const fromDebian = (async () => ({ rootfs: await buildRootfs(), trixie: await unpackTrixie() }))();
  const others = (async () => ({ kubernetes: await fetchKubernetes(KUBERNETES_VERSION), tools: await fetchTools() }))();
  // A failure of one must not free the lock while the other still writes.
  await Promise.allSettled([fromDebian, others]);
  const sources = { ...(await fromDebian), ...(await others) };
  return {
    ...sources,
    containerdLayer: await buildContainerdLayer(sources.trixie),
    images: await buildImages(sources),
  };
}
