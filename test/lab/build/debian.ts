import { mkdir, readFile, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { must } from "../command.ts";
import { cached } from "./cache.ts";
import { debianArchive } from "./host.ts";

const NODE_PACKAGES = [
  ...["systemd", "systemd-sysv", "dbus", "kmod", "procps", "e2fsprogs", "ca-certificates", "curl"],
  ...["iproute2", "iptables", "nftables", "conntrack", "libseccomp2"],
];

/** Units that would reach for the shared kernel or disks, or wake up in the middle of a test. */
const MASKED_UNITS = [
  ...["systemd-binfmt.service", "proc-sys-fs-binfmt_misc.automount", "systemd-modules-load.service"],
  ...["sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "systemd-pstore.service"],
  ...["getty.target", "console-getty.service", "fstrim.timer", "e2scrub_all.timer", "e2scrub_reap.service"],
  ...["apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer"],
];

const CONTAINERD_FILES = [
  ...["usr/bin/containerd", "usr/bin/ctr", "usr/bin/containerd-shim-runc-v2", "usr/sbin/runc", "usr/bin/runc"],
  ...["etc/containerd/config.toml", "usr/lib/systemd/system/containerd.service"],
];

/** Packages that are unpacked and not installed, so that no node has their programs unless it is given them. */
export interface Unpacked {
  root: string;
  version(name: string): string;
}

/** A node's root filesystem, with no container runtime and nothing of Kubernetes. */
export async function buildRootfs(): Promise<string> {
  const directory = await cached({ name: "rootfs", sources: [import.meta.path] }, async (directory) => {
    const root = join(directory, "root");
    await mmdebstrap("trixie", root, ["--variant=minbase", `--include=${NODE_PACKAGES.join(",")}`]);
    for (const unit of MASKED_UNITS) await symlink("/dev/null", join(root, "etc/systemd/system", unit));
    for (const file of ["etc/resolv.conf", "var/lib/dbus/machine-id"]) await rm(join(root, file), { force: true });
  });
  return join(directory, "root");
}

export function unpackTrixie(): Promise<Unpacked> {
  const packages = ["containerd", "runc", "etcd-server", "etcd-client", "busybox-static", "catatonit"];
  return unpack("trixie", [...packages, "docker-registry"]);
}

export function unpackForky(): Promise<Unpacked> {
  return unpack("forky", ["containerd"]);
}

/** The overlay layer that makes a node one whose image came with Debian's containerd. */
export async function buildContainerdLayer(trixie: Unpacked): Promise<string> {
  const recipe = { name: "containerd-layer", sources: [import.meta.path], inputs: [trixie.root] };
  const directory = await cached(recipe, async (directory) => {
    const root = join(directory, "root");
    await mkdir(root);
    await must(["env", "-C", trixie.root, "cp", "-a", "--parents", ...CONTAINERD_FILES, root]);
  });
  return join(directory, "root");
}

async function unpack(suite: string, packages: string[]): Promise<Unpacked> {
  const directory = await cached({ name: suite, sources: [import.meta.path] }, (directory) =>
    mmdebstrap(suite, join(directory, "root"), [
      "--variant=extract",
      `--include=${packages.join(",")}`,
      '--extract-hook=ls "$1/var/cache/apt/archives" >"$1/../archives"',
    ]),
  );
  const archives = await readFile(join(directory, "archives"), "utf8");
  return {
    root: join(directory, "root"),
    version(name: string): string {
      const version = archives.match(new RegExp(`^${name}_(?:\\d+%3a)?(\\d+\\.\\d+\\.\\d+)`, "m"))?.[1];
      if (!version) throw new Error(`No ${name} among the packages of ${suite}:\n${archives}`);
      return version;
    },
  };
}

async function mmdebstrap(suite: string, root: string, options: string[]): Promise<void> {
  // In a mount namespace of its own, so that a killed build leaves no mount on the host.
  await must([
    ...["unshare", "--mount", "--propagation=private"],
    ...["mmdebstrap", "--mode=root", "--skip=chroot/mount/dev", ...options, suite, root, ...(await debianArchive())],
  ]);
}
