import { basename } from "node:path";
import TOML from "@iarna/toml";
import type { Cri } from "../../clients/cri.ts";
import { connectCri } from "../../clients/cri.ts";
import { describeNetworkError } from "../../clients/http.ts";
import { CRI_IMAGES_PLUGIN, CRI_PLUGIN, CRI_RUNTIME_PLUGIN, hasSplitLayout } from "../../config/containerd-layout.ts";
import type { Table } from "../../data.ts";
import { valueAt } from "../../data.ts";
import { CNI_BIN_DIR, CNI_CONFIG_DIR } from "../../paths.ts";
import type { Exam } from "../exam.ts";
import { answerSignal, asRoot, fact } from "../exam.ts";
import { configuredKubelet, theKubelet } from "./kubelet.ts";
import { programFault } from "./programs.ts";
import type { SystemdUnit } from "./units.ts";
import { parseFlags, systemdUnits } from "./units.ts";

const UNITS_BY_SOCKET: [RegExp, string[]][] = [
  [/cri-docker/, ["docker.service", "cri-docker.service"]],
  [/crio/, ["crio.service"]],
  [/containerd/, ["containerd.service"]],
];

export const runtimeUnits = fact(async (exam): Promise<SystemdUnit[]> => {
  const kubelet = await theKubelet(exam);
  const units = await systemdUnits(exam);
  if (!kubelet) return [];
  const implied = UNITS_BY_SOCKET.find(([pattern]) => pattern.test(kubelet.criSocket))?.[1] ?? [];
  const installed = (names: string[]): SystemdUnit[] =>
    units.filter(
      ({ name, properties }) =>
        names.includes(name) && (properties.LoadState !== "not-found" || exam.agent.units.includes(name)),
    );
  // Without its config, the kubelet's socket is only a guess.
  return kubelet.configFault ? installed(implied).filter(({ running }) => running) : installed(implied);
});

export interface CriState {
  socket: string;
  /** Why it gave no answer. */
  fault?: string;
  conditions: Awaited<ReturnType<Cri["conditions"]>>;
}

export const criState = fact(async (exam): Promise<CriState | undefined> => {
  const socket = (await configuredKubelet(exam))?.criSocket;
  if (!socket) return undefined;
  asRoot(exam);
  try {
    return { socket, conditions: await connectCri(socket, answerSignal(exam)).conditions() };
  } catch (error) {
    return {
      socket,
      conditions: [],
      fault: (await exam.probe.stat(socket)) ? describeNetworkError(error).text : "it does not exist",
    };
  }
});

export async function workingCri(exam: Exam): Promise<Cri> {
  const state = await criState(exam);
  if (!state || state.fault) throw new Error("the runtime does not answer");
  return connectCri(state.socket, exam.signal);
}

export const podSandboxes = fact(async (exam) => (await workingCri(exam)).sandboxes());
export const podContainers = fact(async (exam) => (await workingCri(exam)).containers());
export const runtimeImages = fact(async (exam) => (await workingCri(exam)).images());

export interface ContainerdConfig {
  unit: SystemdUnit;
  path: string;
  /** Why containerd would not load it. */
  fault?: string;
  /** With its imports and defaults, as containerd itself reads it. */
  effective: Table;
}

export const containerdConfig = fact(async (exam): Promise<ContainerdConfig | undefined> => {
  const unit = (await runtimeUnits(exam)).find(({ name }) => name === "containerd.service");
  const program = unit?.argv[0];
  if (!unit || !program || basename(program) !== "containerd" || (await programFault(exam, program))) return undefined;
  const { config, c } = parseFlags(unit.argv);
  const path = config ?? c ?? "/etc/containerd/config.toml";
  await exam.probe.read(path);
  const { ok, stdout, stderr } = await exam.probe.run(
    program,
    [...(config || c ? ["--config", path] : []), "config", "dump"],
    exam.signal,
  );
  return ok
    ? { unit, path, effective: TOML.parse(stdout) }
    : { unit, path, effective: {}, fault: stderr.trim().split("\n").at(-1) };
});

export interface RuntimeSettings {
  /** Where they are set, for messages. */
  source: string;
  cniConfigDirectory: string;
  cniBinDirectories: string[];
  rootDirectory?: string;
  sandboxImage?: string;
  cgroupDriver?: string;
  /** What it runs to start a container. */
  helpers: string[];
}

interface CriTable {
  sandbox_image?: string;
  cni?: { conf_dir?: string; bin_dir?: string; bin_dirs?: string[] };
  containerd?: {
    default_runtime_name?: string;
    runtimes?: Record<
      string,
      { runtime_type?: string; runtime_path?: string; options?: { SystemdCgroup?: boolean; BinaryName?: string } }
    >;
  };
}

/** Nothing where they cannot be known, as for a runtime whose config does not load. */
export const runtimeSettings = fact(async (exam): Promise<RuntimeSettings | undefined> => {
  const shim = (await runtimeUnits(exam)).find(({ name }) => name === "cri-docker.service");
  if (shim && shim.argv.length > 0) {
    const flags = parseFlags(shim.argv);
    return {
      source: shim.name,
      cniConfigDirectory: flags["cni-conf-dir"] ?? CNI_CONFIG_DIR,
      cniBinDirectories: (flags["cni-bin-dir"] ?? CNI_BIN_DIR).split(","),
      sandboxImage: flags["pod-infra-container-image"],
      helpers: [],
    };
  }
  const config = await containerdConfig(exam);
  const plugins = (config?.effective.plugins ?? {}) as Record<string, CriTable | undefined>;
  const table =
    plugins[CRI_RUNTIME_PLUGIN]?.cni && hasSplitLayout(config?.effective ?? {})
      ? plugins[CRI_RUNTIME_PLUGIN]
      : plugins[CRI_PLUGIN];
  if (!config || !table?.cni) return undefined;
  const { cni, containerd } = table;
  const runtime = containerd?.runtimes?.[containerd.default_runtime_name ?? "runc"];
  const isRunc = runtime?.runtime_type === "io.containerd.runc.v2";
  return {
    source: config.path,
    cniConfigDirectory: cni.conf_dir || CNI_CONFIG_DIR,
    cniBinDirectories: cni.bin_dir ? [cni.bin_dir] : (cni.bin_dirs ?? [CNI_BIN_DIR]),
    rootDirectory: config.effective.root as string | undefined,
    sandboxImage:
      table.sandbox_image ?? (valueAt(plugins, [CRI_IMAGES_PLUGIN, "pinned_images", "sandbox"]) as string | undefined),
    cgroupDriver: isRunc ? (runtime.options?.SystemdCgroup ? "systemd" : "cgroupfs") : undefined,
    helpers: isRunc ? [runtime.runtime_path || "containerd-shim-runc-v2", runtime.options?.BinaryName || "runc"] : [],
  };
});
