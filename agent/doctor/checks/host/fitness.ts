import { targetOf } from "../../../clients/dial.ts";
import { unique } from "../../../data.ts";
import type { Expectations } from "../../../facts/expectations.ts";
import type { NodeCheck, Problem } from "../../declare.ts";
import type { Exam } from "../../exam.ts";
import { cniConfig } from "../../node/cni.ts";
import { dataDirectories } from "../../node/data-directories.ts";
import { hostFacts } from "../../node/host.ts";
import { theKubeProxy } from "../../node/kube-proxy.ts";
import { configuredKubelet, theKubelet } from "../../node/kubelet.ts";
import type { Service } from "../../node/services.ts";
import { dyingWords, eachService, serviceNamed } from "../../node/services.ts";
import { tools } from "./basics.ts";
import { cgroupControllers, cgroupVersion } from "./cgroups.ts";
import type { HostCheck } from "./context.ts";
import { directories } from "./disks.ts";
import { kernelModule } from "./modules.ts";
import { ports } from "./ports.ts";

/** Preflight's checks, asked of a node that is meant to be running. */

const PORTS: Record<string, (flags: Service["flags"]) => number[]> = {
  etcd: (flags) =>
    `${flags["listen-client-urls"]},${flags["listen-peer-urls"]}`
      .split(",")
      .filter((url) => URL.canParse(url))
      .map((url) => targetOf(url).port),
  "kube-apiserver": (flags) => [Number(flags["secure-port"] ?? 6443)],
  "kube-controller-manager": (flags) => [Number(flags["secure-port"] ?? 10257)],
  "kube-scheduler": (flags) => [Number(flags["secure-port"] ?? 10259)],
};

export async function portsOf(exam: Exam, { name, flags }: Service): Promise<number[]> {
  const settings = name === "kubelet" ? (await configuredKubelet(exam))?.settings : undefined;
  return unique(settings ? [settings.port, settings.healthzPort] : (PORTS[name]?.(flags) ?? [])).filter(Boolean);
}

async function asPreflight(exam: Exam, check: HostCheck, needs: Partial<Expectations> = {}): Promise<Problem[]> {
  const expect: Expectations = {
    ...{
      tools: [],
      ports: [],
      units: [],
      executableDirectories: [],
      writableDirectories: [],
      freeBytes: [],
      modules: [],
    },
    ...{ cgroupV1Allowed: true, cgroupDriver: "systemd", ...needs },
  };
  const findings = await check.run({ expect, host: await hostFacts(exam), probe: exam.probe }, exam.signal);
  return findings.map(({ summary, evidence, remedy }) => ({ summary, evidence, remedy }));
}

export const FITNESS_CHECKS: NodeCheck[] = [
  {
    id: "cgroup-controller-missing",
    verifies: cgroupControllers.verifies,
    breaks: ["kubelet"],
    hopeless: true,
    run: async (exam) => ((await theKubelet(exam)) ? asPreflight(exam, cgroupControllers) : undefined),
  },
  {
    id: "cgroup-v1",
    verifies: cgroupVersion.verifies,
    breaks: ["kubelet"],
    hopeless: true,
    async run(exam) {
      const refusal = await dyingWords(exam, await serviceNamed(exam, "kubelet"), /not run on a host using cgroup v1/);
      return asPreflight(exam, cgroupVersion, { cgroupV1Allowed: !refusal });
    },
  },
  {
    id: "module-unavailable",
    verifies: "the kernel can give containers an overlay filesystem",
    breaks: ["runtime"],
    run: async (exam) => ((await theKubelet(exam)) ? asPreflight(exam, kernelModule("overlay")) : undefined),
  },
  {
    id: "tools-missing",
    verifies: tools.verifies,
    breaks: ["pods", "kube-proxy"],
    async run(exam) {
      if (!(await theKubelet(exam))) return undefined;
      const config = await cniConfig(exam).catch(() => undefined);
      const needed = [{ program: "mount", why: "the kubelet mounts volumes with it" }];
      const filters = config?.plugins.some(({ type }) => type === "portmap") && !exam.probe.findProgram("nft");
      if (filters || (await theKubeProxy(exam))?.mode === "iptables")
        needed.push({ program: "iptables", why: "the pod network and Services need it" });
      return asPreflight(exam, tools, { tools: needed });
    },
  },
  {
    id: "directory-unwritable",
    verifies: "the directories that services write to are writable",
    hopeless: true,
    async run(exam) {
      const places = await dataDirectories(exam);
      const problems = await asPreflight(exam, directories, { writableDirectories: places.map(({ path }) => path) });
      return problems.map((problem) => ({
        ...problem,
        breaks: places.filter(({ path }) => problem.summary.includes(path)).map(({ link }) => link),
      }));
    },
  },
  {
    id: "port-taken",
    verifies: "no other program holds a service's port",
    hopeless: true,
    run: (exam) =>
      eachService(exam, async (service) => {
        if ((await service.state(exam)).running) return undefined;
        const wanted = (await portsOf(exam, service)).map((port) => ({
          port,
          unit: `${service.name}.service`,
          process: service.name,
        }));
        return (await asPreflight(exam, ports, { ports: wanted })).map((problem) => ({
          ...problem,
          breaks: [service.link],
        }));
      }),
  },
];
