import { Exit, Failure } from "../errors.ts";
import { readText, writeAtomically } from "./files.ts";

/** Reads one of the agent's own JSON files, refusing a format newer than `version` rather than misreading it. */
export async function readStored<T>(path: string, version: number): Promise<T | undefined> {
  const text = await readText(path);
  if (text === undefined) return undefined;
  const found = parse(text);
  if (typeof found?.version !== "number") {
    throw new Failure(Exit.host, {
      id: "state-damaged",
      summary: `${path} is damaged`,
      remedy: "Restore it from a backup, or move it aside and run `agent up --adopt`.",
    });
  }
  if (found.version > version) {
    throw new Failure(Exit.host, {
      id: "state-too-new",
      summary: `${path} was written by a newer agent, in format ${found.version}`,
      remedy: "Install that agent again.",
    });
  }
  return found as T;
}

export function writeStored(path: string, data: { version: number }, mode: number): Promise<void> {
  return writeAtomically(path, `${JSON.stringify(data, null, 2)}\n`, mode);
}

function parse(text: string): { version?: unknown } | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
