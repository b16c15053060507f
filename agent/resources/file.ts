import { isUtf8 } from "node:buffer";
import { readFile, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { findOwner, makeOwnedDirectory } from "../clients/accounts.ts";
import { ifPresent, replaceAtomically, statLink, writeNew } from "../clients/files.ts";
import { run } from "../clients/process.ts";
import { relabel } from "../clients/selinux.ts";
import { Exit, Failure } from "../lib/errors.ts";
import { type Claimed, claimPaths, restorePaths, standingClaims } from "./originals.ts";
import type { Change } from "./resource.ts";
import { type Kind, type Placement, place, type Resource } from "./resource.ts";

export interface FileResource extends Resource {
  kind: "file";
  path: string;
  content: string;
  /** The content is not text, and is given in base64. */
  binary?: boolean;
  mode: number;
  /** "user" or "user:group", if not root. */
  owner?: string;
  /** Whether it has a diff with values, or none at all. By default, a file that only root may read shows its keys alone. */
  showDiff?: boolean;
  /** Written if it is missing, and otherwise left to whoever edits it. */
  unmanaged?: boolean;
  /** A command that must accept the new content before it replaces the old. `{}` stands for its path. */
  checkWith?: string[];
}

export interface FileOptions extends Placement {
  /** Readable by root alone, and masked in diffs. */
  secret?: boolean;
  checkWith?: string[];
}

export function file(path: string, content: string, options: FileOptions = {}): FileResource {
  return {
    ...place("file", path, options),
    path,
    content,
    mode: options.secret ? 0o600 : 0o644,
    checkWith: options.checkWith,
  };
}

/** For a file that the CIS benchmark wants closed. It is no secret, so its diff is shown. */
export function rootOnly(resource: FileResource): FileResource {
  return { ...resource, mode: 0o600, showDiff: true };
}

export function isFile(resource: Resource): resource is FileResource {
  return resource.kind === "file";
}

export function contentFields(bytes: Buffer): Pick<FileResource, "content" | "binary"> {
  return isUtf8(bytes)
    ? { content: bytes.toString(), binary: undefined }
    : { content: bytes.toString("base64"), binary: true };
}

export const WORLD_READABLE = 0o004;

export const fileKind: Kind<FileResource, Claimed> = {
  async observe({ path: onNode, content, binary, mode, owner, unmanaged, showDiff }, { state, root = "/" }) {
    const path = join(root, onNode);
    const found = await ifPresent(stat(path));
    const secret = !showDiff && !(mode & (found?.mode ?? mode) & WORLD_READABLE);
    const diff = (before: string): Change["content"] =>
      binary || showDiff === false ? undefined : { before, after: content, secret };
    if (!found) return { action: "create", content: diff("") };
    if (unmanaged)
      return state?.baked ? { action: "update", reason: "to undo the bake, as it is unmanaged" } : undefined;
    if (!found.isFile()) return { action: "update", reason: "it is not a regular file" };

    const before = await readFile(path, binary ? "base64" : "utf8");
    if (before !== content) return { action: "update", content: diff(before) };
    const octal = (bits: number): string => (bits & 0o7777).toString(8).padStart(4, "0");
    if (octal(found.mode) !== octal(mode))
      return { action: "update", reason: `its mode is ${octal(found.mode)}, not ${octal(mode)}` };
    const wanted = owner ? await findOwner(owner) : { uid: process.geteuid?.(), gid: found.gid };
    return found.uid === wanted?.uid && found.gid === wanted.gid
      ? undefined
      : { action: "update", reason: `it is owned by ${found.uid}:${found.gid}` };
  },

  async claim({ path, content, unmanaged }, { state, root }) {
    // An unmanaged file is never restored or removed.
    if (unmanaged) return state?.baked ? state : { claims: {} };
    const claims = await claimPaths([path], await standingClaims(state, root), root);
    return { claims, baked: root ? { [path]: Buffer.byteLength(content) } : undefined };
  },

  async apply({ path: onNode, content, binary, mode, owner, unmanaged, checkWith }, context) {
    const { state, signal, root = "/" } = context;
    const path = join(root, onNode);
    if (unmanaged && state?.baked) {
      await restorePaths(await standingClaims(state));
      await context.remember({ claims: {} });
      if (await statLink(path)) return;
    }
    const ids = owner ? await findOwner(owner) : undefined;
    if (owner && !ids)
      throw new Failure(Exit.config, {
        id: "owner-unknown",
        summary: `${path} is to belong to ${owner}, and this host has no such account`,
        remedy: "Add it under [users] or [groups], or correct the file's owner.",
      });
    if (ids) await makeOwnedDirectory(dirname(path), ids);
    await replaceAtomically(path, async (staged) => {
      await writeNew(staged, Buffer.from(content, binary ? "base64" : "utf8"), mode, ids);
      const [program, ...args] = checkWith?.map((word) => word.replace("{}", () => staged)) ?? [];
      const outcome = program ? await run(program, args, { signal }) : undefined;
      if (outcome && !outcome.ok) {
        throw new Failure(Exit.config, {
          id: "file-rejected",
          summary: `${program} rejects the new ${path}`,
          evidence: outcome.stderr.split("\n").slice(-3),
          remedy: "That file was not changed. Correct the settings that go into it.",
        });
      }
    });
    if (root === "/") await relabel([path], signal);
  },

  remove: async (state) => restorePaths(await standingClaims(state)),
  restartKey: ({ content, unmanaged }) => (unmanaged ? undefined : content),
};
