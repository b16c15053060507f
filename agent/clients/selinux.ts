import { statLink } from "./files.ts";
import { run } from "./process.ts";

export async function hasSelinux(): Promise<boolean> {
  return (await statLink("/sys/fs/selinux/enforce")) !== undefined;
}

/** A new file has its directory's label, and the policy may want another for its name. Small images lack the tool. */
export async function relabel(paths: string[], signal?: AbortSignal): Promise<void> {
  if (await hasSelinux()) await run("restorecon", ["-f", "-"], { input: `${paths.join("\n")}\n`, signal });
}
