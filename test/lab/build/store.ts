import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
import { nodeDir } from "../layout.ts";
import type { NodeParts } from "../node/disk.ts";
import { createNode } from "../node/node.ts";
import { cached } from "./cache.ts";
import { OLDER_PAUSE } from "./images.ts";

/** containerd's data directory with the images imported, made once on a real node. Needs the gateway. */
export async function buildStore(parts: NodeParts): Promise<string> {
  const inputs = [parts.containerdLayer, parts.images];
  const directory = await cached({ name: "store", sources: [import.meta.path], inputs, linked: true }, async (into) => {
    await using seed = await createNode("seed", { images: false }, parts);
    await seed.sh("systemctl start containerd");
    for (const file of await readdir(parts.images)) {
      if (!file.endsWith(".tar") || file === `${OLDER_PAUSE}.tar`) continue;
      await seed.sh(`ctr --namespace k8s.io images import /lab/images/${file}`);
    }
    await seed.sh("systemctl stop containerd");
    await must(["cp", "--archive", "--link", join(nodeDir(seed.name), "var/containerd"), join(into, "root")]);
  });
  return join(directory, "root");
}
