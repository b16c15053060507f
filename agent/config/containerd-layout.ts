import type { Table } from "../data.ts";

/** containerd's config version 2 has one table for CRI; version 3 splits it. 2.x reads both, and 1.7 only the first. */
export const CRI_PLUGIN = "io.containerd.grpc.v1.cri";
export const CRI_RUNTIME_PLUGIN = "io.containerd.cri.v1.runtime";
export const CRI_IMAGES_PLUGIN = "io.containerd.cri.v1.images";

export function hasSplitLayout(settings: Table): boolean {
  return Number(settings.version ?? 2) >= 3;
}
