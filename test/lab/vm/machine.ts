// The VM's hardware. qemu runs in a network namespace named as a node's is, so the lab's teardown ends it.

import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { must, signalIfAlive } from "../command.ts";
import { eventually } from "../eventually.ts";
import { GATEWAY_IP, GATEWAY_NAMESPACE, ipv4, nodeDir, nodeId, RUN_DIR } from "../layout.ts";
import type { LabNode } from "../node/node.ts";
import type { NodeRecord } from "../node/record.ts";
import { ROOT_OFFSET, type VmImage } from "./image.ts";

const KERNEL_ARGUMENTS = [
  // The kernel has NVMe and ext4 built in, so it needs no initrd.
  ...["root=/dev/nvme0n1p1", "rootwait", "rw", "console=ttyS0", "loglevel=4", "net.ifnames=0", "no_timer_check"],
  // These only save time under emulation.
  ...["mitigations=off", "init_on_alloc=0", "cryptomgr.notests", "norandmaps", "lsm=landlock,yama,apparmor"],
  "modprobe.blacklist=ata_piix,ata_generic,aesni_intel",
];
/** Without the features that are slower to emulate than to do without. */
const CPU = "max,svm=off,la57=off,erms=off,fsrm=off,smap=off";

export interface Firmware {
  kernelArgs?: string[];
  /**
   * The guest's clock counts a nanosecond for each instruction, and so runs slow while the guest is busy. By a real clock,
   * an emulated control plane is too slow to renew its leader leases.
   */
  dilated?: boolean;
  /** DMI's `sys_vendor`. If it names a cloud, the image must already point `cloud.metadata_url` at a mock. */
  vendor?: string;
}

export function filesOf(name: string): Record<"disk" | "swap" | "seed" | "console" | "socket", string> {
  const file = (base: string): string => join(nodeDir(name), base);
  return {
    disk: file("disk"),
    swap: file("swap"),
    seed: file("seed.iso"),
    console: file("console.log"),
    // A socket's path is short, and LAB_DIR may not be.
    socket: join(RUN_DIR, `vm-${name}.sock`),
  };
}

export async function assemble({ name, host }: NodeRecord, image: VmImage): Promise<void> {
  const files = filesOf(name);
  await must(["cp", "--sparse=always", image.disk, files.disk]);
  await must(["truncate", "--size=256M", files.swap]);
  await must(["mkswap", "--label=swap", files.swap]);
  await writeFile(files.console, "");

  const namespace = nodeId(name);
  await must(["ip", "netns", "add", namespace]);
  const ip = (where: string, commands: string[]): Promise<string> =>
    must(["ip", "-n", where, "-batch", "-"], { input: commands.join("\n") });
  await ip(GATEWAY_NAMESPACE, [`link add node${host} up master br0 type veth peer name eth0 netns ${namespace}`]);
  await ip(namespace, [
    "link add br0 up type bridge",
    "tuntap add tap0 mode tap",
    "link set tap0 up master br0",
    "link set eth0 up master br0",
  ]);
}

/** A NoCloud seed. The instance id stays the same, so cloud-init sees only one first boot. */
export async function writeSeed({ name, host }: NodeRecord, userData: string | Uint8Array): Promise<void> {
  const eth0 = { addresses: [`${ipv4(host)}/24`], routes: [{ to: "0.0.0.0/0", via: GATEWAY_IP }], "link-local": [] };
  const contents = {
    "user-data": userData,
    "meta-data": JSON.stringify({ "instance-id": `lab-${name}`, "local-hostname": name }),
    "network-config": JSON.stringify({ version: 2, ethernets: { eth0 } }),
  };
  const directory = join(nodeDir(name), "seed");
  for (const [file, content] of Object.entries(contents)) await Bun.write(join(directory, file), content);
  await must(["genisoimage", "-quiet", "-V", "cidata", "-J", "-r", "-o", filesOf(name).seed, directory]);
}

export async function startQemu({ name, host }: NodeRecord, image: VmImage, options: Firmware): Promise<void> {
  const { kernelArgs = [], vendor = "QEMU", dilated = false } = options;
  const files = filesOf(name);
  const mac = `02:77:00:00:00:${host.toString(16).padStart(2, "0")}`;
  // Flushes are dropped, which loses nothing: the host's page cache outlives the guest's power.
  const drive = (file: string, bus: string): string[] => ["-drive", `file=${file},format=raw,cache=unsafe,${bus}`];
  await must([
    ...["nsenter", `--net=/run/netns/${nodeId(name)}`, "qemu-system-x86_64", "-daemonize", "-nodefaults"],
    // With two CPUs, qemu 7 may run code that the kernel has since patched, and the kernel panics.
    ...["-display", "none", "-accel", "tcg", "-cpu", CPU, "-smp", "1", "-m", "2048"],
    ...(dilated ? ["-icount", "shift=0"] : []),
    ...["-smbios", `type=1,manufacturer=${vendor}`],
    ...["-kernel", image.kernel, "-append", [...KERNEL_ARGUMENTS, ...kernelArgs].join(" ")],
    ...[...drive(files.disk, "if=none,id=root"), "-device", "nvme,drive=root,serial=root"],
    ...[...drive(files.swap, "if=virtio"), ...drive(files.seed, "if=virtio")],
    ...["-netdev", "tap,id=lab,ifname=tap0,script=no,downscript=no"],
    ...["-device", `virtio-net-pci,netdev=lab,mac=${mac},romfile=`, "-device", "virtio-rng-pci"],
    ...["-chardev", `file,id=console,path=${files.console},append=on`, "-serial", "chardev:console"],
    ...["-chardev", `socket,id=guest,path=${files.socket},server=on,wait=off`, "-device", "virtio-serial-pci"],
    ...["-device", "virtserialport,chardev=guest,name=org.qemu.guest_agent.0"],
  ]);
}

export async function killQemu(name: string): Promise<void> {
  await eventually(`qemu of ${name} to end`, async () => {
    const pids = (await must(["ip", "netns", "pids", nodeId(name)])).split("\n").filter(Boolean);
    for (const pid of pids) signalIfAlive(Number(pid), "SIGKILL");
    return pids.length === 0;
  });
}

/** Mounts the disk in the node alone, so that neither the mount nor its loop device can outlive the lab. */
export async function mountDisk(name: string, node: LabNode, path: string): Promise<void> {
  const device = await must(["losetup", "--find", "--show", `--offset=${ROOT_OFFSET}`, filesOf(name).disk]);
  try {
    const numbers = (await readFile(`/sys/class/block/${basename(device)}/dev`, "utf8")).trim().replace(":", " ");
    await node.sh(`rm -f ${device}; mknod ${device} b ${numbers}; mount --mkdir -t ext4 ${device} ${path}`);
  } finally {
    // While the device is mounted, this only marks it to be freed with the mount.
    await must(["losetup", "--detach", device]);
  }
}
