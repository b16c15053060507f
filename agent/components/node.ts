import { join } from "node:path";
import { hostSubnets } from "../facts/network.ts";
import { MANIFEST_DIR, UNIT_DIR } from "../paths.ts";
import { type FileResource, file } from "../resources/file.ts";
import { proof } from "../resources/node/proof.ts";
import { readiness } from "../resources/node/readiness.ts";
import { registration } from "../resources/node/registration.ts";
import type { Resource } from "../resources/resource.ts";
import { daemonReload, isUnit } from "../resources/unit.ts";
import { containerd, criSocket } from "./containerd.ts";
import { UNKNOWN } from "./formats/text.ts";
import { host } from "./host.ts";
import { identity } from "./identity.ts";
import { kubeProxy } from "./kube-proxy.ts";
import { kubelet, kubeletSettings, nodeLabels, podLimit } from "./kubelet.ts";
import { bridge, cniPlugins } from "./network.ts";
import { tools } from "./programs.ts";
import { proxyEnvironment } from "./proxy.ts";
import type { NodeSpec } from "./spec.ts";

/** Everything that makes up the node. */
export function renderNode(node: NodeSpec): Resource[] {
  const resources = [...worker(node), ...tools(node)].map((resource) => leaveUnmanaged(node, resource));
  const unitFiles = resources.filter((resource) => isFile(resource) && resource.path.startsWith(`${UNIT_DIR}/`));
  return [...resources, daemonReload(unitFiles, resources.filter(isUnit))];
}

function worker(node: NodeSpec): Resource[] {
  const { name, config } = node;
  const machine = host(node);
  const proxy = proxyEnvironment(node);
  const credentials = identity(node);
  const plugins = cniPlugins(node);
  // The kubelet watches this directory only if it exists at its start, and otherwise looks every 20 s.
  const manifests = file(join(manifestDirectory(node), ".node-agent"), "");

  const runtime = containerd(
    node,
    machine.filter(({ kind }) => kind === "module"),
    proxy,
  );
  const agent = kubelet(node, {
    needs: [...machine, ...runtime.ready, manifests],
    restartOn: [...credentials, ...proxy],
  });
  const bridgeBeside = node.provider === "bridge" ? hostSubnets(node.network) : undefined;
  const registered = registration(
    { name, labels: nodeLabels(node), taints: config.node.taints, bridgeBeside, timeoutMs: config.node.wait_timeout },
    { needs: [agent.ready], provisional: !node.clusterKnown },
  );
  const network = bridge(node, [registered, ...plugins]);

  return [
    ...[...machine, ...proxy, ...credentials, ...plugins, manifests],
    ...[...runtime.resources, ...agent.resources, registered, ...network],
    ...kubeProxy(node, credentials, registered),
    ...finishLine(node, registered, [runtime.service, agent.service, ...plugins, ...network]),
  ];
}

/** `podInputs` are all that a pod's start depends on. */
function finishLine(node: NodeSpec, registered: Resource, podInputs: Resource[]): Resource[] {
  const { wait_for: goal, wait_timeout: timeoutMs } = node.config.node;
  const { name } = node;
  const seen = readiness(
    { name, state: goal === "registered" ? goal : "ready", timeoutMs },
    { needs: [registered, ...podInputs] },
  );
  if (goal !== "pod") return [seen];
  const fields = {
    name,
    image: node.pauseImage ?? UNKNOWN,
    manifestPath: join(manifestDirectory(node), "node-agent-proof.json"),
    criSocket: criSocket(node),
    maxPods: podLimit(node),
    units: ["containerd.service", "kubelet.service"],
    timeoutMs,
  };
  return [seen, proof(fields, { needs: [seen], restartOn: podInputs, provisional: !node.pauseImage })];
}

function manifestDirectory(node: NodeSpec): string {
  return String(kubeletSettings(node).staticPodPath || MANIFEST_DIR);
}

function isFile(resource: Resource): resource is FileResource {
  return resource.kind === "file";
}

function leaveUnmanaged({ config }: NodeSpec, resource: Resource): Resource {
  return isFile(resource) && config.host.unmanaged.includes(resource.path)
    ? ({ ...resource, unmanaged: true } as FileResource)
    : resource;
}
