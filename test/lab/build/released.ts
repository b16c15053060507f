import { join } from "node:path";
import { must, run } from "../command.ts";
import { PROJECT } from "../layout.ts";
import { cached } from "./cache.ts";

/** The commit of each release. Whatever one of them stored must open in today's agent. */
export const RELEASES = { "0.1.0": "81268e99ae0499655b926f16e6caff339cbe6436" };

/** False in a shallow clone, and in a source archive. */
export async function isInHistory(commit: string): Promise<boolean> {
  return (
    (await run(["git", `--git-dir=${join(PROJECT, ".git")}`, "cat-file", "-e", `${commit}^{commit}`])).exitCode === 0
  );
}

/** A checkout of that commit, with the dist/agent that its own `make build` gives. */
export async function buildReleased(commit: string): Promise<string> {
  const recipe = { name: `released-${commit.slice(0, 7)}`, sources: [import.meta.path] };
  const directory = await cached(recipe, async (directory) => {
    const checkout = join(directory, "checkout");
    await must(["git", "clone", "--quiet", "--no-checkout", PROJECT, checkout]);
    await must(["git", "-C", checkout, "checkout", "--quiet", "--detach", commit]);
    await must(["make", "-C", checkout, "build"]);
  });
  return join(directory, "checkout");
}
