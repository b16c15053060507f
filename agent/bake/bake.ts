import { basename, join } from "node:path";
import { importImages } from "../clients/ctr.ts";
import { writeStored } from "../clients/stored.ts";
import type { Baked } from "../facts/baked.ts";
import { BAKED_FILE, BAKED_FORMAT, bakedImageKey } from "../facts/baked.ts";
import { displayUrl } from "../format.ts";
import { STATE_DIR, STORE_DIR } from "../paths.ts";
import { pathIn } from "../resources/image.ts";
import type { BakeJob } from "./job.ts";
import { allOf, fetchInto } from "./job.ts";
import type { Needs } from "./needs.ts";
import { dataDirectory, pullImage, runtimeFor } from "./runtime.ts";
import { within } from "./target.ts";

/** Puts artifacts into the store under `root` and images into its containerd, and records what is there. */
export async function bakeInto(root: string, needs: Needs, job: BakeJob): Promise<Baked> {
  const store = await within(root, STORE_DIR);
  const fetched = await allOf(needs.artifacts.map(({ source }) => fetchInto(store, source, job)));
  const artifacts = needs.artifacts.map(({ source, version }, index) => {
    // An address with a password or a signature in it is a secret.
    const urls = source.urls.filter((url) => url === displayUrl(url) && !source.headers && !url.includes(job.scratch));
    return [source.name, { version, digest: fetched[index]?.digest, urls }];
  });
  const baked: Baked = {
    version: BAKED_FORMAT,
    arch: needs.arch,
    kubernetes: needs.kubernetes,
    artifacts: Object.fromEntries(artifacts),
    images: await bakeImages(root, needs, job),
  };
  await writeStored(join(await within(root, STATE_DIR), basename(BAKED_FILE)), baked, 0o644);
  return baked;
}

async function bakeImages(root: string, needs: Needs, job: BakeJob): Promise<Baked["images"]> {
  const { node, progress, signal } = job;
  const images: Baked["images"] = {};
  if (needs.tars.length + needs.pulls.length === 0) return images;
  // An archive that programs come from too is in the image's store already. Other tars are of no use once imported.
  const storeOf = async (member?: string): Promise<string> =>
    member ? within(root, STORE_DIR) : join(job.scratch, "store");
  if (node.config.runtime.kind !== "containerd") {
    progress.warn("images are imported only into containerd; their tars are in the store for the first boot");
    for (const { tar } of needs.tars)
      if (typeof tar !== "string") await fetchInto(await within(root, STORE_DIR), tar, job);
    return images;
  }

  const tars = await allOf(
    needs.tars.map(async ({ tar, member, alias }) => {
      if (typeof tar === "string") return { path: await within(root, tar), name: tar, alias };
      const stored = await fetchInto(await storeOf(member), tar, job);
      return {
        path: pathIn(stored, member ?? tar.name),
        name: member ?? tar.name,
        alias,
        key: bakedImageKey(stored.digest, member),
      };
    }),
  );
  await using runtime = await runtimeFor(await within(root, dataDirectory(node)), needs, job);
  for (const { path, name, alias, key } of tars) {
    images[key ?? name] = await progress.during(`image ${name}`, signal, () => {
      progress.acting(`image ${name}`, { action: "install" });
      return importImages(runtime, path, { alias, arch: needs.arch }, signal);
    });
  }
  for (const name of needs.pulls.filter((each) => !Object.values(images).flat().includes(each))) {
    await pullImage(runtime, name, needs.arch, job);
    images[name] = [name];
  }
  return images;
}
