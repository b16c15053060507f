import type { Stats, StatsFs } from "node:fs";
import { readdir, readFile, readlink, realpath, stat, statfs } from "node:fs/promises";
import { totalmem } from "node:os";
import { join, relative } from "node:path";
import { ifPresent, readText } from "../clients/files.ts";
import { findProgram, type Outcome, run } from "../clients/process.ts";
import { errorCode } from "../lib/errors.ts";

/** A read-only view of a host. A path that does not exist gives `undefined` or nothing; other errors throw. */
export interface Probe {
  read(path: string): Promise<string | undefined>;
  readBytes(path: string): Promise<Buffer | undefined>;
  list(directory: string): Promise<string[]>;
  stat(path: string): Promise<Stats | undefined>;
  linkTarget(path: string): Promise<string | undefined>;
  realPath(path: string): Promise<string | undefined>;
  space(path: string): Promise<Pick<StatsFs, "bsize" | "bavail" | "files" | "ffree">>;
  memoryBytes(): Promise<number>;
  findProgram(name: string): string | undefined;
  run(program: string, args: string[], signal: AbortSignal): Promise<Outcome>;
  uid: number;
  now(): Date;
}

/** Files are read below `root`. Memory, programs, the user and the clock are always this process's own. */
export function hostProbe(root = "/"): Probe {
  return {
    read: (path) => readText(join(root, path)),
    readBytes: (path) => ifPresent(readFile(join(root, path))),
    list: async (directory) => ((await ifPresent(readdir(join(root, directory)))) ?? []).sort(),
    stat: (path) => ifPresent(stat(join(root, path))),
    linkTarget: (path) => ifPresent(readlink(join(root, path))).catch(unlessNotALink),
    realPath: async (path) => {
      const real = await ifPresent(realpath(join(root, path)));
      return real && join("/", relative(root, real));
    },
    space: (path) => statfs(join(root, path)),
    memoryBytes: async () => totalmem(),
    findProgram,
    run: (program, args, signal) => run(program, args, { signal }),
    uid: process.geteuid?.() ?? -1,
    now: () => new Date(),
  };
}

/** The *.conf files that apply. A name in an earlier directory hides the same name in a later one. */
export async function dropInFiles(probe: Probe, directories: string[]): Promise<string[]> {
  const listings = await Promise.all(
    directories.map(async (directory) => (await probe.list(directory)).map((name) => ({ directory, name }))),
  );
  return listings
    .flat()
    .filter(({ name }, index, all) => name.endsWith(".conf") && all.findIndex((file) => file.name === name) === index)
    .map(({ directory, name }) => join(directory, name));
}

function unlessNotALink(error: unknown): undefined {
  if (errorCode(error) !== "EINVAL") throw error;
  return undefined;
}
