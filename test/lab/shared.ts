// `bun test` runs all files in one process, so what this module holds lasts from one file to the next.
import { afterAll } from "bun:test";
import type { ClusterOptions, KubeadmCluster } from "./cluster/kubeadm.ts";
import { type Lab, startLab } from "./lab.ts";
import { SHARE_VARIABLE } from "./layout.ts";

export interface SharedLab extends Lab {
  /** One cluster for every file that asks with the same options. Leave its control plane as you found it. */
  sharedCluster(options?: Omit<ClusterOptions, "name">): Promise<KubeadmCluster>;
}

interface Service {
  stop(): Promise<void>;
}

const CLEAN_UP_TIMEOUT_MS = 120_000;

let lab: Lab | undefined;
let dirty = false;
const services: Service[] = [];
const clusters = new Map<string, Promise<KubeadmCluster>>();

/** Await it at the top of a test file. After that file, its nodes, pods, Services, proxies and registries are gone. */
export async function useLab(): Promise<SharedLab> {
  if (!lab?.running()) {
    clusters.clear();
    services.length = 0;
    dirty = false;
    lab = await startLab();
  }
  const current = lab;
  // A file that failed to load never reached its afterAll.
  if (dirty) await cleanUp(current);
  dirty = true;
  // `bun test` runs no exit handler, so without the runner each file ends its own lab.
  afterAll(() => (process.env[SHARE_VARIABLE] ? cleanUp(current) : current.stop()), CLEAN_UP_TIMEOUT_MS);

  return {
    ...current,
    proxy: (options) => current.proxy(options).then(track),
    cloud: (options) => current.cloud(options).then(track),
    registry: (options) => current.registry(options).then(track),
    sharedCluster(options = {}): Promise<KubeadmCluster> {
      const key = JSON.stringify(Object.entries(options).sort());
      const name = `shared-cp-${clusters.size + 1}`;
      const cluster = clusters.get(key) ?? current.kubeadmCluster({ ...options, name });
      clusters.set(key, cluster);
      return cluster.then(async (made) => {
        // Every cluster's first pod range is the same, and the gateway has one route for it.
        await made.routePods(made.node);
        return made;
      });
    },
  };
}

function track<T extends Service>(service: T): T {
  services.push(service);
  return service;
}

async function cleanUp(current: Lab): Promise<void> {
  dirty = false;
  if (!current.running()) return;
  for (const service of services.splice(0)) await service.stop();
  const settled = await Promise.allSettled(clusters.values());
  const kept = settled.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  for (const node of current.nodes()) {
    if (!kept.some((cluster) => cluster.node.name === node.name)) await node.remove();
  }
  for (const { kubectl, node } of kept) {
    await kubectl("delete", "nodes,services", `--field-selector=metadata.name!=${node.name},metadata.name!=kubernetes`);
    await kubectl("delete", "deployments,daemonsets,pods", "--all", "--force", "--grace-period=0");
  }
  await current.mirror.start();
}
