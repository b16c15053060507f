import { chmod, readdir, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { Exit, Failure } from "../../lib/errors.ts";
import { ifPresent, makeDirectory, statLink, syncPath } from "../files.ts";
import type { Digest } from "./digest.ts";
import type { Disk } from "./disk.ts";
import { openDisk } from "./disk.ts";
import { download } from "./download.ts";
import { contentDirectory, writeManifest } from "./manifest.ts";
import type { PartialFile } from "./partial.ts";
import { openPartial } from "./partial.ts";
import type { Job } from "./retry.ts";
import { BadArchive } from "./tar.ts";
import type { Limits, Source, StoredFile } from "./types.ts";
import { unpack } from "./unpack.ts";

const ABANDONED_AFTER_MS = 7 * 86_400_000;

const busy = new Set<string>();

/** Downloads, verifies and unpacks in a private work directory, then renames the result to `entry`. */
export async function install(
  source: Source & { digest: Digest },
  entry: string,
  limits: Limits,
  job: Job,
): Promise<Map<string, StoredFile>> {
  const work = join(dirname(entry), "incoming", basename(entry));
  let resumable = false;
  busy.add(work);
  try {
    await makeDirectory(work, 0o700);
    await removeAbandoned(dirname(work));
    await Promise.all([removeTree(join(work, "staged")), removeTree(join(work, "damaged"))]);
    const files = await stage(source, work, limits, job);
    await publish(work, entry);
    return files;
  } catch (error) {
    resumable = job.watcher.signal.aborted || (error instanceof Failure && error.id === "download-deadline");
    throw error instanceof BadArchive ? badArchive(source, error) : error;
  } finally {
    const keep = resumable && (await statLink(join(work, "partial")))?.size;
    await removeTree(keep ? join(work, "staged") : work);
    busy.delete(work);
  }
}

async function stage(
  source: Source & { digest: Digest },
  work: string,
  limits: Limits,
  job: Job,
): Promise<Map<string, StoredFile>> {
  const { name, format, digest } = source;
  const { signal } = job.watcher;
  const disk = openDisk(dirname(dirname(work)), name, limits.reserveBytes);
  const downloaded = join(work, "partial");
  const algorithms: Digest["algorithm"][] = format === "file" ? [digest.algorithm, "sha256"] : [digest.algorithm];
  await using partial = await openPartial(downloaded, algorithms, disk, signal);
  const fetching = (): Promise<void> => download(source, { partial, disk, limitBytes: limits.downloadBytes }, job);

  const staged = join(work, "staged");
  const content = contentDirectory(staged);
  await makePublicDirectories(staged, content);
  let files: Map<string, StoredFile> | undefined;
  if (format === "tar") {
    files = await unpackDuring(fetching, partial, content, disk, limits, signal);
    if (!files) {
      await makePublicDirectories(content);
      files = await unpack(downloaded, content, disk, limits, signal);
    }
  } else {
    await fetching();
    files = await moveProgram(downloaded, content, name, {
      sha256: partial.hex("sha256"),
      size: partial.size(),
      mode: 0o755,
    });
  }
  await writeManifest(staged, files);
  return files;
}

/** Programs shrink to a third or so. With this bound, an archive that is not verified yet cannot fill the disk. */
const MOST_EXPANSION = 10;

/**
 * Unpacks an archive while it is downloaded. The result counts only if every byte that was read is one of the verified
 * file. Otherwise, and after any fault, it removes `content` and gives nothing.
 */
async function unpackDuring(
  fetching: () => Promise<void>,
  partial: PartialFile,
  content: string,
  disk: Disk,
  limits: Limits,
  signal: AbortSignal,
): Promise<Map<string, StoredFile> | undefined> {
  let written = 0;
  const bounded: Disk = {
    ...disk,
    async write(handle, chunk, position) {
      written += chunk.length;
      if (written > MOST_EXPANSION * partial.arriving.size) throw new BadArchive("it expands too far");
      await disk.write(handle, chunk, position);
    },
  };
  const unpacking = unpack(partial.arriving.follow(), content, bounded, limits, signal).catch(() => undefined);
  try {
    await fetching();
  } catch (error) {
    partial.arriving.grewTo(0);
    throw error;
  } finally {
    partial.arriving.end();
    await unpacking;
  }
  const files = await unpacking;
  if (files && !partial.wasCleared()) return files;
  await removeTree(content);
  return undefined;
}

async function moveProgram(
  from: string,
  content: string,
  name: string,
  facts: StoredFile,
): Promise<Map<string, StoredFile>> {
  const path = join(content, name);
  await rename(from, path);
  await chmod(path, facts.mode);
  await Promise.all([syncPath(path), syncPath(content)]);
  return new Map([[name, facts]]);
}

async function publish(work: string, entry: string): Promise<void> {
  // A directory cannot be renamed over another, so a damaged entry steps aside first.
  await ifPresent(rename(entry, join(work, "damaged")));
  try {
    await rename(join(work, "staged"), entry);
  } catch (error) {
    await ifPresent(rename(join(work, "damaged"), entry));
    throw error;
  }
  await syncPath(dirname(entry));
}

/** Whatever the umask: services that are not root run from the store. */
export async function makePublicDirectories(...paths: string[]): Promise<void> {
  for (const path of paths) {
    await makeDirectory(path);
    await chmod(path, 0o755);
  }
}

/** Removes what interrupted runs left of artifacts that nobody has asked for since. */
async function removeAbandoned(incoming: string): Promise<void> {
  for (const name of await readdir(incoming)) {
    const work = join(incoming, name);
    const touched = (await statLink(join(work, "partial"))) ?? (await statLink(work));
    if (touched && !busy.has(work) && Date.now() - touched.mtimeMs > ABANDONED_AFTER_MS) await removeTree(work);
  }
}

function removeTree(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true });
}

function badArchive({ name }: Source, error: BadArchive): Failure {
  return new Failure(Exit.artifact, {
    id: "bad-archive",
    summary: `${name}: the download has the expected digest, but cannot be unpacked`,
    evidence: [error.message],
    remedy: `Nothing was installed. Point artifacts.${name}.urls at a plain or gzipped tar archive without that fault.`,
  });
}
