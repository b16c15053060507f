import { createHash, type Hash } from "node:crypto";
import { chmod, type FileHandle, link, mkdir, open, realpath, rm, symlink } from "node:fs/promises";
import { dirname, isAbsolute, join, normalize, relative } from "node:path";
import type { ReadEntry } from "tar";
import { errorCode } from "../../lib/errors.ts";
import { syncPath } from "../files.ts";
import type { Disk } from "./disk.ts";
import type { Archive } from "./tar.ts";
import { BadArchive, readTar } from "./tar.ts";
import type { Limits, StoredFile } from "./types.ts";

interface Tree {
  root: string;
  files: Map<string, StoredFile>;
  directories: Set<string>;
  symlinks: Map<string, string>;
}

interface OpenFile {
  handle: FileHandle;
  hash: Hash;
  facts: StoredFile;
}

const MOST_SYNCING = 16;
const FILE_TYPES = ["File", "OldFile", "ContiguousFile"];
/** What the filesystem says when an archive uses one name for two kinds of thing, or for something too long. */
const NAME_ERRORS = ["EEXIST", "EISDIR", "ENOTDIR", "ERR_FS_EISDIR", "ENAMETOOLONG", "ERR_INVALID_ARG_VALUE"];

/**
 * Unpacks into the empty directory `root`, hashing each file as it is written, and syncs it all.
 * Symbolic links are made last, so nothing is ever written through one.
 */
export async function unpack(
  archive: Archive,
  root: string,
  disk: Disk,
  limits: Limits,
  signal: AbortSignal,
): Promise<Map<string, StoredFile>> {
  const tree: Tree = { root, files: new Map(), directories: new Set(["."]), symlinks: new Map() };
  let file: OpenFile | undefined;
  let entries = 0;
  const syncing: Promise<void>[] = [];
  /** The next file is unpacked while the disk takes the last ones. */
  async function finishFile(): Promise<void> {
    if (!file) return;
    const finished = finish(file);
    finished.catch(() => undefined);
    syncing.push(finished);
    file = undefined;
    if (syncing.length > MOST_SYNCING) await syncing.shift();
  }
  try {
    for await (const item of readTar(archive, limits.unpackedBytes)) {
      signal.throwIfAborted();
      if (item instanceof Uint8Array) {
        if (file) await append(file, item, disk);
        continue;
      }
      await finishFile();
      if (item.size > limits.unpackedBytes) throw refusal(item.path, "is larger than the limit for a whole archive");
      await disk.requireRoom(item.size);
      file = await addEntry(tree, item);
      if (item.type !== "Directory") entries++;
      if (entries + tree.directories.size - 1 > limits.entries) {
        throw new BadArchive(`it has more than the limit of ${limits.entries} entries`);
      }
    }
    await finishFile();
    await Promise.all(syncing);
    await addSymlinks(tree);
  } catch (error) {
    if (!NAME_ERRORS.includes(errorCode(error) ?? "")) throw error;
    throw new BadArchive(`it has names that clash or cannot be created (${errorCode(error)})`);
  } finally {
    await Promise.allSettled([...syncing, file?.handle.close()]);
  }
  if (tree.files.size === 0) throw new BadArchive("it holds no file");
  for (const directory of tree.directories) await syncPath(join(root, directory));
  return tree.files;
}

async function addEntry(tree: Tree, entry: ReadEntry): Promise<OpenFile | undefined> {
  const path = containedPath(entry.path);
  const target = entry.linkpath ?? "";
  await addDirectory(tree, entry.type === "Directory" ? path : dirname(path));
  if (entry.type === "Directory") return undefined;

  // As in tar itself, a later entry replaces an earlier one of the same name.
  tree.symlinks.delete(path);
  if (tree.files.delete(path)) await rm(join(tree.root, path));

  if (FILE_TYPES.includes(entry.type)) {
    const facts = { sha256: "", size: 0, mode: (entry.mode ?? 0) & 0o111 ? 0o755 : 0o644 };
    tree.files.set(path, facts);
    return { handle: await open(join(tree.root, path), "wx", 0o600), hash: createHash("sha256"), facts };
  }
  if (entry.type === "SymbolicLink") {
    if (isAbsolute(target) || leaves(join(dirname(path), target))) throw refusal(path, "is a link that leads outside");
    tree.symlinks.set(path, target);
  } else if (entry.type === "Link") {
    const facts = tree.files.get(normalize(target));
    if (!facts) throw refusal(path, "is a hard link to something that is not a file in the archive");
    await link(join(tree.root, normalize(target)), join(tree.root, path));
    tree.files.set(path, facts);
  } else throw refusal(path, `is not a file, a directory or a link (${entry.type})`);
  return undefined;
}

async function addDirectory(tree: Tree, path: string): Promise<void> {
  if (tree.directories.has(path)) return;
  await addDirectory(tree, dirname(path));
  await mkdir(join(tree.root, path));
  await chmod(join(tree.root, path), 0o755);
  tree.directories.add(path);
}

async function append({ handle, hash, facts }: OpenFile, chunk: Uint8Array, disk: Disk): Promise<void> {
  const written = disk.write(handle, chunk, facts.size);
  hash.update(chunk);
  facts.size += chunk.length;
  await written;
}

async function finish({ handle, hash, facts }: OpenFile): Promise<void> {
  facts.sha256 = hash.digest("hex");
  await using _closing = handle;
  await handle.chmod(facts.mode);
  await handle.sync();
}

/** A chain of links can lead outside though no single one does, so the real paths are checked. */
async function addSymlinks({ root, files, symlinks }: Tree): Promise<void> {
  for (const [path, target] of symlinks) await symlink(target, join(root, path));
  const realRoot = await realpath(root);
  for (const path of symlinks.keys()) {
    const real = await realpath(join(root, path)).catch(() => undefined);
    if (real === undefined) await rm(join(root, path));
    else if (leaves(relative(realRoot, real))) throw refusal(path, "is a link that leads outside");
    const facts = real && files.get(relative(realRoot, real));
    if (facts) files.set(path, facts);
  }
}

function containedPath(path: string): string {
  if (isAbsolute(path) || path.split("/").includes("..")) throw refusal(path, "would be written outside");
  return normalize(path).replace(/\/$/, "");
}

function leaves(path: string): boolean {
  return path === ".." || path.startsWith("../");
}

function refusal(path: string, why: string): BadArchive {
  return new BadArchive(`${JSON.stringify(path.slice(0, 200))} ${why}`);
}
