import { basename, dirname, join, relative } from "node:path";
import { openStore } from "../../clients/download/store.ts";
import { exampleSpec } from "../../components/example.ts";
import { renderImage } from "../../components/image.ts";
import { specOf } from "../../components/spec.ts";
import { openLedger } from "../../engine/ledger.ts";
import type { Baked } from "../../facts/baked.ts";
import { mapValues, unique } from "../../lib/data.ts";
import { STATE_DIR, STORE_DIR, UNIT_DIR } from "../../lib/paths.ts";
import type { ArtifactResource } from "../../resources/artifact.ts";
import { isFile } from "../../resources/file.ts";
import type { Resource } from "../../resources/resource.ts";
import { RELOAD_ID } from "../../resources/unit.ts";
import { convergePart } from "../up/converge.ts";
import type { BakeJob } from "./job.ts";
import { agentPath, linkLeaving, within, writePreset } from "./target.ts";

/**
 * Installs in the image what no machine differs in, and records that in its ledger. A first run then finds it in place,
 * as it would find its own work. Gives the paths that it installed to.
 */
export async function installInImage(root: string, baked: Baked, job: BakeJob): Promise<string[]> {
  const { installed, config } = job.node;
  const agent = agentPath(root, config.host.bin_dir);
  const programs = mapValues(installed.programs, (path) => path && join("/", relative(root, path)));
  const survey = { ...job.node, baked, installed: { ...installed, programs, agent } };
  const node = exampleSpec(survey);
  // A worker may learn from its cluster that it needs the bridge's unit.
  const mayBridge = config.role === "worker" && config.network.provider === undefined;
  const wanted = renderImage(mayBridge ? { ...node, provider: "bridge" } : node);
  const possible = await Promise.all(wanted.map((resource) => canInstall(resource, root)));
  const ids = wanted.filter((_resource, index) => possible[index]).map(({ id }) => id);
  const resources = wanted
    .filter(({ id }) => ids.includes(id))
    .map((resource) => ({ ...resource, needs: resource.needs.filter((id) => ids.includes(id)) }));

  const ledger = await openLedger(await within(root, STATE_DIR));
  for (const name of ["current", "originals"]) await within(root, join(STATE_DIR, name));
  const inAnyCluster = renderImage(specOf(survey, {})).map(({ id }) => id);
  const optional = ids.filter((id) => !inAnyCluster.includes(id));
  const earlier = [...ledger.entries].flatMap(([id, entry]) => (entry.baked ? [id] : []));
  const unitFiles = unique([...earlier, ...ids]).filter((id) => dirname(id) === UNIT_DIR);
  const units = unitFiles.map((path) => basename(path));
  // A reset leaves the host's own containerd to its preset.
  await writePreset(
    root,
    units.filter((name) => name !== "containerd.service"),
  );
  await convergePart(resources, node, ledger, job, { image: { root, optional } });
  // With this record, a first run that removes one of these units reloads systemd.
  const loaded = unitFiles.filter((id) => ledger.entries.get(id)?.baked === "needed");
  const startedWith = Object.fromEntries(loaded.map((id) => [id, "baked"]));
  ledger.entries.set(RELOAD_ID, { kind: "daemon-reload", revision: 0, needs: [], startedWith, baked: "needed" });
  await ledger.save();
  return resources.map(pathOf);
}

function pathOf(resource: Resource): string {
  return isFile(resource) ? resource.path : (resource as ArtifactResource).directory;
}

/** What cannot be done from here is left to the first boot. */
async function canInstall(resource: Resource, root: string): Promise<boolean> {
  if (await linkLeaving(root, pathOf(resource))) return false;
  if (isFile(resource)) return root === "/" || !resource.checkWith;
  // A bundle may lack a program.
  return (await openStore(join(root, STORE_DIR)).find((resource as ArtifactResource).source)) !== undefined;
}
