import { afterAll, describe, expect } from "bun:test";
import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { merge, sha256 } from "../../agent/lib/data.ts";
import { actionsOf, agentNode, expectSettled, roleSettings } from "../lab/agent.ts";
import { buildAptRepository } from "../lab/build/packages.ts";
import { eventually, eventuallyPasses } from "../lab/index.ts";
import { loopDisk } from "../lab/node/loop.ts";
import { useLab } from "../lab/shared.ts";

const MiB = 2 ** 20;
const lab = await useLab();
const debian = await buildAptRepository();
for (const name of await readdir(debian))
  await lab.mirror.publish(`debian/${name}`, await readFile(join(debian, name)));

const disks = await Promise.all([64, 64, 400, 16].map((size) => loopDisk(size * MiB)));
const [blank, used, large, foreign] = disks;
const partition = await large.partition(320 * MiB);
afterAll(() => Promise.all(disks.map((disk) => disk[Symbol.asyncDispose]())));

const node = await agentNode(lab, "machine", { ipv6: true, disks: [blank.path, used.path, large.path, partition] });
const client = await lab.node("client", { ipv6: true, containerd: "none", images: false });
await node.sh("rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*");

const BASE = merge(roleSettings(lab, "etcd"), {
  packages: { timeout: "60s", repositories: { debian: { url: `${lab.mirror.url}/debian`, unsigned: true } } },
});
const up = async (...settings) => {
  await node.configure(BASE, ...settings);
  return actionsOf(await node.up());
};
const refusal = async (...settings) => {
  await node.configure(BASE, ...settings);
  return (await node.failUp()).cause;
};
const holds = () => node.sh("apt-mark showhold");
const [test, onOtherNodes] = [lab.sequence(), lab.sequence()];

describe("packages", () => {
  const version = (name) => node.sh(`dpkg-query -W -f '\${Version}' ${name}`);
  let signed = {};

  test("waits for the lock, installs a missing tool, and holds a package only during the run", async () => {
    await node.sh("dpkg --purge iptables");
    // This hook keeps apt, and so its lock, until the test lets go.
    await node.sh(
      `systemd-run --unit=first-boot apt-get -o 'APT::Update::Pre-Invoke::=touch /run/locked; sleep 600' update`,
    );
    await eventually("the lock", () => node.exists("/run/locked"));
    await node.configure(BASE, {
      packages: {
        install: ["gpg", "gpg-agent", "openssh-server", "sudo", "xfsprogs", "fdisk"],
        hold_during_run: "curl",
      },
      firewall: { redirects: { a: { port: 1, to: 2 } } },
    });
    const run = node.start(["agent", "up", "--verbose"]);
    await run.waitFor("holds the package manager's lock");
    expect(await holds()).toBe("curl");
    await node.sh("systemctl stop first-boot");
    expect(await run.exited).toMatchObject({ exitCode: 0 });
    expect(await node.exists("/usr/sbin/iptables")).toBe(true);
    await eventually("the hold to end", async () => (await holds()) === "");
  });

  test("pins a version from a signed repository, holds a package, and then starts no package manager", async () => {
    await node.sh(`
      mkdir -p /srv/apt && cd /srv/apt
      for version in 1.0-1 1.1-1 2.0-1; do
        mkdir -p /tmp/tool/DEBIAN
        printf 'Package: tool\\nVersion: %s\\nArchitecture: all\\nMaintainer: none\\nDescription: none\\n' $version >/tmp/tool/DEBIAN/control
        dpkg-deb --build /tmp/tool $version.deb
        { cat /tmp/tool/DEBIAN/control; printf 'Filename: ./%s\\nSize: %s\\nSHA256: %s\\n\\n' $version.deb $(stat -c%s $version.deb) $(sha256sum <$version.deb | cut -c-64); } >>Packages
      done
      for name in right wrong; do gpg --batch --passphrase '' --quick-generate-key $name ed25519 sign; done
      printf 'Date: %s\\nSHA256:\\n %s %s Packages\\n' "$(date -Ru)" $(sha256sum <Packages | cut -c-64) $(stat -c%s Packages) | gpg -u right --clearsign >InRelease`);
    const repository = (key) => ({ packages: { repositories: { own: { url: "file:///srv/apt", ...key } } } });
    const wrong = repository({ key: await node.sh("gpg --armor --export wrong") });
    const cause = await refusal(wrong, { packages: { install: "tool" } });
    expect([cause.id, cause.evidence.join()]).toEqual(["package-not-installed", expect.stringContaining("not signed")]);

    const key = Buffer.from(await node.sh("gpg --export right | base64"), "base64");
    signed = repository({ key: await lab.mirror.publish("key.gpg", key), key_sha256: sha256(key) });
    await up(signed, { packages: { versions: { tool: "1.*" }, hold: "sudo" } });
    await node.sh("apt-get install -y tool");
    expect([await version("tool"), await holds()]).toEqual(["1.1-1", "sudo"]);

    await node.sh("for name in apt-get apt-mark dpkg; do ln -s /bin/false /usr/local/sbin/$name; done");
    await expectSettled(node);
    await node.sh("rm /usr/local/sbin/*");
  });

  onOtherNodes("bake installs the tools that a node will need", async () => {
    await using image = await agentNode(lab, "image", { images: false });
    await image.sh("rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*; dpkg --purge iptables");
    await image.configure(BASE, { firewall: { redirects: { a: { port: 1, to: 2 } } } });
    await image.sh("agent bake");
    expect(await image.sh("iptables -t nat -S")).not.toContain("NODE-AGENT");
    // A node whose config lacks the packages must not remove them.
    const { entries } = JSON.parse(await image.read("/var/lib/node-agent/ledger.json"));
    expect(new Set(Object.values(entries).map(({ kind }) => kind))).toEqual(
      new Set(["artifact", "file", "daemon-reload"]),
    );
  });

  test("goes down to a pin, and releases only its own holds", async () => {
    await node.sh("apt-mark hold fdisk");
    await up(signed, { packages: { versions: { tool: "1.0-1" }, hold: "fdisk" } });
    await up();
    expect([await version("tool"), await holds()]).toEqual(["1.0-1", "fdisk"]);
    await node.sh("apt-mark unhold fdisk");
  });

  test("names an unknown package at once, and ends its holds after that failure too", async () => {
    const cause = await refusal({ packages: { install: "su.o", hold_during_run: "curl" } });
    expect(cause.evidence.join()).toContain("Unable to locate package su.o");
    await eventually("the hold to end", async () => (await holds()) === "");
  });
});

describe("disks", () => {
  const sizeOf = async (path) => Number(await node.sh(`findmnt -nbo SIZE ${path}`));
  const DATA = { device: blank.path, mount: "/srv/my-data", label: "data", mkfs_options: ["-I", "512"] };
  const WIPED = { device: used.path, mount: "/srv/my-data/inner", wipe: true };

  test("the node can open no disk but its own", async () => {
    const number = (await Bun.file(`/sys/class/block/${basename(foreign.path)}/dev`).text()).trim().replace(":", " ");
    const { stderr } = await node.run(["sh", "-c", `mknod /dev/foreign b ${number} && head -c1 /dev/foreign`]);
    expect(stderr).toContain("Operation not permitted");
  });

  test.each([
    ["swap", "mkswap"],
    ["dos", "echo , | sfdisk --no-tell-kernel"],
    ["ext2", "mkfs.ext2"],
  ])("leaves a device that holds %s untouched", async (type, command) => {
    const before = await node.sh(
      `wipefs -qaf ${used.path}; ${command} ${used.path} >/dev/null; sha256sum ${used.path}`,
    );
    const cause = await refusal({ disks: { data: { device: used.path } } });
    expect(cause.summary).toContain(`holds ${type},`);
    expect(await node.sh(`sha256sum ${used.path}`)).toBe(before);
  });

  test("formats no disk if another is wrong or the host is unfit, though a hook is due", async () => {
    const hooks = { register: { when: "before", script: "touch /run/registered" } };
    expect((await refusal({ hooks, disks: { data: DATA, other: { device: used.path } } })).id).toBe("disk-not-blank");
    await node.sh("systemctl stop etcd; mv /etc/systemd/system/etcd.service /root; systemctl mask --runtime etcd");
    expect((await refusal({ hooks, disks: { data: DATA } })).id).toBe("unit-masked");
    await node.sh(
      "systemctl unmask --runtime etcd; mv /root/etcd.service /etc/systemd/system; systemctl daemon-reload",
    );
    expect([await node.sh(`wipefs ${blank.path}`), await node.exists("/run/registered")]).toEqual(["", false]);
  });

  test("waits for a device, formats it, and wipes another", async () => {
    await node.configure(BASE, { disks: { data: { ...DATA, device: "/dev/late" }, inner: WIPED } });
    const run = node.start(["agent", "up", "--verbose"]);
    await run.waitFor("no block device at /dev/late");
    await node.sh(`ln -s ${blank.path} /dev/late`);
    expect(await run.exited).toMatchObject({ exitCode: 0 });
    expect(await node.sh(`dumpe2fs -h ${blank.path}`)).toMatch(/volume name: +data\n.*Inode size:\s+512/s);
    expect(await node.sh("findmnt -nRlo TARGET,FSTYPE /srv/my-data")).toMatch(/my-data +ext4\n.*inner +ext4/);
    await node.write("/srv/my-data/inner/precious", "kept");
    await expectSettled(node);
  });

  test("wipes only once, though the disk leaves the config and comes back under another name", async () => {
    await up();
    expect(await node.exists("/srv/my-data/inner")).toBe(false);
    await node.sh(`ln -s ${used.path} /dev/renamed`);
    await up({ disks: { data: DATA, inner: { ...WIPED, device: "/dev/renamed" } } });
    expect(await node.read("/srv/my-data/inner/precious")).toBe("kept");
  });

  test("does not wipe a mounted disk, nor mount over another or over etcd's data", async () => {
    const overEtcd = { data: DATA, etcd: { device: partition, mount: "/var/lib/etcd" } };
    expect((await refusal({ disks: overEtcd })).id).toBe("mount-hides-data");
    expect((await refusal({ disks: { data: { ...DATA, wipe: true }, inner: WIPED } })).id).toBe("disk-in-use");
    expect((await refusal({ disks: { data: { ...DATA, device: partition } } })).id).toBe("mount-point-taken");
  });

  test("grows a partition and its mounted filesystem, and takes new mount options", async () => {
    await node.sh(`echo 2048,320M | sfdisk --label=gpt --no-reread --no-tell-kernel ${large.path}`);
    const xfs = { device: partition, filesystem: "xfs", mount: "/srv/large", grow: true };
    await up({ disks: { xfs, data: DATA } });
    const before = await sizeOf("/srv/large");
    await large.resize(800 * MiB);
    await up({ disks: { xfs, data: { ...DATA, mount_options: "noexec", grow: true } } });
    expect((await sizeOf("/srv/large")) - before).toBeGreaterThan(390 * MiB);
    expect(await node.sh("findmnt -no OPTIONS /srv/my-data")).toContain("noexec");
    await expectSettled(node);
  });
});

describe("users and sshd", () => {
  const COMMENT = `-x "O'Neil" 100% $HOME \\ é`;
  const listening = async () => (await node.sh("ss -Hltnp | awk '/sshd|systemd/ { print $4 }' | sort")).split("\n");
  const login = (port, command) =>
    node.sh(`ssh -i /root/key -p ${port} -o BatchMode=yes -o StrictHostKeyChecking=no ops@${node.ip} '${command}'`);
  let users = {};

  test("makes a user who can log in and use sudo, on the address and port of the config", async () => {
    const key = await node.sh("ssh-keygen -q -t ed25519 -N '' -C '$x %s \"y\"' -f /root/key; cat /root/key.pub");
    const ops = { uid: 1500, comment: COMMENT, groups: ["docker", "staff"], sudo: true, authorized_keys: key };
    users = { users: { ops }, groups: { audit: { gid: 1600 } } };
    await node.sh("systemctl start ssh");
    await up(users, {
      sshd: { listen: "{{ip}}", port: 2222, options: { PasswordAuthentication: false, X11Forwarding: "no" } },
    });
    expect(await listening()).toEqual([`${node.ip}:2222`]);
    expect(await login(2222, "id -u; sudo id -u; groups | xargs -n1 | sort | xargs")).toBe("1500\n0\ndocker ops staff");
    expect(await node.sh("getent passwd ops | cut -d: -f5; getent group audit")).toBe(`${COMMENT}\naudit:x:1600:`);
    expect(await node.read("/home/ops/.ssh/authorized_keys")).toContain(`\n${key}\n`);
    expect(await node.sh("sshd -T")).toContain("x11forwarding no");
    await expectSettled(node);
  });

  test.each([
    ["sshd-config-rejected", { options: { PermitRootLogin: "perhaps" } }],
    ["sshd-address-missing", { listen: "192.0.2.9" }],
    ["service-failed", { listen: "{{ip}}", port: 2379 }],
  ])("nobody is locked out: %s", async (id, sshd) => {
    expect((await refusal(users, { sshd })).id).toBe(id);
    expect(await login(2222, "echo in")).toBe("in");
  });

  test("a socket listens for sshd, also on an address that has not arrived", async () => {
    await node.sh(
      "systemctl disable --now ssh.service; systemctl enable --now ssh.socket; sed -i /^Include/d /etc/ssh/sshd_config",
    );
    const main = await node.read("/etc/ssh/sshd_config");
    await up(users, { sshd: { listen: ["{{ip}}", "192.0.2.9"], options: { X11Forwarding: false } } });
    expect(await listening()).toEqual([`${node.ip}:22`, "192.0.2.9:22"]);
    expect(await login(22, "sudo sshd -T")).toContain("x11forwarding no");
    await expectSettled(node);
    await up(users);
    expect(await node.read("/etc/ssh/sshd_config")).toBe(main);
    expect(await listening()).toEqual([expect.stringMatching(/^(\*|\[::\]):22$/)]);
  });

  test("so does a socket that starts an sshd for each connection, as on Flatcar", async () => {
    const unit = (name, text) => node.write(`/etc/systemd/system/${name}`, text);
    await unit("sshd.socket", "[Socket]\nListenStream=22\nAccept=yes\n");
    await unit(
      "sshd@.service",
      "[Service]\nExecStart=-/usr/sbin/sshd -i\nStandardInput=socket\nRuntimeDirectory=sshd\n",
    );
    await node.sh("systemctl disable --now ssh.socket ssh.service; systemctl start sshd.socket");
    await up(users, { sshd: { listen: "{{ip}}", port: 2200 } });
    expect(await listening()).toEqual([`${node.ip}:2200`]);
    expect(await login(2200, "echo in")).toBe("in");
    await up(users);
  });

  test.each(["ln -sf /root/target/authorized_keys .ssh/authorized_keys", "rm -r .ssh; ln -s /root/target .ssh"])(
    "root follows no link of the user's: %s",
    async (command) => {
      await node.write("/root/target/authorized_keys", "root's own\n", 0o600);
      await node.sh(`cd /home/ops; runuser -u ops -- sh -c '${command}'`);
      expect((await refusal(users)).id).toBe("authorized-keys-unusable");
      expect(await node.sh("ls -A /root/target; cat /root/target/*")).toBe("authorized_keys\nroot's own");
    },
  );

  test("a user who leaves the config keeps the account and their own keys, and loses the rest", async () => {
    await node.sh("cd /home/ops; runuser -u ops -- sh -c 'rm .ssh; mkdir .ssh; echo own >.ssh/authorized_keys'");
    await up(users);
    await up();
    expect(await node.sh("id -Gn ops; cat /home/ops/.ssh/authorized_keys; ls /etc/sudoers.d")).toBe("ops\nown\nREADME");
  });
});

describe("the kernel and the firewall", () => {
  const SETTINGS = {
    kernel: {
      modules: "overlay",
      sysctls: { "net.ipv4.ip_local_port_range": "20000  50000", "net/core/somaxconn": 777 },
    },
    firewall: {
      redirects: { lb: { port: 4443, to: 8443 } },
      masquerade: { sources: "10.99.0.0/24", except: lab.gateway.ip },
    },
    updates: { reboot: false },
    disks: { data: { device: blank.path, mount: "/srv/my-data" } },
  };
  const rules = () => node.sh("iptables -t nat -S | sed -n /NODE-AGENT/p");
  const tellPeers = async (host) => {
    await host.write(
      "/etc/systemd/system/peer.socket",
      "[Socket]\nListenStream=0.0.0.0:8443\nListenStream=[::]:8443\nBindIPv6Only=ipv6-only\nAccept=yes\n",
    );
    await host.write(
      "/etc/systemd/system/peer@.service",
      "[Service]\nStandardInput=socket\nExecStart=sh -c 'grep -qv [a-zA-Z]; printenv REMOTE_ADDR'\n",
    );
    await host.sh("systemctl start peer.socket");
  };
  const ask = (host, target, ...options) => host.sh(`curl -sS --http0.9 --max-time 5 ${options.join(" ")} ${target}`);

  test("a misspelt sysctl is named, and is not kept for the next boot", async () => {
    await node.override({ kernel: { sysctls: { "net.core.somaxcon": 5 } } });
    const { cause } = await node.failUp();
    await node.override({});
    expect(cause.summary).toBe("this kernel has no sysctl net.core.somaxcon");
    expect(await node.sh("grep -r . /etc/sysctl.d /usr/lib/sysctl.d")).not.toContain("somaxcon");
  });

  test("redirects a port, and masquerades all but the excepted", async () => {
    await node.sh(
      "iptables -t nat -N OTHER; iptables -t nat -A POSTROUTING -j OTHER; ip address add 10.99.0.1/24 dev lo",
    );
    await up(SETTINGS);
    await Promise.all([tellPeers(node), tellPeers(client), client.sh(`ip route add 10.99.0.0/24 via ${node.ip}`)]);
    expect(await ask(client, `${node.ip}:4443`)).toBe(client.ip);
    const seenAs = () => ask(node, `${client.ip}:8443`, "--interface 10.99.0.1");
    expect(await seenAs()).toBe(node.ip);
    await up(SETTINGS, { firewall: { masquerade: { except: client.ip } } });
    expect(await seenAs()).toBe("10.99.0.1");
    expect(await node.sh("iptables -t nat -S POSTROUTING | grep ^-A")).toBe(
      "-A POSTROUTING -j OTHER\n-A POSTROUTING -j NODE-AGENT-SNAT",
    );
    expect(await node.sh("apt-config dump Unattended-Upgrade::Automatic-Reboot")).toContain('"false"');
  });

  test("redirects IPv6 too, on a node that has such an address", async () => {
    await up(SETTINGS, { node: { ip: [node.ip, node.ipv6] } });
    expect(await ask(client, `[${node.ipv6}]:4443`)).toBe(client.ipv6);
  });

  test("all of it is back after a flush, and after a reboot without the agent", async () => {
    await up(SETTINGS);
    const before = await rules();
    expect(before).toContain("NODE-AGENT-REDIRECT");
    await node.sh("iptables -t nat -F NODE-AGENT-REDIRECT");
    expect(actionsOf(await node.up())).toEqual(["restart node-agent-firewall.service"]);
    expect(await rules()).toBe(before);

    await node.sh("sync");
    await node.reboot();
    await eventually("the rules", async () => (await rules()) === before);
    await eventually("the mount", () => node.sh("findmnt /srv/my-data"));
    expect(await node.sh("sysctl -n net.ipv4.ip_local_port_range net.core.somaxconn")).toBe("20000\t50000\n777");
    await up();
    expect(await rules()).toBe("");
  });
});

// Debian packages dnf and rpm, so the node only has to say that it is of that family.
onOtherNodes("dnf installs a version, locks it, moves to another, and holds a package during the run", async () => {
  await using node = await agentNode(lab, "rpm", { images: false });
  await node.sh("rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*");
  await node.configure(BASE, { packages: { install: ["dnf", "dnf-plugins-core", "rpm", "createrepo-c"] } });
  await node.up();
  await node.sh(`
    cd /tmp
    for package in tool-1.0 tool-1.1 tool-2.0 guest-1.0 extra-1.0; do
      printf 'Name: %s\\nVersion: %s\\nRelease: 1\\nSummary: none\\nLicense: none\\nBuildArch: noarch\\n%%description\\n%%files\\n' \${package/-/ } >spec
      rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' spec
    done
    createrepo_c --quiet /srv/rpm
    # Debian turns on a plugin that wants a signed repository of its own.
    printf '[main]\\nenabled=0\\n' >/etc/dnf/plugins/local.conf
    mkdir -p /etc/dnf/vars; echo 9 >/etc/dnf/vars/releasever
    rm /etc/os-release; echo ID=rhel >/etc/os-release`);
  const upWith = async (packages) => {
    const repositories = { own: { url: "file:///srv/rpm", unsigned: true } };
    await node.configure(roleSettings(lab, "etcd"), { packages: { repositories, ...packages } });
    return node.up();
  };
  const state = () => node.sh("rpm -q tool; dnf -q versionlock list");

  await upWith({ install: "guest", versions: { tool: "1.*" } });
  await node.sh("dnf -y upgrade");
  expect(await state()).toBe("tool-1.1-1.noarch\ntool-0:1.1-1.*");
  await expectSettled(node);

  const { steps } = await upWith({ install: "extra", versions: { tool: "1.0-1" }, hold_during_run: "guest" });
  expect(steps.find(({ id }) => id === "holds during the run").action).toBe("run");
  await eventuallyPasses("the hold to end", async () =>
    expect(await state()).toBe("tool-1.0-1.noarch\ntool-0:1.0-1.*"),
  );
  expect(await upWith({ install: "unheard-of" }).catch(String)).toContain("Unable to find a match: unheard-of");
  await upWith({});
  expect(await state()).toBe("tool-1.0-1.noarch");
});
