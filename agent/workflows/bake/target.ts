import { existsSync } from "node:fs";
import { chmod, copyFile, readdir, realpath } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import unitText from "../../../units/node-agent.service" with { type: "text" };
import {
  ifPresent,
  linkAtomically,
  readText,
  replaceAtomically,
  statLink,
  syncPath,
  writeAtomically,
} from "../../clients/files.ts";
import { run } from "../../clients/process.ts";
import type { Arch } from "../../config/catalog.ts";
import { openLedger } from "../../engine/ledger.ts";
import { archOf } from "../../facts/elf.ts";
import { badUsage, Exit, Failure } from "../../lib/errors.ts";
import { KUBELET_KUBECONFIG, STATE_DIR, UNIT_DIR } from "../../lib/paths.ts";
import { PKI_DIR } from "../../resources/pki/layout.ts";
import { machineEntries } from "../reset/policy.ts";

const UNIT = "node-agent.service";
const PRESET_DIR = "/etc/systemd/system-preset";
const USUAL_PATH = "/usr/local/bin/agent";

/** Where `path` of the image is. A link in the image that leads out of it would have the bake change this machine. */
export async function within(root: string, path: string): Promise<string> {
  const link = await linkLeaving(root, path);
  if (!link) return join(root, path);
  throw new Failure(Exit.host, {
    id: "link-leaves-image",
    summary: `${link} is a link that leads out of ${root}`,
    remedy: "Make the link relative, or run `agent bake` in a chroot of the image.",
  });
}

export async function linkLeaving(root: string, path: string): Promise<string | undefined> {
  let existing = join(root, path);
  while (!(await statLink(existing))) existing = dirname(existing);
  const real = await ifPresent(realpath(existing));
  return real && !relative(root, real).startsWith("..") ? undefined : existing;
}

export async function imageArch(root: string): Promise<Arch | undefined> {
  return (await archOf(join(root, "usr/lib/systemd/systemd"))) ?? archOf(join(root, "lib/systemd/systemd"));
}

/** A node's identity in an image would be every clone's. */
export async function refuseUsedMachine(root: string): Promise<void> {
  // A reset leaves a ledger of the users and disks that it keeps.
  const ledger = await openLedger(join(root, STATE_DIR));
  const staying = machineEntries(ledger);
  const ownsNode = [...ledger.entries].some(([id, { baked }]) => !baked && !staying.has(id));
  const signs = [
    ...(ownsNode ? [`${STATE_DIR}/ledger.json`] : []),
    KUBELET_KUBECONFIG,
    "/var/lib/kubelet/pki",
    PKI_DIR,
  ];
  const found = signs.filter((path) => existsSync(join(root, path)));
  if (found.length === 0) return;
  throw new Failure(Exit.host, {
    id: "already-a-node",
    summary: "this has been a node, and an image of it would carry its identity",
    evidence: found.map((path) => `${join(root, path)} exists`),
    remedy:
      "Nothing was changed. Bake a machine that has never been a node, or mount a fresh image and give it as --root.",
  });
}

/** Installs and enables the agent, unless its package already has. Starts nothing. */
export async function installAgent(root: string, binary: string, binDirectory: string): Promise<void> {
  const packaged = join("/usr/lib/systemd/system", UNIT);
  const unit = existsSync(join(root, packaged)) ? packaged : join(UNIT_DIR, UNIT);
  if (unit !== packaged) {
    const path = join(binDirectory, "agent");
    const target = join(await within(root, binDirectory), "agent");
    if ((await ifPresent(realpath(target))) !== (await realpath(binary))) {
      await replaceAtomically(target, async (staged) => {
        await copyFile(binary, staged);
        await chmod(staged, 0o755);
        await syncPath(staged);
      });
    }
    await writeAtomically(join(await within(root, UNIT_DIR), UNIT), unitText.replaceAll(USUAL_PATH, path));
  }
  await linkAtomically(join(await within(root, join(UNIT_DIR, "multi-user.target.wants")), UNIT), unit);
}

export function agentPath(root: string, binDirectory: string): string {
  return existsSync(join(root, "/usr/lib/systemd/system", UNIT)) ? "/usr/bin/agent" : join(binDirectory, "agent");
}

/**
 * A first boot applies the presets. Those of RPM distributions disable every unit that they do not name, and Debian
 * enables every one, though only the agent knows when a node's units may start.
 */
export async function writePreset(root: string, nodeUnits: string[]): Promise<void> {
  const lines = [`enable ${UNIT}`, ...nodeUnits.map((name) => `disable ${name}`)];
  await writeAtomically(join(await within(root, PRESET_DIR), "10-node-agent.preset"), `${lines.join("\n")}\n`);
}

/** It comes before a package's kubeadm on the PATH, and leaves that one alone. */
export async function installAsKubeadm(root: string, binDirectory: string): Promise<void> {
  const agent = agentPath(root, binDirectory);
  const head = "#!/bin/sh\n# Node Agent stands in for kubeadm on this machine.\n";
  const path = join(await within(root, binDirectory), "kubeadm");
  const found = await statLink(path);
  if (found && !(found.isFile() && (await readText(path))?.startsWith(head)))
    throw badUsage(`the image has a kubeadm of its own in ${binDirectory}`, "Remove it, or leave out --as-kubeadm.");
  await writeAtomically(path, `${head}exec ${agent} kubeadm "$@"\n`, 0o755);
}

/** Gives what was written the labels of the image's SELinux policy, if it has one. Gives a warning if it could not. */
export async function labelImage(root: string, paths: string[], signal: AbortSignal): Promise<string | undefined> {
  const settings = (await readText(join(root, "etc/selinux/config"))) ?? "";
  const policy = /^SELINUXTYPE=(\w+)/m.exec(settings)?.[1];
  if (!policy || !/^SELINUX=(enforcing|permissive)/m.test(settings)) return undefined;
  const base = join(root, "etc/selinux", policy);
  // Else the types are checked against this machine's policy, which may lack them.
  const [compiled] = ((await ifPresent(readdir(join(base, "policy")))) ?? []).sort().reverse();
  const args = [
    ...(root === "/" ? [] : ["-r", root]),
    ...(compiled ? ["-c", join(base, "policy", compiled)] : []),
    join(base, "contexts/files/file_contexts"),
    ...[...paths, "/etc/systemd"].map((path) => join(root, path)).filter((path) => existsSync(path)),
  ];
  const { ok, stderr } = await run("setfiles", args, { signal, timeoutMs: 0 });
  if (ok) return undefined;
  await writeAtomically(join(root, ".autorelabel"), "");
  return `the image uses SELinux, and setfiles could not label it (${stderr.split("\n")[0]}), so its first boot relabels it and restarts`;
}
