import { stat } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, resolve } from "node:path";
import { withRetention } from "../../backup/retention.ts";
import { saveBackup } from "../../backup/take.ts";
import { ifPresent, makeDirectory, statLink } from "../../clients/files.ts";
import { NotYet, until } from "../../clients/patience.ts";
import { tryLock } from "../../engine/lock.ts";
import { badUsage, Exit, type Failure } from "../../errors.ts";
import { formatBytes, timeStamp } from "../../format.ts";
import { BACKUP_DIR, RUN_DIR, STATE_DIR } from "../../paths.ts";
import { askEtcd } from "../../resources/etcd/access.ts";
import { localEtcd } from "../../resources/etcd/membership.ts";
import type { Digested } from "../../resources/etcd/snapshot.ts";
import { saveSnapshot } from "../../resources/etcd/snapshot.ts";
import { refusal } from "../../resources/pki/survey.ts";
import { interruption } from "../interruption.ts";
import { requireRoot } from "../load.ts";
import { paint, printable, printJson, printResult, printWarning } from "../output/print.ts";
import type { Options } from "../program.ts";

interface SnapshotOptions extends Options {
  bare?: boolean;
  keep?: string;
}

const MADE_LIST = `${STATE_DIR}/backups.json`;
/** Not the engine's: a run that waits for hours must not hold up the backups. */
const SNAPSHOT_LOCK = `${RUN_DIR}/snapshot.lock`;

export async function snapshot({ bare, keep, json }: SnapshotOptions, place = `${BACKUP_DIR}/`): Promise<number> {
  const found = await ifPresent(stat(place));
  const isDirectory = place.endsWith("/") || found?.isDirectory() === true;
  if (place === "-" || place === "" || (found && !isDirectory && !(await statLink(place))?.isFile()))
    throw misuse(`${JSON.stringify(place)} is neither a plain file nor a directory`);
  if (keep !== undefined && !/^[1-9]\d*$/.test(keep))
    throw misuse(`--keep ${keep}: expected a whole number, 1 or more`);
  if (keep !== undefined && !isDirectory) throw misuse("--keep needs a directory; end a new one's name with /");
  requireRoot("etcd snapshot");
  const target = await localEtcd();
  if (!target) throw refusal("no-etcd-here", "this node runs no etcd", "Run this on a member, after `agent up`.");

  process.umask(0o022);
  const signal = interruption();
  using _lock = await until({ signal, waiting: () => undefined }, Number.POSITIVE_INFINITY, async () => {
    const lock = await tryLock(SNAPSHOT_LOCK);
    if (lock) return lock;
    throw new NotYet(Exit.locked, { id: "locked", summary: "another snapshot is being taken" });
  });
  if (!(await askEtcd(target, signal, (etcd) => etcd.status())).leader)
    printWarning("this member has no leader, so it may lack the cluster's last writes");

  const path = isDirectory
    ? resolve(place, `etcd-${hostname()}-${timeStamp()}.${bare ? "db" : "tar"}`)
    : resolve(place);
  await makeDirectory(dirname(path), 0o700);
  const save = (): Promise<Digested> => (bare ? saveSnapshot : saveBackup)(target, path, signal);
  const { saved, deleted } = keep
    ? await withRetention({ list: MADE_LIST, path, keep: Number(keep) }, save)
    : { saved: await save(), deleted: [] };

  if (json) printJson({ path, bare: bare === true, ...saved, deleted });
  else {
    const holds = bare ? "a bare snapshot" : "the snapshot and the cluster's keys";
    const lines = [
      `${path}: ${holds}, ${formatBytes(saved.bytes)}, sha256 ${saved.sha256}`,
      ...deleted.map((old) => `deleted ${old}`),
    ];
    printResult(`${paint("green", "✓", process.stdout)} ${printable(lines.join("\n  "))}`);
  }
  return Exit.done;
}

function misuse(summary: string): Failure {
  return badUsage(summary, "See `agent etcd snapshot --help`.");
}
