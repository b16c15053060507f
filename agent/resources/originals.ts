import { chmod, chown, copyFile, readlink } from "node:fs/promises";
import { join } from "node:path";
import { linkAtomically, makeDirectory, removeFile, replaceAtomically, statLink, syncPath } from "../clients/files.ts";
import { relabel } from "../clients/selinux.ts";
import { sha256 } from "../lib/data.ts";
import { Exit, Failure } from "../lib/errors.ts";
import { STATE_DIR } from "../lib/paths.ts";

/** What was at a path before the agent first wrote there. `null` is nothing. */
export type Original = null | { link: string } | { copy: string; mode: number; uid: number; gid: number };

export type Claims = Record<string, Original>;

/** Every kind that takes paths over remembers them in this form, so a path may pass from one kind to another. */
export interface Claimed {
  claims: Claims;
  /** Until the first run: the size of each file that a bake left, or its target if it is a link. */
  baked?: Record<string, number | string>;
}

/** A later step in an image's build may put its own file over a baked one. That path is then the host's again. */
export async function standingClaims({ claims, baked = {} }: Claimed = { claims: {} }, root = "/"): Promise<Claims> {
  const standing = { ...claims };
  for (const [path, left] of Object.entries(baked)) {
    const found = await statLink(join(root, path));
    const now = found?.isSymbolicLink() ? await readlink(join(root, path)) : found?.size;
    if (found && now !== left) delete standing[path];
  }
  return standing;
}

export function claimsOf({ state }: { state?: unknown }): Claims {
  return (state as Partial<Claimed> | undefined)?.claims ?? {};
}

const ORIGINALS_DIR = join(STATE_DIR, "originals");

/** Adds `paths` to the claims, keeping a copy of whatever is at those that are new to them. */
export async function claimPaths(paths: string[], claims: Claims = {}, root = "/"): Promise<Claims> {
  const originalOf = async (path: string): Promise<Original> => {
    const known = claims[path];
    // A run that was killed may have put the original back, and not yet have recorded that.
    const givenBack = known && "copy" in known && !(await statLink(join(root, known.copy)));
    return known === undefined || givenBack ? keepOriginal(path, root) : known;
  };
  const originals = await Promise.all(paths.map(async (path) => [path, await originalOf(path)] as const));
  return { ...claims, ...Object.fromEntries(originals) };
}

async function keepOriginal(path: string, root: string): Promise<Original> {
  const stat = await statLink(join(root, path));
  if (!stat) return null;
  if (stat.isSymbolicLink()) return { link: await readlink(join(root, path)) };
  if (!stat.isFile()) {
    throw new Failure(Exit.host, {
      id: "path-occupied",
      summary: `${path} should be a file, but is ${stat.isDirectory() ? "a directory" : "a special file"}`,
      remedy: "Move it away, then run again.",
    });
  }
  const copy = join(ORIGINALS_DIR, sha256(path));
  await makeDirectory(join(root, ORIGINALS_DIR), 0o700);
  await replaceAtomically(join(root, copy), async (staged) => {
    await copyFile(join(root, path), staged);
    await syncPath(staged);
  });
  return { copy, mode: stat.mode & 0o7777, uid: stat.uid, gid: stat.gid };
}

/** Puts back what was at each path. Safe to repeat. */
export async function restorePaths(claims: Claims, root = "/"): Promise<void> {
  for (const [claimed, original] of Object.entries(claims)) {
    const path = join(root, claimed);
    if (original === null) await removeFile(path);
    else if ("link" in original) await linkAtomically(path, original.link);
    else if (await statLink(join(root, original.copy))) {
      await replaceAtomically(path, async (staged) => {
        await copyFile(join(root, original.copy), staged);
        await chown(staged, original.uid, original.gid);
        await chmod(staged, original.mode);
        await syncPath(staged);
      });
      await relabel([path]);
      await removeFile(join(root, original.copy));
    }
  }
}

/** From now on the path counts as one that the agent created. */
export async function disclaimOriginal(claims: Claims, path: string): Promise<void> {
  const original = claims[path];
  if (original && "copy" in original) await removeFile(original.copy);
  claims[path] = null;
}
