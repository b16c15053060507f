import { run } from "../clients/process.ts";
import { Exit, Failure } from "../errors.ts";
import type { Kind, Resource } from "./resource.ts";

/** A directory and all in it have an SELinux type, which new files there inherit. */
export interface LabelResource extends Resource {
  kind: "selinux-label";
  path: string;
  type: string;
}

export const labelKind: Kind<LabelResource> = {
  async observe({ path, type }, { signal }) {
    const { ok, stdout } = await run("find", [path, "!", "-context", `*:${type}:*`, "-print", "-quit"], { signal });
    return ok && stdout === "" ? undefined : { action: "update" };
  },

  async apply({ path, type }, { signal }) {
    // The rule makes it outlast a relabel of the disk. Small images lack its tool, and a repeat is refused.
    await run("semanage", ["fcontext", "--add", `--type=${type}`, `${path}(/.*)?`], { signal });
    const { ok, stderr } = await run("chcon", ["--recursive", `--type=${type}`, path], { signal });
    if (!ok)
      throw new Failure(Exit.host, {
        id: "selinux-label-failed",
        summary: `${path} could not be labelled ${type}`,
        evidence: [stderr],
        remedy: "Its filesystem must keep SELinux labels.",
      });
  },
};
