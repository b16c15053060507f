import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { makeDirectory, removeFile } from "../../clients/files.ts";
import { NotYet, until } from "../../clients/patience.ts";
import { STATE_DIR } from "../../paths.ts";
import type { EtcdTarget } from "../etcd/access.ts";
import { saveSnapshot } from "../etcd/snapshot.ts";
import type { Kind, Resource } from "../resource.ts";

/** etcd's data has been saved. Done once for each `occasion`. */
export interface UpgradeSnapshotResource extends Resource {
  kind: "upgrade-snapshot";
  etcd: EtcdTarget;
  occasion: string;
}

export const UPGRADE_SNAPSHOTS = `${STATE_DIR}/snapshots`;
const KEPT = 2;
const PATIENCE_MS = 30_000;

export const upgradeSnapshotKind: Kind<UpgradeSnapshotResource, { occasion: string }> = {
  observe: async ({ occasion }, { memory }) =>
    memory?.occasion === occasion ? undefined : { action: "create", reason: `in ${UPGRADE_SNAPSHOTS}` },

  async apply({ etcd, occasion }, context) {
    const path = join(
      UPGRADE_SNAPSHOTS,
      `before-upgrade-${new Date().toISOString().slice(0, 19).replaceAll(":", "")}.db`,
    );
    await makeDirectory(UPGRADE_SNAPSHOTS, 0o700);
    // What a killed run was writing has another time in its name.
    for (const name of await readdir(UPGRADE_SNAPSHOTS))
      if (/^\.before-upgrade-.*\.staged$/.test(name)) await removeFile(join(UPGRADE_SNAPSHOTS, name));
    await until(context, PATIENCE_MS, () => saveSnapshot(etcd, path, context.signal)).catch((error) => {
      if (error instanceof NotYet)
        error.remedy = "The version has not changed. Mend etcd on the old one first, or set upgrade.snapshot = false.";
      throw error;
    });
    await context.remember({ occasion });
    const all = (await readdir(UPGRADE_SNAPSHOTS)).filter((name) => /^before-upgrade-[\dT-]+\.db$/.test(name)).sort();
    for (const name of all.slice(0, -KEPT))
      if (name !== basename(path)) await removeFile(join(UPGRADE_SNAPSHOTS, name));
  },
};
