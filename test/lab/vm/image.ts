import { rm } from "node:fs/promises";
import { join } from "node:path";
import { stringify } from "yaml";
import { cached } from "../build/cache.ts";
import { installHostTools } from "../build/host.ts";
import { must } from "../command.ts";
import { ARCH, GATEWAY_IP, GATEWAY_NAME } from "../layout.ts";
import { buildVmRootfs } from "./base.ts";

export interface VmImage {
  disk: string;
  kernel: string;
}

/** Where the root partition starts, in bytes. */
export const ROOT_OFFSET = 1_048_576;

const PACKAGE_OF_PROGRAM = {
  "qemu-system-x86_64": "qemu-system-x86",
  genisoimage: "genisoimage",
  mke2fs: "e2fsprogs",
  sfdisk: "fdisk",
};

/** The other modules are slow under emulation, or need programs that the image lacks. */
const CLOUD_INIT = {
  cloud_init_modules: ["bootcmd", "write_files", "mounts", "set_hostname", "update_hostname"],
  cloud_config_modules: ["runcmd"],
  cloud_final_modules: ["write_files_deferred", "scripts_per_boot", "scripts_user", "final_message"],
};

const FILES = {
  "etc/fstab": "/dev/nvme0n1p1 / ext4 defaults 0 0\nLABEL=swap none swap sw 0 0\n",
  "etc/machine-id": "",
  "etc/hostname": "localhost\n",
  "etc/hosts": `127.0.0.1 localhost\n::1 localhost\n${GATEWAY_IP} ${GATEWAY_NAME}\n`,
  "etc/resolv.conf": `nameserver ${GATEWAY_IP}\n`,
  // With any other source cloud-init would probe for a metadata service. Its generator reads only this one-line form.
  "etc/cloud/cloud.cfg.d/90-source.cfg": "datasource_list: [NoCloud]\n",
  "etc/cloud/cloud.cfg.d/91-modules.cfg": stringify(CLOUD_INIT),
  // A pod that ignores SIGTERM would hold up a reboot for 90 s, and udev is slow on a busy host.
  "etc/systemd/system.conf.d/lab.conf": "[Manager]\nDefaultTimeoutStopSec=10\nDefaultDeviceTimeoutSec=300\n",
};

/** Each takes seconds of an emulated CPU, and no node needs it. */
const MASKED_UNITS = [
  ...[
    "apt-daily.timer",
    "apt-daily-upgrade.timer",
    "dpkg-db-backup.timer",
    "e2scrub_reap.service",
    "getty@tty1.service",
  ],
  ...["ldconfig.service", "systemd-journal-catalog-update.service", "systemd-binfmt.service", "systemd-pstore.service"],
  ...["sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount", "sys-fs-fuse-connections.mount"],
  ...["modprobe@.service", "proc-sys-fs-binfmt_misc.automount"],
];

/** A stock cloud image that has never been booted: no container runtime, and nothing of Kubernetes. */
export async function buildVmImage(): Promise<VmImage> {
  if (ARCH !== "amd64") throw new Error("The lab's VM needs an amd64 host.");
  await installHostTools(PACKAGE_OF_PROGRAM);
  const rootfs = await buildVmRootfs();
  const recipe = { name: "vm-image", sources: [import.meta.path], inputs: [rootfs, JSON.stringify(FILES)] };
  const directory = await cached(recipe, async (directory) => {
    const root = join(directory, "root");
    await must(["cp", "--archive", "--link", rootfs, root]);
    // Each file is a hard link into the cache, so it is replaced and not written to.
    for (const path of [...Object.keys(FILES), "var/lib/dbus/machine-id"]) await rm(join(root, path), { force: true });
    for (const [path, text] of Object.entries(FILES)) await Bun.write(join(root, path), text);
    await must(["chroot", root, "systemctl", "--root=/", "enable", "systemd-networkd.service"]);
    await must(["chroot", root, "systemctl", "--root=/", "mask", ...MASKED_UNITS]);
    // As on a cloud, the disk is larger than the image that was written to it.
    const disk = join(directory, "disk");
    await must(["truncate", "--size=12G", disk]);
    await must(["sfdisk", "--quiet", disk], { input: `label: gpt\n${ROOT_OFFSET / 512},10G\n` });
    await must(["mke2fs", "-qF", "-t", "ext4", "-E", `offset=${ROOT_OFFSET},nodiscard`, "-d", root, disk, "10G"]);
    await rm(root, { recursive: true });
  });
  return { disk: join(directory, "disk"), kernel: join(rootfs, "vmlinuz") };
}
