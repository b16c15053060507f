import { expect, test } from "bun:test";
import { basename } from "node:path";
import { ApiRefusal } from "../../../agent/clients/kube.ts";
import { awaitSettings, guessSettings, readSettings } from "../../../agent/resources/join/cluster-settings.ts";

const OBJECTS = {
  "kubelet-config": { data: { kubelet: "{ clusterDNS: [169.254.20.10], clusterDomain: own.test }" } },
  "kubeadm-config": { data: { ClusterConfiguration: "networking: { podSubnet: 10.2.0.0/16 }" } },
  "node-agent": { data: { "network-provider": "bridge", "kube-proxy-mode": "ipvs", "cloud-provider": "external" } },
  "kube-dns": { spec: { clusterIP: "10.96.0.10" } },
};

const cluster = (forbidden = [], objects = OBJECTS) => ({
  async get(path) {
    if (forbidden.includes(basename(path))) throw new ApiRefusal("https://api.test", 403, "forbidden");
    return objects[basename(path)];
  },
});

test.each(["kubelet-config", "kubeadm-config", "node-agent"])("a 403 for %s keeps what is stored", async (name) => {
  const stored = await readSettings(cluster());
  expect(stored).toMatchObject({ dnsDomain: "own.test", podCidrs: ["10.2.0.0/16"], networkProvider: "bridge" });
  expect(await readSettings(cluster([name]), stored)).toEqual(stored);
});

test("what the cluster has stopped publishing is forgotten, though another map is forbidden", async () => {
  const changed = cluster(["kubeadm-config"], { ...OBJECTS, "node-agent": undefined });
  const settings = await readSettings(changed, await readSettings(cluster()));
  expect([settings.networkProvider, settings.podCidrs]).toEqual([undefined, ["10.2.0.0/16"]]);
});

test("a guess is made again on a cluster that always forbids the maps, and outlasts a 403 of its own", async () => {
  const stored = { dnsAddresses: ["10.3.0.10"] };
  expect(await readSettings(cluster(["kubelet-config"]), stored)).toBeUndefined();
  expect(await guessSettings(cluster(), stored)).toEqual({ dnsAddresses: ["10.96.0.10"] });
  expect(await guessSettings(cluster(["kube-dns"]), stored)).toEqual(stored);
});

const waiter = { signal: new AbortController().signal, waiting() {} };
const publishedWith = (config) => ({ ...OBJECTS, "kubeadm-config": { data: { ClusterConfiguration: config } } });
const OURS = publishedWith("{ networking: { podSubnet: 10.2.0.0/16 }, etcd: { external: { endpoints: [a] } } }");

test.each(["kubelet-config", "kubeadm-config", "node-agent"])("a first join waits for %s", async (name) => {
  const forbidden = [name];
  const reading = awaitSettings(cluster(forbidden, OURS), undefined, waiter, 60_000);
  setTimeout(() => forbidden.pop(), 50);
  expect(await reading).toEqual(await readSettings(cluster([], OURS)));
});

test("a first join fails rather than store a part of what our control plane publishes", async () => {
  const reading = awaitSettings(cluster(["node-agent"], OURS), undefined, waiter, 50);
  await expect(reading).rejects.toThrow("without node-agent");
});

test("a first join takes what a cluster of kubeadm's has, with an external etcd too", async () => {
  const objects = publishedWith("{ controllerManager: {}, imageRepository: r.test, etcd: { external: {} } }");
  const settings = await awaitSettings(cluster(["node-agent"], objects), undefined, waiter, 60_000);
  expect(settings).toMatchObject({ imageRepository: "r.test", dnsDomain: "own.test" });
});

test("a list is read one level deep, as aliases can make a nested one huge", async () => {
  const kubelet = "{ a: &a [10.0.0.1], b: &b [*a, *a], clusterDNS: [*b, 10.0.0.2, '10.0.0.3, 10.0.0.4'] }";
  const settings = await readSettings(cluster([], { "kubelet-config": { data: { kubelet } } }));
  expect(settings.dnsAddresses).toEqual(["10.0.0.2"]);
});
