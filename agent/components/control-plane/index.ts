import { isChartNetwork } from "../../config/network-charts.ts";
import { runsEtcd, usesEtcdTls } from "../../config/rules/etcd.ts";
import { runsFlannelUnit } from "../../config/rules/flannel.ts";
import type { ClusterSettings } from "../../facts/cluster.ts";
import type { AddonsVersionResource } from "../../resources/cluster/addons-version.ts";
import { leaderLease } from "../../resources/cluster/leader-lease.ts";
import { ownCluster } from "../../resources/cluster/own.ts";
import { readableKeys } from "../../resources/cluster/readable-keys.ts";
import { inherited } from "../../resources/pki/kinds.ts";
import { inPhase, place, type Resource } from "../../resources/resource.ts";
import { charts } from "../addons/charts.ts";
import { type AddonInputs, addons } from "../addons/index.ts";
import { checkDataVersions, recordDataVersions } from "../etcd/data-versions.ts";
import { etcd, etcdDisk } from "../etcd/index.ts";
import { restartGuards } from "../etcd/restart-lock.ts";
import { recurring } from "../formats/units.ts";
import { KUBELET_READY } from "../kubelet/index.ts";
import { kubeletKubeconfig } from "../kubelet/join.ts";
import { sharedProxySettings } from "../network/kube-proxy.ts";
import { controlPlanePki } from "../pki/index.ts";
import { sourceOf } from "../programs/sources.ts";
import type { NodeSpec } from "../spec.ts";
import type { ClusterAccess } from "../worker.ts";
import { apiNames, apiServer } from "./api-server.ts";
import { controller } from "./controller.ts";
import { controllerManager, scheduler } from "./controllers.ts";
import { admission, clusterKeys } from "./entry.ts";
import { encryptionAfterKubeadm, kubeadmKubeProxy, kubeadmPlanes } from "./kubeadm.ts";
import { runPart } from "./part.ts";
import { foundingLevel, podSecurityLevel } from "./pod-security.ts";
import { publish } from "./publish.ts";
import { virtualIp } from "./virtual-ip.ts";

/** Each program starts when what it needs is ready and no sooner: its own back-off would cost more than the wait. */
export function controlPlane(node: NodeSpec): ClusterAccess {
  const { config } = node;
  const localEtcd = runsEtcd(config);
  const keys = clusterKeys(node);
  const pki = controlPlanePki(
    { ...config.pki, rotation: node.rotation },
    {
      name: node.name,
      apiNames: apiNames(node),
      localServer: node.localApi,
      adminServer: config.control_plane.endpoint ?? node.localApi,
      etcdDataDir: localEtcd ? config.etcd.data_dir : undefined,
      usesEtcdTls: usesEtcdTls(config),
      externalEtcd: !localEtcd,
      canSign: node.canSign,
      kubeadm: encryptionAfterKubeadm(node),
      kubeletNames: node.issuesServing ? [node.name, ...node.address.ips] : undefined,
      needs: [...etcdDisk(node), ...keys],
    },
  );
  const admitted = admission(node, pki);
  const store = localEtcd ? etcd(node, pki, { keys, admitted }) : undefined;
  const { lock } = restartGuards(node);
  const inPods = config.control_plane.run === "static-pods";

  const suits = store ? [] : checkDataVersions(node, []);
  const { part, files } = apiServer(node, pki);
  // On a running node, each program restarts only once the one before it is ready again.
  const api = runPart(node, part, {
    needs: [
      ...(store ? [store.usable] : suits),
      ...admitted,
      pki.admin,
      pki.superAdmin,
      ...(inPods ? [KUBELET_READY] : []),
    ],
    restartAfter: store && [store.ready],
    guards: [lock],
  });
  const manager = runPart(node, controllerManager(node, pki), { needs: [api.ready], guards: [lock] });
  const scheduling = runPart(node, scheduler(node, pki), {
    needs: [api.ready],
    restartAfter: [manager.ready],
    guards: [lock],
  });
  const leases = [
    leaderLease("kube-controller-manager", manager.process, [manager.ready]),
    leaderLease("kube-scheduler", scheduling.process, [scheduling.ready]),
  ];
  const secrets = [...pki.resources, ...(store?.resources ?? [lock])];

  const facts = ownCluster(
    { server: node.localApi, version: node.version ?? "", settings: node.published as ClusterSettings },
    { needs: [api.ready] },
  );
  const level = foundingLevel(node, [api.ready]);
  const addonsVersion: AddonsVersionResource = {
    ...place("addons-version", "the add-ons' version", { needs: [api.ready] }),
    node: node.name,
    version: node.version ?? "",
    timeoutMs: config.node.wait_timeout,
  };
  const others = kubeadmPlanes(node, [api.ready]);
  const published = publish(node, [api.ready, ...others], [level, addonsVersion]);
  // The others start to encrypt once all have published, and kubeadm's API server could not read that.
  const readable = node.takeover ? [] : [readableKeys(node.name, pki.encryption, [api.ready])];
  const kubeconfig = kubeletKubeconfig(node, { needs: [pki.ca, pki.kubelet] });

  return {
    credentials: [pki.ca, pki.kubelet, kubeconfig],
    serving: pki.kubeletServing,
    etcdReady: [store?.ready, pki.etcdClient].filter((each) => each !== undefined),
    startKubeletAfter: api.serving ? [api.serving] : [],
    // A kubelet may not be newer than its API server.
    restartKubeletAfter: [api.ready, manager.ready, scheduling.ready],
    reachApiAfter: [facts, published.rbac],
    resources: inPhase("control-plane", [
      ...[...keys, ...admitted, ...(keys.length > 0 ? secrets.map(inherited) : secrets), kubeconfig, ...files],
      ...[...suits, recordDataVersions(node, [api.ready]), ...readable, ...others],
      ...[
        ...api.resources,
        ...manager.resources,
        ...scheduling.resources,
        ...leases,
        ...virtualIp(node, pki, api.ready),
      ],
      ...[facts, level, addonsVersion, ...published.resources, ...controller(node, pki, [published.rbac])],
      ...inPhase("addons", [
        ...clusterAddons(node, [published.rbac, addonsVersion]),
        ...clusterCharts(node, [published.rbac, addonsVersion, pki.admin]),
        ...kubeadmKubeProxy(node, [addonsVersion]),
        ...dnsSpreader(node, [facts]),
      ]),
    ]),
  };
}

export function clusterAddons(node: NodeSpec, needs: Resource[]): Resource[] {
  return addons(addonInputs(node), needs);
}

export function clusterCharts(node: NodeSpec, needs: Resource[]): Resource[] {
  return charts(node, addonInputs(node), needs);
}

function addonInputs(node: NodeSpec): AddonInputs {
  const provider = runsFlannelUnit(node.config) ? "none" : node.provider;
  const named = node.config.network.provider;
  return {
    settings: node.config.addons,
    version: node.facts.addonsVersion ?? node.version ?? "",
    imageRepository: node.imageRepository,
    podCidrs: node.podCidrs ?? [],
    serviceCidrs: node.serviceCidrs ?? [],
    dnsAddresses: node.dnsAddresses ?? [],
    dnsDomain: node.dnsDomain,
    provider,
    network: isChartNetwork(named) ? named : provider,
    apiServer: node.sharedApi,
    kubeProxy: node.kubeProxy.run === "none" ? undefined : sharedProxySettings(node),
    kubeletsVerifiable: node.servingFromCa,
    ignoresPolicies: node.provider !== "none",
    enforcesPodSecurity: podSecurityLevel(node) !== undefined,
    cloudNetwork: node.cloud?.network,
    timeoutMs: node.config.node.wait_timeout,
    sourceOf: sourceOf.bind(undefined, node),
  };
}

function dnsSpreader({ config, installed }: NodeSpec, needs: Resource[]): Resource[] {
  const { enabled, replicas } = config.addons.coredns;
  const job = { description: "Spread CoreDNS over nodes", command: [installed.agent, "spread-dns"], everyMs: 60_000 };
  return enabled && replicas > 1 ? recurring("spread-dns", job, needs) : [];
}
