import { basename, join } from "node:path";
import { importImages } from "../clients/ctr.ts";
import { run } from "../clients/process.ts";
import { writeStored } from "../clients/stored.ts";
import { withReload } from "../components/formats/units.ts";
import { machine } from "../components/host/machine.ts";
import type { NodeSpec } from "../components/spec.ts";
import type { Arch } from "../config/catalog.ts";
import { parseDocument } from "../config/document.ts";
import { withDropIns } from "../config/drop-ins.ts";
import type { Disk } from "../config/schema/disks.ts";
import { secretsIn } from "../config/secrets.ts";
import { readSources } from "../config/sources.ts";
import { subgraph } from "../engine/graph.ts";
import { openLedger } from "../engine/ledger.ts";
import type { Baked } from "../facts/baked.ts";
import { BAKED_FILE, BAKED_FORMAT, bakedImageKey } from "../facts/baked.ts";
import { withInstanceRole } from "../facts/user-data/gather.ts";
import { unique } from "../lib/data.ts";
import { badUsage } from "../lib/errors.ts";
import { CONFIG_FILE, DROP_IN_DIR, isWithin, STATE_DIR, STORE_DIR } from "../lib/paths.ts";
import { allOf } from "../lib/time.ts";
import { pathIn } from "../resources/image.ts";
import { openBundle } from "./bake/bundle.ts";
import { installInImage } from "./bake/install.ts";
import type { BakeJob } from "./bake/job.ts";
import { fetchInto } from "./bake/job.ts";
import { keepImages, storeArtifacts } from "./bake/keep.ts";
import { allNeedsOf, type Needs, type PullOptions } from "./bake/needs.ts";
import { dataDirectory, pullImage, runtimeFor } from "./bake/runtime.ts";
import { installAgent, installAsKubeadm, labelImage, within } from "./bake/target.ts";
import { imageTools, leftToInstall } from "./bake/tools.ts";
import { notingWaiter } from "./run.ts";
import { convergePart } from "./up/converge.ts";

export interface BakeTarget extends PullOptions {
  root: string;
  arch: Arch;
  agent: string;
  asKubeadm?: boolean;
  bundle?: string;
}

const NEW_PARENTS = ["/etc/containerd", "/etc/modules-load.d", "/opt/cni"];

export async function bakeImage(options: BakeTarget, job: BakeJob): Promise<Baked> {
  const { root, arch } = options;
  const needs = options.bundle ? await openBundle(options.bundle, job) : await allNeedsOf(job, options);
  if (needs.arch !== arch)
    throw badUsage(`the bundle is for ${needs.arch}, not ${arch}`, `Make one with --arch ${arch}.`);
  if (root === "/") await installPackages(job);
  const result = await bakeInto(root, needs, job);
  await installAgent(root, options.agent, job.node.config.host.bin_dir);
  if (options.asKubeadm) await installAsKubeadm(root, job.node.config.host.bin_dir);
  const installed = await installInImage(root, result, job);
  const written = unique([
    STATE_DIR,
    job.node.config.host.bin_dir,
    dataDirectory(job.node),
    ...installed,
    ...NEW_PARENTS,
  ]);
  const unlabelled = await labelImage(root, written, job.signal);
  if (unlabelled) job.progress.warn(unlabelled);
  if (root === "/") await run("systemctl", ["daemon-reload"]);
  for (const warning of await leftToInstall(root, job.node)) job.progress.warn(warning);
  const configs = await Promise.all(
    (await withDropIns(join(root, CONFIG_FILE), join(root, DROP_IN_DIR))).map((path) =>
      readSources([path], withInstanceRole(notingWaiter(job))),
    ),
  );
  for (const sources of configs.filter((each) => secretsIn(parseDocument(each).data).length > 0)) {
    job.progress.warn(`${sources.at(-1)?.name} holds a secret, which every copy of the image would have`);
  }
  return result;
}

/** With a ledger that is thrown away, so that a node whose config lacks the packages does not remove them. */
async function installPackages(job: BakeJob): Promise<void> {
  const { resources, packages } = machine(job.node, imageTools(job.node));
  await convergePart(subgraph(withReload(resources), packages), job.node, await openLedger(job.scratch), job);
}

/** Puts artifacts into the store under `root` and images into its containerd, and records what is there. */
export async function bakeInto(root: string, needs: Needs, job: BakeJob): Promise<Baked> {
  const baked: Baked = {
    version: BAKED_FORMAT,
    arch: needs.arch,
    kubernetes: needs.kubernetes,
    artifacts: await storeArtifacts(root, needs, job),
    ...(importsAtBoot(job.node)
      ? { images: {}, tars: await keepImages(root, needs, job) }
      : { images: await bakeImages(root, needs, job) }),
  };
  await writeStored(join(await within(root, STATE_DIR), basename(BAKED_FILE)), baked, 0o644);
  return baked;
}

/** Only containerd's data can be written by a bake, and a disk that is mounted there would hide it. */
function importsAtBoot(node: NodeSpec): boolean {
  const { runtime, disks } = node.config;
  const data = dataDirectory(node);
  const hides = ({ device, mount }: Disk): boolean =>
    Boolean(device && mount && (isWithin(data, mount) || isWithin(mount, data)));
  return runtime.kind === "docker" || (runtime.kind === "containerd" && Object.values(disks).some(hides));
}

async function bakeImages(root: string, needs: Needs, job: BakeJob): Promise<Baked["images"]> {
  const { node, progress, signal } = job;
  const images: Baked["images"] = {};
  if (needs.tars.length + needs.pulls.length === 0) return images;
  // An archive that programs come from too is in the image's store already. Other tars are of no use once imported.
  const storeOf = async (member?: string): Promise<string> =>
    member ? within(root, STORE_DIR) : join(job.scratch, "store");
  if (node.config.runtime.kind === "external") {
    progress.warn("no image can be baked for an external runtime, so the node pulls them");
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
