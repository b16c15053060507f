// `bun test` runs all files in one process, so what this module holds lasts from one file to the next.
import { afterAll } from "bun:test";
import type { ClusterOptions, KubeadmCluster } from "./cluster/kubeadm.ts";
import { FIRST_POD_RANGE } from "./cluster/kubeadm-node.ts";
import { type Lab, startLab } from "./lab.ts";
import { SHARE_VARIABLE } from "./layout.ts";

export interface SharedLab extends Lab {
  /** One cluster of kubeadm's, with no kube-proxy, for every file. Leave its control plane as you found it. */
  sharedCluster(): Promise<KubeadmCluster>;
}

interface Service {
  stop(): Promise<void>;
}

const CLEAN_UP_TIMEOUT_MS = 120_000;
/** Not the default range, so that a node which only assumes the default fails. */
const SHARED_CLUSTER: ClusterOptions = { name: "shared-cp", serviceCidr: "10.112.0.0/16", kubeProxy: false };

let lab: Lab | undefined;
let dirty = false;
const services: Service[] = [];
let cluster: Promise<KubeadmCluster> | undefined;

/** Await it at the top of a test file. After that file, its nodes, pods, Services, proxies and registries are gone. */
export async function useLab(): Promise<SharedLab> {
  if (!lab?.running()) {
    cluster = undefined;
    services.length = 0;
    dirty = false;
    lab = await startLab({ skipSyncs: true });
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
    otherMirror: () => current.otherMirror().then(track),
    async sharedCluster(): Promise<KubeadmCluster> {
      cluster ??= current.kubeadmCluster(SHARED_CLUSTER);
      const made = await cluster;
      // Every cluster's first pod range is the same, and the gateway has one route for it.
      await made.node.routePods(FIRST_POD_RANGE);
      return made;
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
  const kept = await cluster?.catch(() => undefined);
  if (!kept) cluster = undefined;
  const leaving = current.nodes().filter(({ name }) => name !== kept?.node.name);
  for (const node of leaving) await node.remove();
  if (kept) {
    const { kubectl, node } = kept;
    await kubectl("delete", "nodes,services", `--field-selector=metadata.name!=${node.name},metadata.name!=kubernetes`);
    await kubectl("delete", "deployments,daemonsets,pods", "--all", "--force", "--grace-period=0");
  }
  await current.mirror.start();
}
