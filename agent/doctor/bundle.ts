import { dirname, join } from "node:path";
import { run } from "../clients/process.ts";
import { unique } from "../lib/data.ts";
import { errorMessage } from "../lib/errors.ts";
import { CNI_CONFIG_DIR, MANIFEST_DIR, RESULT_FILE } from "../lib/paths.ts";
import { secretsSeenIn } from "../lib/redact.ts";
import { hideSecrets } from "../lib/secrets.ts";
import type { Context } from "./context.ts";
import { maskEnvironmentFile, maskManifest } from "./environment.ts";
import { ownNode } from "./node/api.ts";
import { nodeCredentials } from "./node/credentials.ts";
import { hostFacts } from "./node/host.ts";
import { podContainers, podSandboxes, workingCri } from "./node/runtime.ts";
import { containerLog, nodeServices } from "./node/services.ts";

const COMMANDS: Record<string, string[]> = {
  "host/uname.txt": ["uname", "-a"],
  "host/disks.txt": ["df", "-hl"],
  "host/inodes.txt": ["df", "-il"],
  "host/processes.txt": ["ps", "-eo", "pid,ppid,stat,pcpu,rss,etime,comm"],
  "network/addresses.txt": ["ip", "-details", "address"],
  "network/routes.txt": ["ip", "route", "show", "table", "all"],
  "network/routes6.txt": ["ip", "-6", "route"],
  "network/policy.txt": ["ip", "rule"],
  "network/sockets.txt": ["ss", "-lntup"],
  "network/iptables.txt": ["iptables-save"],
  "network/ip6tables.txt": ["ip6tables-save"],
  "network/nftables.txt": ["nft", "list", "ruleset"],
  "units/all.txt": ["systemctl", "list-units", "--all", "--no-pager"],
  "units/jobs.txt": ["systemctl", "list-jobs", "--no-pager"],
  "logs/kernel.log": ["journalctl", "--dmesg", "--lines=1000", "--no-pager"],
};

const FILES = [
  ...[
    "/etc/os-release",
    "/etc/fstab",
    "/etc/hosts",
    "/etc/resolv.conf",
    "/etc/environment",
    "/etc/containerd/config.toml",
  ],
  ...["/proc/cmdline", "/proc/meminfo", "/proc/swaps", "/proc/modules", "/proc/self/mountinfo", RESULT_FILE],
];
const DIRECTORIES = [CNI_CONFIG_DIR, MANIFEST_DIR, "/etc/sysctl.d"];
const COMMAND_MS = 5000;

/** What a support ticket needs, by its path in the archive. No key file or kubeconfig is read. Only environments are masked so far. */
export async function gather(context: Context): Promise<Map<string, string>> {
  const { probe } = context;
  const services = await nodeServices(context).catch(() => []);
  const ownServices = context.agent.units
    .filter((name) => /^node-agent-(controller|backup)\./.test(name))
    .map((name) => name.replace(".timer", ".service"));
  const units = unique(["node-agent.service", ...ownServices, ...services.flatMap(({ unit }) => unit?.name ?? [])]);
  const listed = await Promise.all(
    DIRECTORIES.map(async (directory) =>
      (await probe.list(directory).catch(() => [])).map((name) => join(directory, name)),
    ),
  );
  const files = unique([
    ...FILES,
    ...listed.flat(),
    ...services.flatMap(({ files, flags }) => [...files, ...(flags.config ? [flags.config] : [])]),
  ]);

  const environmentFiles = services.flatMap(({ unit }) => unit?.properties.EnvironmentFiles?.match(/^\S+/gm) ?? []);
  const manifests = services.flatMap(({ unit, files }) => (unit ? [] : files));

  async function read(path: string): Promise<string | undefined> {
    const text = await probe.read(path);
    if (text === undefined) return undefined;
    // What a file gives away as a secret is masked in the logs too.
    hideSecrets(secretsSeenIn(text));
    if (path === "/etc/environment" || environmentFiles.includes(path)) return maskEnvironmentFile(text);
    return dirname(path) === MANIFEST_DIR || manifests.includes(path) ? maskManifest(text) : text;
  }

  const output = async ([program = "", ...args]: string[]): Promise<string> => {
    const { stdout, stderr } = await run(program, args, { signal: context.signal, timeoutMs: COMMAND_MS });
    return stdout || stderr;
  };
  const json = async (value: Promise<unknown>): Promise<string> => JSON.stringify((await value) ?? null, null, 2);
  const certificates = async (): Promise<unknown> =>
    (await nodeCredentials(context)).map(({ title, path, fault, certificate: found }) => ({
      title,
      path,
      fault,
      subject: found?.subject,
      issuer: found?.issuer,
      names: found?.subjectAltName,
      validTo: found?.validTo,
    }));
  const parts: [string, Promise<string | undefined>][] = [
    ...Object.entries(COMMANDS).map(([name, argv]): [string, Promise<string>] => [name, output(argv)]),
    ...units.flatMap((unit): [string, Promise<string>][] => [
      [`units/${unit}.txt`, output(["systemctl", "status", "--lines=0", "--full", "--no-pager", unit])],
      [
        `logs/${unit}.log`,
        output(["journalctl", `--unit=${unit}`, "--lines=2000", "--output=short-iso", "--no-pager"]),
      ],
    ]),
    ...services
      .filter(({ unit }) => !unit)
      .map(({ name }): [string, Promise<string>] => [`logs/${name}.log`, podLog(context, name)]),
    ...files.map((path): [string, Promise<string | undefined>] => [`files${path}`, read(path)]),
    ["facts/host.json", json(hostFacts(context))],
    ["facts/memory.json", json(import("systeminformation/mem").then(({ mem }) => mem()))],
    ["facts/certificates.json", json(certificates())],
    ["facts/node.json", json(ownNode(context).then((node) => node && { spec: node.spec, status: node.status }))],
    [
      "facts/sandboxes.json",
      json(podSandboxes(context).then((all) => all.map(({ annotations: _, ...sandbox }) => sandbox))),
    ],
    ["facts/containers.json", json(podContainers(context))],
  ];
  const texts = await Promise.all(
    parts.map(([, text]) => text.catch((error) => `not collected: ${errorMessage(error)}`)),
  );
  return new Map(parts.flatMap(([name], index) => (texts[index] === undefined ? [] : [[name, texts[index]]])));
}

async function podLog(context: Context, name: string): Promise<string> {
  const tries = (await podContainers(context))
    .filter((container) => container.name === name)
    .sort((a, b) => a.attempt - b.attempt);
  const cri = await workingCri(context);
  const logs = await Promise.all(
    tries.slice(-2).map(async ({ id }) => containerLog((await cri.containerStatus(id)).logPath)),
  );
  return logs.flat().join("\n");
}
