import { createReadStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { ifPresent, statLink } from "../clients/files.ts";
import { Exit, errorCode, errorMessage, Failure } from "../errors.ts";
import { displayUrl, formatBytes } from "../format.ts";
import { CONFIG_FILE, DROP_IN_DIR } from "../paths.ts";
import { unreadable } from "./problems.ts";

export interface ConfigSource {
  /** What to call it in messages. */
  name: string;
  text: string;
}

export const MAX_CONFIG_BYTES = 4_000_000;

/** Reads what `--config` names, in order; with none given, the config file and its drop-ins. */
export async function readSources(given: string[], signal: AbortSignal): Promise<ConfigSource[]> {
  const locations = given.length > 0 ? given : await withDropIns(CONFIG_FILE, DROP_IN_DIR);
  if (locations.length === 0) {
    throw new Failure(Exit.config, {
      id: "config-missing",
      summary: "there is no config",
      remedy: `Write ${CONFIG_FILE}, or pass --config FILE.`,
    });
  }
  return Promise.all(locations.map((location) => readSource(location, signal)));
}

/** Whether reading a location again is cheap and may give something new. */
export function isFile(location: string): boolean {
  return location !== "-" && !isUrl(location) && !/^\/(dev|proc)\//.test(location);
}

function isUrl(location: string): boolean {
  return /^(https?|file):\/\//i.test(location);
}

/** The files that exist, in the order in which they are merged. */
export async function withDropIns(file: string, directory: string): Promise<string[]> {
  const names = (await ifPresent(readdir(directory))) ?? [];
  const dropIns = names.filter((name) => /^[^.].*\.toml$/i.test(name)).sort();
  return [...((await statLink(file)) ? [file] : []), ...dropIns.map((name) => join(directory, name))];
}

async function readSource(location: string, signal: AbortSignal): Promise<ConfigSource> {
  if (isUrl(location)) {
    const { fetchConfig } = await import("./remote.ts");
    return decode(displayUrl(location), await fetchConfig(location, MAX_CONFIG_BYTES, signal));
  }
  if (location === "-") return decode("standard input", await readBytes("standard input", process.stdin));
  return decode(location, await readBytes(location, createReadStream(location)));
}

const READ_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  EACCES: "this user may not read it",
  EISDIR: "it is a directory; name each file with its own --config",
};

async function readBytes(name: string, stream: AsyncIterable<Buffer>): Promise<Uint8Array> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_CONFIG_BYTES) break;
    }
  } catch (error) {
    throw unreadable(name, READ_ERRORS[errorCode(error) ?? ""] ?? errorMessage(error));
  }
  if (size > MAX_CONFIG_BYTES)
    throw unreadable(name, `it is larger than the limit of ${formatBytes(MAX_CONFIG_BYTES)}`);
  return Buffer.concat(chunks);
}

function decode(name: string, bytes: Uint8Array): ConfigSource {
  try {
    return { name, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n") };
  } catch {
    throw unreadable(name, "it is not UTF-8 text; save it as UTF-8");
  }
}
