import { existsSync } from "node:fs";
import { join } from "node:path";
import { type CommandOptions, must as onHost, type Result, run, stdoutOf } from "../command.ts";
import { ipv6, PROJECT } from "../layout.ts";
import { addressOf, forgetPodRoutes, routePods } from "../network.ts";
import { destroyNode, discardWritesArgv, killContainerArgv, powerOff } from "../teardown.ts";
import { type Background, startInBackground } from "./background.ts";
import { onNode, powerOn, writeSpec } from "./container.ts";
import { createDisk, type NodeParts, rootOf } from "./disk.ts";
import { claimNode, hostnameOf, type NodeOptions, type NodeRecord, nodeRecords } from "./record.ts";

export interface LabNode extends AsyncDisposable {
  /** Its hostname. */
  name: string;
  /** Its name in the lab, and in the lab's errors. */
  id: string;
  /** Its address on the lab's network. */
  ip: string;
  ipv6: string | undefined;
  /** Its root filesystem, seen from the host. An absolute link in it leads to the host's files. */
  root: string;
  run(argv: string[], options?: CommandOptions): Promise<Result>;
  /** Runs a script with `bash -e -o pipefail`. Gives its stdout, or throws. */
  sh(script: string, options?: CommandOptions): Promise<string>;
  start(argv: string[], options?: Omit<CommandOptions, "timeoutMs">): Background;
  /** Creates missing directories. */
  write(path: string, text: string, mode?: number): Promise<void>;
  /** Copies a file of the host onto the node. */
  upload(hostPath: string, path: string, mode?: number): Promise<void>;
  read(path: string): Promise<string>;
  exists(path: string): Promise<boolean>;
  /** Changes whenever the unit starts anew; empty if it never ran. */
  invocation(unit: string): Promise<string>;
  journal(unit: string): Promise<string>;
  /** Installs dist/agent of a checkout, by default this one, and its unit, which it neither enables nor starts. */
  installAgent(checkout?: string): Promise<void>;
  routePods(podCidr: string): Promise<void>;
  /** Kills every process at once, then boots the same disk with a new /run, network namespace and boot id. */
  reboot(): Promise<void>;
  remove(): Promise<void>;
}

const SAVE_INPUT = 'mkdir -p "$(dirname "$1")" && cat >"$1.lab" && chmod "$2" "$1.lab" && mv -T "$1.lab" "$1"';

export async function createNode(name: string, options: NodeOptions, parts: NodeParts): Promise<LabNode> {
  const record = claimNode(name, options);
  try {
    await createDisk(record, parts);
    await writeSpec(record, parts);
    await powerOn(record);
  } catch (error) {
    destroyNode(name);
    throw error;
  }
  return nodeHandle(record);
}

export function nodeHandle(record: NodeRecord): LabNode {
  const { name } = record;
  const must = async (argv: string[], options?: CommandOptions): Promise<string> =>
    stdoutOf(await node.run(argv, options), `On ${name}, ${argv.join(" ")}`);
  const save = (path: string, mode: number): string[] => ["sh", "-c", SAVE_INPUT, "sh", path, mode.toString(8)];

  const node: LabNode = {
    name: hostnameOf(record),
    id: name,
    ip: addressOf(record),
    ipv6: record.options.ipv6 ? ipv6(record.host) : undefined,
    root: rootOf(name),
    run: async (argv, { env, ...options } = {}) => run(onNode(name, argv, env), options),
    sh: (script, options) => must(["bash", "-e", "-o", "pipefail", "-c", script], options),
    start: (argv, { env, input } = {}) => startInBackground(onNode(name, argv, env), input),
    async write(path: string, text: string, mode = 0o644): Promise<void> {
      await must(save(path, mode), { input: text });
    },
    async upload(hostPath: string, path: string, mode = 0o644): Promise<void> {
      const copied = await run(["sh", "-c", 'exec "$@" <"$0"', hostPath, ...onNode(name, save(path, mode))]);
      stdoutOf(copied, `Copying ${hostPath} to ${name}`);
    },
    // The dot keeps the final newline of the file from being stripped with that of the output.
    read: (path) => must(["sh", "-c", 'cat -- "$1" && printf ".\\n"', "sh", path]).then((text) => text.slice(0, -1)),
    exists: async (path) => (await must(["sh", "-c", '[ ! -e "$1" ] && [ ! -L "$1" ] || echo yes', "sh", path])) !== "",
    invocation: (unit) => must(["systemctl", "show", "--property=InvocationID", "--value", unit]),
    async journal(unit: string): Promise<string> {
      await must(["journalctl", "--sync"]);
      return must(["journalctl", "--quiet", "--output=cat", "--unit", unit]);
    },
    async installAgent(checkout = PROJECT): Promise<void> {
      const binary = join(checkout, "dist/agent");
      if (!existsSync(binary)) throw new Error("There is no dist/agent. Run `make build` first.");
      await node.upload(binary, "/usr/local/bin/agent", 0o755);
      await node.upload(join(checkout, "units/node-agent.service"), "/etc/systemd/system/node-agent.service");
    },
    routePods: (podCidr) => routePods(record, podCidr),
    async reboot(): Promise<void> {
      await onHost(killContainerArgv(name));
      powerOff(name);
      await powerOn(record);
    },
    async remove(): Promise<void> {
      if (!nodeRecords().some((other) => other.name === name)) return;
      await forgetPodRoutes(record);
      // The slow parts come first: teardown is synchronous, and would hold up the tests on other nodes.
      await onHost(killContainerArgv(name));
      await onHost(discardWritesArgv(name));
      destroyNode(name);
    },
    [Symbol.asyncDispose]: () => node.remove(),
  };
  return node;
}
