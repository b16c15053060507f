import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";

export const PROJECT = resolve(import.meta.dir, "../..");

export interface Commit {
  /** The short hash, with "-dirty" if the tree differs from it. */
  name: string;
  epochSeconds: string;
}

/** Nothing if there is no git, or the tree is not a checkout. */
export async function commitOf(tree: string): Promise<Commit | undefined> {
  // git would otherwise answer for any repository that an unpacked archive happens to be in.
  if (!existsSync(join(tree, ".git"))) return undefined;
  const git = execa({ cwd: tree, reject: false });
  const head = await git("git", ["log", "-1", "--no-show-signature", "--abbrev=12", "--format=%h %ct"]);
  const status = await git("git", ["--no-optional-locks", "status", "--porcelain"]);
  const [hash, epochSeconds] = head.failed ? [] : head.stdout.split(" ");
  if (!hash || !epochSeconds || status.failed) return undefined;
  return { name: status.stdout === "" ? hash : `${hash}-dirty`, epochSeconds };
}
