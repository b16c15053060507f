import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { writeBundle } from "../../bake/bundle.ts";
import { needsOf } from "../../bake/needs.ts";
import { Exit } from "../../errors.ts";
import { thisArch } from "../../facts/host.ts";
import { formatBytes } from "../../format.ts";
import type { ImageOptions } from "../image-job.ts";
import { chosenArch, withImageJob } from "../image-job.ts";
import { requireRoot } from "../load.ts";
import { paint, printJson, printResult } from "../output/print.ts";

export async function bundle(options: ImageOptions, file: string): Promise<number> {
  if (options.pull || options.image) requireRoot("bundle, unless it has --no-pull,");
  const [path, arch] = [resolve(file), chosenArch(options.arch) ?? thisArch()];
  const { sha256, kubernetes } = await withImageJob(options, { arch, scratchIn: "/var/tmp" }, async (job) => {
    const needs = needsOf(job.node, options);
    return { sha256: await writeBundle(path, needs, job), kubernetes: needs.kubernetes };
  });
  const { size } = await stat(path);
  if (options.json) printJson({ path, sha256, bytes: size, kubernetes, arch });
  else
    printResult(
      `${paint("green", "✓", process.stdout)} ${path}: Kubernetes ${kubernetes} for ${arch}, ${formatBytes(size)}, sha256 ${sha256}`,
    );
  return Exit.done;
}
