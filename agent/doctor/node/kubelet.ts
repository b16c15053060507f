import { join } from "node:path";
import { type BadYaml, loadYaml } from "../../config/yaml.ts";
import { dropInFiles } from "../../facts/probe.ts";
import type { Table } from "../../lib/data.ts";
import { isTable, merge } from "../../lib/data.ts";
import { errorCode, errorMessage } from "../../lib/errors.ts";
import { CONTAINERD_SOCKET, KUBELET_KUBECONFIG, MANIFEST_DIR } from "../../lib/paths.ts";
import type { Context } from "../context.ts";
import { fact } from "../context.ts";
import type { SystemdUnit } from "./units.ts";
import { parseFlags, unitNamed } from "./units.ts";

const DEFAULTS = {
  containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
  cgroupDriver: "cgroupfs",
  resolvConf: "/etc/resolv.conf",
  staticPodPath: "",
  clusterDomain: "",
  clusterDNS: [] as string[],
  address: "0.0.0.0",
  port: 10250,
  healthzBindAddress: "127.0.0.1",
  healthzPort: 10248,
  maxPods: 110,
  failSwapOn: true,
  serverTLSBootstrap: false,
  evictionHard: { "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%" } as Record<
    string,
    string
  >,
};

const FLAGS: Record<string, keyof typeof DEFAULTS> = {
  "container-runtime-endpoint": "containerRuntimeEndpoint",
  "cgroup-driver": "cgroupDriver",
  "resolv-conf": "resolvConf",
  "pod-manifest-path": "staticPodPath",
  "cluster-domain": "clusterDomain",
  "cluster-dns": "clusterDNS",
  address: "address",
  port: "port",
  "healthz-port": "healthzPort",
  "max-pods": "maxPods",
  "fail-swap-on": "failSwapOn",
  "rotate-server-certificates": "serverTLSBootstrap",
};

export interface Kubelet {
  unit: SystemdUnit;
  flags: Record<string, string | undefined>;
  /** Its config file, under its drop-ins, under its flags. */
  settings: typeof DEFAULTS & Table;
  source: string;
  /** Why its config does not load. The settings are then only defaults. */
  configFault?: string;
  configMissing?: boolean;
  nodeName: string;
  rootDirectory: string;
  criSocket: string;
}

/** Nothing on a machine that is not meant to run one. */
export const theKubelet = fact(async (context): Promise<Kubelet | undefined> => {
  const { probe, agent } = context;
  const unit = await unitNamed(context, "kubelet.service");
  if (!unit) return undefined;
  const isOnlyBaked = !agent.hasBegun && agent.files.includes(unit.properties.FragmentPath ?? "");
  const expected =
    agent.units.length > 0
      ? agent.units.includes(unit.name)
      : (unit.properties.LoadState !== "not-found" && !isOnlyBaked) || (await probe.stat(KUBELET_KUBECONFIG));
  if (!expected) return undefined;

  // A masked or missing unit has no command to read.
  const flags =
    unit.argv.length > 0
      ? parseFlags(unit.argv)
      : { config: "/var/lib/kubelet/config.yaml", kubeconfig: KUBELET_KUBECONFIG };
  const dropIns = flags["config-dir"] ? await dropInFiles(probe, [flags["config-dir"]]) : [];
  const layers = await Promise.all(
    [...(flags.config ? [flags.config] : []), ...dropIns].map((path) => readLayer(context, path)),
  );
  const settings = overDefaults(merge({}, ...layers.filter(isTable)), flags);
  const hostname = (await probe.read("/proc/sys/kernel/hostname")) ?? "";
  return {
    unit,
    flags,
    settings,
    source: flags.config ?? unit.name,
    configFault: layers.find((layer) => typeof layer === "string"),
    configMissing: flags.config !== undefined && !(await probe.stat(flags.config)),
    nodeName: (flags["hostname-override"] || hostname).trim().toLowerCase(),
    rootDirectory: flags["root-dir"] ?? "/var/lib/kubelet",
    criSocket: settings.containerRuntimeEndpoint.replace(/^unix:\/\//, ""),
  };
});

/** For a check that is about the kubelet's settings, and has nothing to say where there are none. */
export async function configuredKubelet(context: Context): Promise<Kubelet | undefined> {
  const kubelet = await theKubelet(context);
  return kubelet?.configFault ? undefined : kubelet;
}

async function readLayer({ probe }: Context, path: string): Promise<Table | string> {
  const text = await probe.read(path);
  if (text === undefined) return `${path} does not exist`;
  try {
    const layer = loadYaml(text, { uniqueKeys: false });
    return isTable(layer) && layer.kind === "KubeletConfiguration" ? layer : `${path} is not a KubeletConfiguration`;
  } catch (error) {
    return `${path} ${(error as BadYaml).withLine}`;
  }
}

/** A value of the wrong type stops the kubelet, which says so itself; here it must only not break other checks. */
function overDefaults(config: Table, flags: Kubelet["flags"]): Kubelet["settings"] {
  const settings: Table = { ...config };
  for (const [key, fallback] of Object.entries(DEFAULTS)) {
    const fits = typeof config[key] === typeof fallback && Array.isArray(config[key]) === Array.isArray(fallback);
    if (!fits || config[key] === null) settings[key] = fallback;
  }
  for (const [flag, key] of Object.entries(FLAGS)) {
    const [text, fallback] = [flags[flag], DEFAULTS[key]];
    if (text === undefined) continue;
    if (Array.isArray(fallback)) settings[key] = text.split(",");
    else if (typeof fallback === "boolean") settings[key] = text === "true";
    else settings[key] = typeof fallback === "number" ? Number(text) : text;
  }
  return settings as Kubelet["settings"];
}

export interface Manifest {
  path: string;
  fault?: string;
  pod?: {
    metadata: { name: string; namespace?: string };
    spec: {
      containers: {
        image?: string;
        command?: string[];
        args?: string[];
        volumeMounts?: { name: string; mountPath: string }[];
      }[];
      volumes?: { name: string; hostPath?: { path: string } }[];
    };
  };
}

/** The kubelet reads every file that is not hidden, whatever its extension. */
export const staticManifests = fact(async (context): Promise<Manifest[]> => {
  const kubelet = await theKubelet(context);
  const directory = kubelet?.configFault ? MANIFEST_DIR : kubelet?.settings.staticPodPath;
  if (!directory) return [];
  const paths = (await context.probe.list(directory))
    .filter((name) => !name.startsWith("."))
    .map((name) => join(directory, name));
  const manifests = paths.map(async (path): Promise<Manifest[]> => {
    if (!(await context.probe.stat(path))?.isFile()) return [];
    try {
      const text = await context.probe.read(path);
      if (text === undefined) return [];
      const pod = loadYaml(text, { uniqueKeys: false }) as (Manifest["pod"] & { kind?: string }) | undefined;
      return [
        pod?.kind === "Pod" && pod.metadata?.name && pod.spec?.containers?.[0]
          ? { path, pod }
          : { path, fault: "it is not a Pod with a name and a container" },
      ];
    } catch (error) {
      return errorCode(error) === "EACCES"
        ? []
        : [{ path, fault: errorMessage(error).split("\n")[0]?.replace(/:$/, "") }];
    }
  });
  return (await Promise.all(manifests)).flat();
});
