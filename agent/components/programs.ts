import { join } from "node:path";
import { release } from "../config/catalog.ts";
import { knownProgram } from "../config/programs.ts";
import { PARTS } from "../config/rules/control-plane.ts";
import { runsEtcd } from "../config/rules/etcd.ts";
import type { ArtifactSettings } from "../config/schema/artifacts.ts";
import { VERSION_VARIABLE } from "../config/variables.ts";
import { minorOf } from "../config/versions.ts";
import { Exit, Failure } from "../errors.ts";
import { type ArtifactResource, artifact } from "../resources/artifact.ts";
import { sourceOf } from "./sources.ts";
import type { NodeSpec } from "./spec.ts";

export interface Program {
  path: string;
  /** What installs it: nothing, if it is the image's own or is turned off. */
  resources: ArtifactResource[];
}

/** Programs that a service of ours runs. Their own components install them. */
const SERVICES = ["kubelet", "kube-proxy", "containerd", "runc", "cni-plugins", ...Object.values(PARTS)];

const DEFAULT_TOOLS = { worker: ["crictl"], "control-plane": ["crictl", "kubectl"], etcd: [] };

/** Programs for whoever logs in, and the user's own artifacts. */
export function tools(node: NodeSpec): ArtifactResource[] {
  const names = new Set([...DEFAULT_TOOLS[node.config.role], ...Object.keys(node.config.artifacts)]);
  if (runsEtcd(node.config)) names.delete("etcd");
  return [...names].filter((name) => !SERVICES.includes(name)).flatMap((name) => program(node, name).resources);
}

export function program(
  node: NodeSpec,
  name: string,
  install?: Pick<ArtifactResource, "directory" | "method">,
): Program {
  const settings = node.config.artifacts[name] ?? {};
  const { directory, method } = install ?? { directory: node.config.host.bin_dir, method: "link" };
  const path = join(directory, name);
  if (settings.enabled === false) return { path, resources: [] };
  if (usesImagesOwn(node, name)) return { path: install ? path : imagesOwn(node, name), resources: [] };

  const version = versionOf(node, name);
  const fill = (texts?: string[]): string[] | undefined =>
    texts?.map((text) => text.replaceAll(VERSION_VARIABLE, version ?? VERSION_VARIABLE));
  const filled = { ...settings, urls: fill(settings.urls), checksum_urls: fill(settings.checksum_urls) };
  // A download that the config describes in full need not wait for the cluster to name a version.
  const selfContained = isSelfContained(settings);
  const upstream = version && knownProgram(name) && !selfContained ? release(name, version, node.host.arch) : undefined;
  const inArchive =
    knownProgram(name)?.inArchive ?? fill(settings.programs) ?? (settings.format === "tar" ? [] : undefined);

  const source = {
    ...sourceOf(node, ["artifacts", name], filled, upstream),
    format: inArchive ? "tar" : "file",
  } as const;
  const fields = {
    source,
    version: selfContained ? settings.version : version,
    directory,
    method,
    programs: inArchive ?? [name],
  };
  return { path, resources: [artifact(fields, { provisional: !version && !selfContained })] };
}

export function versionOf(node: NodeSpec, name: string): string | undefined {
  const known = knownProgram(name);
  const fallback = known?.followsKubernetes
    ? node.version
    : known && (node.pins?.versions[name] ?? (node.version && minorOf(node.version).programs[name]));
  return node.config.artifacts[name]?.version ?? fallback;
}

function isSelfContained({
  urls,
  sha256,
  sha512,
  sha1,
  checksum_urls: checksumUrls,
  programs,
}: ArtifactSettings): boolean {
  const namesVersion = JSON.stringify([urls, checksumUrls, programs]).includes(VERSION_VARIABLE);
  return Boolean(urls && (sha256 ?? sha512 ?? sha1 ?? checksumUrls?.length) && !namesVersion);
}

export function usesImagesOwn(node: NodeSpec, name: string): boolean {
  const settings = node.config.artifacts[name] ?? {};
  if (settings.system !== undefined) return settings.system;
  // An image's runtime may be running someone's containers, so it is replaced only on request.
  const undecided = Object.keys(settings).length === 0 && node.pins?.versions[name] === undefined;
  const isRuntime = name === "containerd" || (name === "runc" && usesImagesOwn(node, "containerd"));
  return undecided && isRuntime && node.installed.programs[name] !== undefined;
}

function imagesOwn(node: NodeSpec, name: string): string {
  const path = node.installed.programs[name];
  if (path) return path;
  throw new Failure(Exit.host, {
    id: "program-missing",
    summary: `this host has no ${name} of its own`,
    remedy: `Install it, or take out ${node.cite(["artifacts", name, "system"])} to have it downloaded.`,
  });
}
