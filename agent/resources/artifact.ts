import { chmod, copyFile, readlink, stat, utimes } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { hashFile } from "../clients/download/manifest.ts";
import type { Store } from "../clients/download/store.ts";
import { openStore } from "../clients/download/store.ts";
import type { Source, Stored, StoredFile } from "../clients/download/types.ts";
import { linkAtomically, removeFile, replaceAtomically, statLink, syncPath } from "../clients/files.ts";
import { unique } from "../lib/data.ts";
import { Exit, Failure } from "../lib/errors.ts";
import { STATE_DIR, STORE_DIR } from "../lib/paths.ts";
import type { Claimed } from "./originals.ts";
import { type Claims, claimPaths, restorePaths, standingClaims } from "./originals.ts";
import type { View } from "./resource.ts";
import { type Kind, type Placement, place, type Resource } from "./resource.ts";

export interface ArtifactResource extends Resource {
  kind: "artifact";
  source: Source;
  version?: string;
  directory: string;
  /** Paths or bare names in the archive, `?` marking an optional one. Empty for every executable. */
  programs: string[];
  /**
   * `link`: all links pass through one, so one rename switches the version. `copy`: for a directory that containers
   * mount, where links would dangle. `fill`: copies, but overwrites nothing.
   */
  method: "link" | "copy" | "fill";
  /** The switch link leads to the top of the archive, for a program that needs other files from it. */
  wholeArchive?: boolean;
}

export function artifact(fields: Omit<ArtifactResource, keyof Resource>, placement: Placement = {}): ArtifactResource {
  return {
    ...place("artifact", `artifact ${fields.source.name}`, placement),
    title: fields.source.name,
    phase: "programs",
    ...fields,
  };
}

interface Installed extends Claimed {
  switchLink: string;
  /** The digest, and when the store got these files. */
  identity?: string;
}

interface Program extends StoredFile {
  from: string;
  to: string;
}

export const artifactKind: Kind<ArtifactResource, Installed, Stored> = {
  downloads: true,

  async prepare(resource, context) {
    // A store that the ledger does not know is hashed once in full. After that a changed file shows in its stat.
    const rehash = context.state === undefined;
    const stored = await storeOf(context).fetch(resource.source, await context.downloadPolicy(), context, { rehash });
    programsOf(resource, stored);
    return stored;
  },

  async observe(resource, view) {
    const { prepared, state, root = "/" } = view;
    const stored = prepared ?? (resource.provisional ? undefined : await storeOf(view).find(resource.source));
    const reason = resource.version;
    if (!stored) return { action: "install", reason: [reason, "to be downloaded"].filter(Boolean).join(", ") };
    const programs = programsOf(resource, stored);
    const missing = await (resource.method === "link"
      ? missingLinks(resource, stored, root)
      : missingCopies(resource, programs, root));
    const complete = missing.length === 0 && Object.keys(leftOver(state?.claims, programs)).length === 0;
    // A damaged file that was just fetched again is at the same path, but its process still runs the old one.
    return complete && (await identityOf(stored, programs)) === state?.identity
      ? undefined
      : { action: "install", reason };
  },

  async claim(resource, { prepared, state, root }) {
    const programs = prepared ? programsOf(resource, prepared) : [];
    const ours = resource.method === "fill" ? await missingCopies(resource, programs, root ?? "/") : programs;
    const paths = ours.map(({ to }) => to);
    const claims = await claimPaths(paths, await standingClaims(state, root), root);
    const left = (stored: Stored): [string, number | string][] =>
      resource.method === "link" ? linksOf(resource, stored, root ?? "/") : programs.map(({ to, size }) => [to, size]);
    const baked = root && prepared ? Object.fromEntries(left(prepared)) : undefined;
    return { ...state, claims, baked, switchLink: switchLinkOf(resource) };
  },

  async apply(resource, { prepared, state, remember, root = "/" }) {
    if (!prepared || !state) throw new Error(`${resource.id} was not prepared`);
    const programs = programsOf(resource, prepared);
    if (resource.method === "link") {
      for (const [path, target] of await missingLinks(resource, prepared, root))
        await linkAtomically(join(root, path), target);
    } else {
      const missing = await missingCopies(resource, programs, root);
      await Promise.all(missing.map(({ from, to }) => copy(from, join(root, to))));
    }
    const gone = leftOver(state.claims, programs);
    await restorePaths(gone, root);
    const claims = Object.fromEntries(Object.entries(state.claims).filter(([path]) => !Object.hasOwn(gone, path)));
    await remember({ ...state, claims, identity: await identityOf(prepared, programs) });
  },

  async remove(state) {
    await restorePaths(await standingClaims(state));
    await removeFile(state.switchLink);
  },
};

function storeOf({ root = "/" }: Pick<View, "root">): Store {
  return openStore(join(root, STORE_DIR));
}

export function switchLinkOf({ source }: ArtifactResource): string {
  return join(STATE_DIR, "current", source.name);
}

function programsOf({ source, programs: wanted, directory }: ArtifactResource, stored: Stored): Program[] {
  const files = Object.entries(stored.files).sort(([a], [b]) => a.length - b.length);
  const find = (name: string): typeof files => {
    const exact = name.replace(/\?$/, "");
    const found = files.find(([path]) => path === exact) ?? files.find(([path]) => basename(path) === exact);
    if (found && found[1].mode & 0o100) return [found];
    if (name !== exact) return [];
    throw new Failure(Exit.artifact, {
      id: "artifact-incomplete",
      summary: `${source.name}: the archive has no executable called ${name}`,
      evidence: [
        `it holds ${files
          .slice(0, 12)
          .map(([path]) => path)
          .join(", ")}${files.length > 12 ? ", …" : ""}`,
      ],
      remedy: `Nothing was installed. Check the settings under [artifacts.${source.name}].`,
    });
  };
  const chosen = wanted.length > 0 ? wanted.flatMap(find) : files.filter(([, { mode }]) => mode & 0o100);
  return chosen.map(([path, file]) => ({
    ...file,
    from: join(stored.directory, path),
    to: join(directory, basename(path)),
  }));
}

async function identityOf(stored: Stored, programs: Program[]): Promise<string> {
  const times = await Promise.all(programs.map(async ({ from }) => (await stat(from)).mtimeMs));
  return `${stored.digest.algorithm}:${stored.digest.hex} ${Math.floor(Math.max(0, ...times) / 1000)}`;
}

function leftOver(claims: Claims = {}, programs: Program[]): Claims {
  return Object.fromEntries(Object.entries(claims).filter(([path]) => !programs.some(({ to }) => to === path)));
}

/** Each link with its target, as the node will see them. The switch link comes first. */
function linksOf(resource: ArtifactResource, stored: Stored, root: string): [string, string][] {
  const programs = programsOf(resource, stored);
  const switchLink = switchLinkOf(resource);
  // An archive's top folder is often named after its version, which must stay behind the switch.
  const [only, ...others] = unique(programs.map(({ from }) => dirname(from)));
  const base = only && others.length === 0 && !resource.wholeArchive ? only : stored.directory;
  return [
    [switchLink, join("/", relative(root, base))],
    ...programs.map(({ from, to }): [string, string] => [to, join(switchLink, relative(base, from))]),
  ];
}

function missingLinks(resource: ArtifactResource, stored: Stored, root: string): Promise<[string, string][]> {
  return filter(
    linksOf(resource, stored, root),
    async ([path, target]) => (await readlink(join(root, path)).catch(() => undefined)) !== target,
  );
}

function missingCopies({ method }: ArtifactResource, programs: Program[], root: string): Promise<Program[]> {
  return filter(programs, async ({ from, to, sha256 }) => {
    const [original, copied] = await Promise.all([stat(from), statLink(join(root, to))]);
    if (!copied || (copied.mode & 0o100) === 0) return true;
    if (method === "fill") return false;
    if (copied.size !== original.size) return true;
    return Math.abs(copied.mtimeMs - original.mtimeMs) >= 1 && (await hashFile(join(root, to))) !== sha256;
  });
}

function copy(from: string, to: string): Promise<void> {
  return replaceAtomically(to, async (staged) => {
    const { atimeMs, mtimeMs } = await stat(from);
    await copyFile(from, staged);
    await chmod(staged, 0o755);
    // With the store's time on it, a copy that nobody has touched is known without reading it.
    await utimes(staged, atimeMs / 1000, mtimeMs / 1000);
    await syncPath(staged);
  });
}

async function filter<T>(items: T[], keep: (item: T) => Promise<boolean>): Promise<T[]> {
  const verdicts = await Promise.all(items.map(keep));
  return items.filter((_item, index) => verdicts[index]);
}
