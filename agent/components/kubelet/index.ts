import { join } from "node:path";
import template from "../../../units/kubelet.service" with { type: "text" };
import { lastValue } from "../../config/flag-values.ts";
import { knownProgram } from "../../config/programs.ts";
import { formatTaint } from "../../config/schema/node.ts";
import { minorOf } from "../../config/versions.ts";
import { KUBEADM_DROP_IN, wasKubeadms } from "../../facts/installed.ts";
import { hostPort } from "../../lib/cidr.ts";
import { merge, type Table } from "../../lib/data.ts";
import { CLUSTER_CA, KUBELET_KUBECONFIG, MANIFEST_DIR, UNIT_DIR } from "../../lib/paths.ts";
import { servingPlaceholder } from "../../resources/cluster/serving-placeholder.ts";
import { type FileResource, file, rootOnly } from "../../resources/file.ts";
import { healthy } from "../../resources/health.ts";
import { knownSettings } from "../../resources/node/known-settings.ts";
import { kubeletSelfSigned } from "../../resources/pki/kubelet-self-signed.ts";
import { KUBELET_SERVING } from "../../resources/pki/layout.ts";
import { type Placement, place, type Resource } from "../../resources/resource.ts";
import { unit } from "../../resources/unit.ts";
import { commandLine, environmentFile } from "../formats/systemd.ts";
import { NOTICE, toArguments, toYaml, UNKNOWN } from "../formats/text.ts";
import { searchPath, unitFile } from "../formats/units.ts";
import { program, tools } from "../programs/install.ts";
import { criSocket, runtimeUnit } from "../runtime/address.ts";
import type { NodeSpec } from "../spec.ts";
import { hasOwnServing } from "../spec.ts";
import { nodeLabels, nodeTaints } from "./labels-and-taints.ts";
import { reservation } from "./reservation.ts";

export interface Kubelet {
  resources: Resource[];
  service: Resource;
  ready: Resource;
}

/** The same resource as `Kubelet.ready`, for components that are rendered before the kubelet. */
export const KUBELET_READY = place("health", "kubelet answers");

export const KUBELET_CONFIG = "/var/lib/kubelet/config.yaml";

/** These differ by machine or by cluster. With them in a file of their own, the unit can be baked into an image. */
const IDENTITY_FLAG = /^--(hostname-override|node-ip|cloud-provider)=[\w.:,-]*$/;

export function kubelet(node: NodeSpec, { needs = [], restartOn = [], restartAfter }: Placement): Kubelet {
  const binary = program(node, "kubelet");
  const settings = kubeletSettings(node);
  const config = rootOnly(file(KUBELET_CONFIG, toYaml(settings), { provisional: !node.clusterKnown }));
  const providers = credentialProviders(node);
  const flags = kubeletArguments(node);
  const identity = flags.filter((flag) => IDENTITY_FLAG.test(flag));
  const identityFile = file(
    "/var/lib/kubelet/identity.env",
    NOTICE + environmentFile({ KUBELET_IDENTITY: identity.join(" ") }),
    { provisional: !node.clusterKnown },
  );
  const serviceFile = rootOnly(
    unitFile("kubelet.service", template, {
      PATH: searchPath(node),
      RUNTIME: runtimeUnit(node) ?? "",
      BEFORE_START: node.config.host.swap === "off" ? "ExecStartPre=-swapoff --all" : "",
      COMMAND: commandLine([binary.path, ...flags.filter((flag) => !identity.includes(flag))]),
    }),
  );
  // A file of the same name in /etc takes the place of the package's, also of one that is installed again later.
  const dropIns =
    node.installed.kubeadmDropIn || wasKubeadms(node.installed) ? [file(join(UNIT_DIR, KUBEADM_DROP_IN), NOTICE)] : [];
  const registrationFile = file("/var/lib/kubelet/registration.env", registrationFlags(node), {
    provisional: !node.clusterKnown,
  });

  const serving = node.servingFromCa && !node.issuesServing ? [servingPlaceholder()] : [];
  const signsItself = !node.servingFromCa && !hasOwnServing(node.config) && !("cert-dir" in node.config.kubelet.flags);
  const selfSigned = signsItself ? [kubeletSelfSigned(node.name, { provisional: !node.clusterKnown })] : [];

  const inputs = [...serving, ...binary.resources, config, identityFile, serviceFile, ...dropIns, ...providers];
  const service = unit("kubelet.service", {
    // The kubelet exits if a credential plugin is missing.
    needs: [
      ...needs,
      registrationFile,
      ...selfSigned,
      ...tools(node).filter(({ source }) => providers[0] && !knownProgram(source.name)),
    ],
    restartOn: [...inputs, ...restartOn],
    restartAfter,
    leaves: { paths: ["/var/lib/kubelet", "/var/log/pods", "/var/log/containers"], chainPrefixes: ["KUBE-"] },
  });
  const ready = healthy(service, { url: kubeletHealthUrl(node) }, node.config.node.wait_timeout);
  const keys = Object.keys(node.config.kubelet.config).sort();
  const checked =
    keys.length > 0 ? [knownSettings(keys, { needs: [ready], restartOn: [...binary.resources, config] })] : [];
  return { service, ready, resources: [...inputs, registrationFile, ...selfSigned, service, ready, ...checked] };
}

export function kubeletArguments(node: NodeSpec): string[] {
  const providers = credentialProviders(node);
  return toArguments({
    config: KUBELET_CONFIG,
    kubeconfig: KUBELET_KUBECONFIG,
    "hostname-override": node.name,
    "node-ip": node.address.ips.join(","),
    "cloud-provider": node.externalCloud ? "external" : undefined,
    ...(providers[0] && {
      "image-credential-provider-config": providers[0].path,
      "image-credential-provider-bin-dir": node.config.host.bin_dir,
    }),
    ...node.config.kubelet.flags,
  });
}

/** These count only when the Node is created, so they are kept apart from what restarts the kubelet. */
function registrationFlags(node: NodeSpec): string {
  const labels = Object.entries(nodeLabels(node)).map(([key, value]) => `${key}=${value}`);
  const flags = toArguments({
    "node-labels": labels.join(",") || undefined,
    "register-with-taints": nodeTaints(node).map(formatTaint).join(",") || undefined,
  });
  return NOTICE + environmentFile({ KUBELET_REGISTRATION: flags.join(" ") });
}

export function kubeletSettings(node: NodeSpec): Table {
  const { config, host } = node;
  const forThisHost = {
    containerRuntimeEndpoint: `unix://${criSocket(node)}`,
    resolvConf: host.resolvConf,
    featureGates: config.runtime.kind === "docker" && node.version ? minorOf(node.version).dockerGates : undefined,
    providerID: config.cloud.provider_id ? node.cloud?.providerId : undefined,
    kubeReserved:
      config.kubelet.reserve === "none"
        ? undefined
        : reservation(host.cpus, host.memoryBytes, config.kubelet.reserve, podLimit(node)),
    volumePluginDir:
      config.kubelet.volume_plugin_dir ?? (host.usrReadOnly ? "/var/lib/kubelet/volume-plugins" : undefined),
  };
  // Its names are the API's too, and the controller approves no request for those.
  const serving = node.issuesServing
    ? { serverTLSBootstrap: false, tlsCertFile: KUBELET_SERVING.certPath, tlsPrivateKeyFile: KUBELET_SERVING.keyPath }
    : {};
  return merge(commonSettings(node), forThisHost, config.kubelet.config, serving);
}

/** What `kubeadm join` gives a worker's kubelet, so nothing that is true of this host alone. */
export function sharedKubeletSettings(node: NodeSpec): Table {
  const { resolvConf: _resolver, providerID: _id, ...own } = node.withoutVariables("kubelet");
  return merge(commonSettings(node), own);
}

function commonSettings(node: NodeSpec): Table {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile: CLUSTER_CA } },
    authorization: { mode: "Webhook" },
    rotateCertificates: true,
    serverTLSBootstrap: node.servingFromCa || undefined,
    cgroupDriver: node.config.runtime.cgroup_driver,
    clusterDNS: node.dnsAddresses ?? (node.clusterKnown ? undefined : [UNKNOWN]),
    clusterDomain: node.dnsDomain,
    staticPodPath: MANIFEST_DIR,
    healthzBindAddress: "127.0.0.1",
    healthzPort: 10248,
    failSwapOn: node.config.host.swap === "off",
    // These are the kubelet's defaults. It zeroes every signal that a config leaves out once it names one.
    evictionHard: {
      "memory.available": "100Mi",
      "nodefs.available": "10%",
      "nodefs.inodesFree": "5%",
      "imagefs.available": "15%",
      "imagefs.inodesFree": "5%",
    },
  };
}

export function manifestDirectory({ config }: NodeSpec): string {
  return String(config.kubelet.config.staticPodPath || MANIFEST_DIR);
}

export function podLimit({ config: { kubelet }, host }: NodeSpec): number {
  const maxPods = Number(lastValue(kubelet.flags, "max-pods") ?? kubelet.config.maxPods) || 110;
  return Math.min(
    maxPods,
    Number(lastValue(kubelet.flags, "pods-per-core") ?? kubelet.config.podsPerCore) * host.cpus || maxPods,
  );
}

export function kubeletHealthUrl(node: NodeSpec): string {
  const { healthzBindAddress: address, healthzPort: port } = kubeletSettings(node);
  return `http://${hostPort(["0.0.0.0", "::"].includes(String(address)) ? "127.0.0.1" : String(address), Number(port))}/healthz`;
}

/** A plugin's environment may hold keys. */
function credentialProviders({ config }: NodeSpec): FileResource[] {
  const providers = Object.entries(config.kubelet.credential_providers).map(
    ([name, { match_images: matchImages, args, env, cache }]) => ({
      name,
      apiVersion: "credentialprovider.kubelet.k8s.io/v1",
      matchImages,
      defaultCacheDuration: `${cache / 1000}s`,
      args,
      env: Object.entries(env).map(([name, value]) => ({ name, value })),
    }),
  );
  const settings = { apiVersion: "kubelet.config.k8s.io/v1", kind: "CredentialProviderConfig", providers };
  return providers.length > 0
    ? [file("/etc/kubernetes/credential-providers.yaml", toYaml(settings), { secret: true })]
    : [];
}
