import { describe, expect } from "bun:test";
import { gzipSync } from "node:zlib";
import { stringify } from "yaml";
import { merge } from "../../agent/lib/data.ts";
import { actionsOf, agentNode, expectSettled, joinSettings, labSettings, toml } from "../lab/agent.ts";
import { CONTAINERD_CONFIG } from "../lab/cluster/kubeadm-node.ts";
import { eventually } from "../lab/eventually.ts";
import { imageSettings } from "../lab/images.ts";
import { KUBERNETES_VERSION } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const cluster = await lab.sharedCluster();
const registry = await lab.registry();
const JOIN = { ...joinSettings(cluster), network: { provider: "bridge" } };
const BARE = { containerd: "none", images: false };

const bakeSettings = async (mirror) =>
  merge(labSettings({ ...lab, mirror }, BARE), await imageSettings(mirror, ["pause"]), {
    kubernetes: { version: KUBERNETES_VERSION },
    runtime: {
      registries: { [registry.host]: { insecure: true } },
    },
  });
/** The lab's settings less all that a bake remembers, so that only the image can supply the programs. */
const { artifacts: _artifacts, download: _download, ...atBoot } = labSettings(lab, BARE);
const AT_BOOT = toml(atBoot, { artifacts: { crictl: { enabled: false } } });

async function blankNode(name, mirror) {
  const node = await agentNode(lab, name, BARE);
  await node.write("/etc/node-agent/config.d/50-lab.toml", AT_BOOT);
  await node.write("/root/bake.toml", toml(await bakeSettings(mirror)));
  await node.sh("mv /usr/local/bin/agent /root/; rm /etc/systemd/system/node-agent.service");
  return node;
}

describe("a baked image", async () => {
  const test = lab.sequence();
  const mirror = await lab.otherMirror();
  const node = await blankNode("baked", mirror);
  const started = () => eventually("the run at boot", async () => (await node.result()).outcome === "succeeded");

  test("has the agent, its programs and its images, and nothing running or of its own", async () => {
    await node.sh(`/root/agent bake --config /root/bake.toml --no-pull --image ${registry.image}`);
    expect(
      await node.sh(
        "systemctl is-enabled node-agent; pidof containerd kubelet || true; ls -A -I 'systemd-private-*' /var/lib/node-agent /var/tmp",
      ),
    ).toBe("enabled\n/var/lib/node-agent:\nbaked.json\ncurrent\nledger.json\nstore\n\n/var/tmp:");
    const files = await node.sh("find /etc /var/lib");
    expect(files).toContain("/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db");
    expect(
      files.split("\n").filter((path) => /\/(kubernetes|kubelet|containerd)\/(.*\/)?(uuid|.*\.pem)$/.test(path)),
    ).toEqual([]);
  });

  test("is no node yet, and a first boot's presets do not start one", async () => {
    const { findings } = JSON.parse((await node.agent("doctor", "--json", "--passive")).stdout);
    expect(findings.filter(({ severity }) => severity === "error").map(({ id }) => id)).toEqual(["not-a-node"]);
    await node.sh("systemctl preset kubernetes.target kubelet kube-proxy");
    expect((await node.run(["systemctl", "is-enabled", "kubernetes.target", "kube-proxy"])).stdout.trim()).toBe(
      "disabled\ndisabled",
    );
    await node.write("/var/lib/k0s/kubelet.conf", "");
    await node.write("/root/join.toml", toml(atBoot, JOIN));
    expect((await node.failUp("--config=/root/join.toml")).cause.id).toBe("foreign-node");
    await node.sh("rm -r /var/lib/k0s /run/node-agent/result.json");
  });

  test("leaves user-data that is not ours alone, says so, and stays startable", async () => {
    await node.write("/var/lib/cloud/instance/user-data.txt", "#!/bin/sh\necho hello\n");
    await node.sh("systemctl start node-agent");
    expect(await node.journal("node-agent")).toMatch(/There is no config.*\nuser-data from cloud-init is a script/);
    expect(await node.sh("systemctl show node-agent -P ActiveState")).toBe("inactive");
  });

  test("says in the MOTD why user-data of ours failed", async () => {
    await node.write("/var/lib/cloud/instance/user-data.txt", "#node-agent\n[join]\nendpiont = 'x'\n");
    expect((await node.run(["systemctl", "start", "node-agent"])).exitCode).toBe(1);
    // login itself needs a terminal that it can hang up.
    await node.sh("grep pam_motd /etc/pam.d/login >>/etc/pam.d/runuser-l");
    expect(await node.sh("runuser -l root </dev/null 2>&1", { timeoutMs: 20_000 })).toContain(
      'user-data from cloud-init:3: join.endpiont: unknown key; did you mean "endpoint"?',
    );
  });

  test("joins at boot from a cloud's user-data, and fetches only the file that was damaged", async () => {
    const settings = { ...JOIN, node: { name: "baked-{{instance_id}}" } };
    const aws = await lab.cloud({ cloud: "aws", ip: node.ip, userData: gzipSync(toml(settings)).toString("base64") });
    await node.override({ cloud: { provider: "aws", metadata_url: aws.url } });
    await node.sh(
      "rm -r /var/lib/cloud; printf x | dd of=$(echo /var/lib/node-agent/store/v1/*runc/files/runc) bs=1 seek=99 conv=notrunc",
    );
    await node.sh("printf x | dd of=/opt/cni/bin/bridge bs=1 seek=99 conv=notrunc");
    await mirror.start();
    await registry.stop();
    await node.reboot();
    await started();
    expect(await mirror.downloads()).toEqual([expect.stringMatching(/^runc/)]);
    expect(await node.exists("/run/motd.d/node-agent")).toBe(false);
    expect(actionsOf(await node.result()).filter((action) => action.startsWith("install artifact"))).toEqual([
      "install artifact cni-plugins",
      "install artifact runc",
    ]);

    const { metadata, spec } = await cluster.get("node", "baked-i-0abc");
    expect(spec.providerID).toBe("aws:///eu-west-1a/i-0abc");
    expect(metadata.labels).toMatchObject({
      "topology.kubernetes.io/zone": "eu-west-1a",
      "node.kubernetes.io/instance-type": "m7i.large",
    });
    await cluster.runPod("baked-i-0abc", { image: registry.image });
    expect(await node.sh("systemd-run -qPp EnvironmentFile=/etc/node-agent/facts.env printenv NODE_REGION")).toBe(
      "eu-west-1",
    );
    expect(await node.read("/etc/network-environment")).toBe(
      `DEFAULT_IPV4=${node.ip}\nLO_IPV4=127.0.0.1\nETH0_IPV4=${node.ip}\n`,
    );
    const proxy = "http://127.0.0.1:1";
    const facts = await node.run(["agent", "facts", "--config=-"], {
      env: { http_proxy: proxy, HTTP_PROXY: proxy },
      input: toml({ cloud: { provider: "aws", metadata_url: aws.url }, proxy: { http: proxy } }),
    });
    expect(facts).toMatchObject({ stdout: expect.stringMatching(/\{\{zone\}\} +eu-west-1a/), stderr: "" });

    await aws.stop();
    const again = await node.up();
    expect([actionsOf(again), again.warnings.join()]).toEqual([
      [],
      expect.stringContaining("going on with what it said last"),
    ]);
  });

  test("cannot be baked again once it is a node", async () => {
    expect(await node.agent("bake")).toMatchObject({
      exitCode: 3,
      stderr: expect.stringContaining("would carry its identity"),
    });
    await node.remove();
  });
});

lab.sequence()("a first boot with the bake's settings installs nothing, and does not reload systemd", async () => {
  await using node = await agentNode(lab, "prebuilt");
  await node.configure(JOIN, { kubernetes: { version: KUBERNETES_VERSION } });
  await node.sh("agent bake --no-pull");
  const loadedAt = () => node.sh("systemctl show --value --property=UnitsLoadTimestampMonotonic");
  const before = await loadedAt();
  const actions = actionsOf(await node.up());
  expect(actions.filter((action) => /^install|^(create|update) \/etc\/(systemd|containerd)/.test(action))).toEqual([]);
  expect([await loadedAt(), Number(before) > 0]).toEqual([before, true]);
  // This cluster runs its own kube-proxy.
  expect(await node.exists("/etc/systemd/system/kube-proxy.service")).toBe(false);
  await expectSettled(node);
  // systemd has read the target's links, though it was never told to.
  await node.sh(
    "systemctl stop kubernetes.target kubelet; systemctl start kubernetes.target; systemctl is-active kubelet",
  );
});

lab.sequence()("the image's own files outlast a bake: one that is unmanaged, and those of a later step", async () => {
  await using node = await agentNode(lab, "layered");
  await node.write("/etc/containerd/config.toml", CONTAINERD_CONFIG);
  await node.configure(JOIN, { kubernetes: { version: KUBERNETES_VERSION }, node: { wait_for: "registered" } });
  await node.sh("agent bake --no-pull");
  const later = ["/etc/modules-load.d/node-agent.conf", "/opt/cni/bin/vlan"];
  for (const path of later) await node.write(path, "later\n", 0o755);
  await node.override({ host: { unmanaged: ["/etc/containerd/config.toml"] } });
  // A unit that is ordered after the kubelet keeps it loaded, as it was before its drop-in.
  await node.sh("systemd-run --property=After=kubelet.service sleep 600");
  await node.write("/etc/systemd/system/kubelet.service.d/50-later.conf", "[Service]\nEnvironment=STEP=later\n");
  await node.up();
  expect((await node.sh("cat /proc/$(pgrep -x kubelet)/environ")).split("\0")).toContain("STEP=later");
  expect(await node.read("/etc/containerd/config.toml")).toBe(CONTAINERD_CONFIG);
  await node.sh("agent reset --yes");
  expect(await node.sh(`cat ${later.join(" ")}`)).toBe("later\nlater");
});

lab.sequence()(
  "on a stock image, the manual's runcmd refuses another binary, and joins with the right one",
  async () => {
    const manual = await Bun.file(`${import.meta.dir}/../../docs/guides/images.md`).text();
    const [script] = Bun.YAML.parse(/```yaml\n(runcmd:[^`]*)```/.exec(manual)[1]).runcmd;
    const binary = await Bun.file(`${import.meta.dir}/../../dist/agent`).bytes();
    const url = await lab.mirror.publish("agent", binary);
    await using node = await agentNode(lab, "stock");
    await node.sh("rm /usr/local/bin/agent /etc/systemd/system/node-agent.service");
    await node.configure(JOIN);
    const runcmd = (digest) =>
      node.run(["sh", "-c", script.replace(/https:\S+/, url).replace("HEX", digest)], { timeoutMs: 120_000 });

    expect([(await runcmd("0".repeat(64))).exitCode, await node.exists("/usr/local/bin/agent")]).toEqual([1, false]);
    expect(await runcmd(Bun.SHA256.hash(binary, "hex"))).toMatchObject({ exitCode: 0 });
    await cluster.runPod(node);
  },
);

describe("a site with no internet", async () => {
  const test = lab.sequence();
  const mirror = await lab.otherMirror();
  const node = await blankNode("site", mirror);

  test("an image for arm64 is baked from amd64, and a link cannot lead the bake out of it", async () => {
    const header = "\\177ELF\\2\\1\\1\\0\\0\\0\\0\\0\\0\\0\\0\\0\\2\\0\\267\\0";
    await node.sh(
      `mkdir -p /mnt/arm/{etc,var,usr/lib/systemd}; printf '${header}' | tee /root/arm-agent >/mnt/arm/usr/lib/systemd/systemd`,
    );
    const url = await lab.mirror.publish("etcd-arm64.tgz", await Bun.file(lab.artifacts.etcd.file).bytes());
    const etcd = { urls: url.replace("arm64", "{{arch}}"), sha256: lab.artifacts.etcd.sha256 };
    await node.write("/root/arm.toml", toml({ role: "etcd", artifacts: { etcd } }));
    const bake = (...more) => node.run(["/root/agent", "bake", "--root=/mnt/arm", "--config=/root/arm.toml", ...more]);
    expect((await bake()).stderr).toContain("is not a program for arm64");
    await node.sh("ln -s /var/lib /mnt/arm/var/lib");
    expect((await bake("--agent=/root/arm-agent")).stderr).toContain("leads out of /mnt/arm");
    await node.sh("rm /mnt/arm/var/lib");
    await node.write("/mnt/arm/etc/os-release", "ID=fedora\n");
    expect(await bake("--agent=/root/arm-agent")).toMatchObject({
      exitCode: 0,
      stderr: expect.stringMatching(/lacks ip, useradd.* chroot .*dnf install -y iproute shadow-utils/),
      stdout: expect.stringContaining("for arm64: etcd"),
    });
    // What a first boot does on an RPM distribution.
    await node.write("/mnt/arm/usr/lib/systemd/system-preset/99-default-disable.preset", "disable *\n");
    await node.sh("systemctl --root=/mnt/arm preset-all");
    expect(await node.exists("/mnt/arm/.autorelabel")).toBe(false);
    await node.write("/mnt/arm/etc/selinux/config", "SELINUX=enforcing\nSELINUXTYPE=targeted\n");
    expect((await bake("--agent=/root/arm-agent")).stderr).toContain("its first boot relabels it");
    expect(await node.exists("/mnt/arm/.autorelabel")).toBe(true);
    expect(
      await node.sh(
        "systemctl --root=/mnt/arm is-enabled node-agent; cmp /root/arm-agent /mnt/arm/usr/local/bin/agent",
      ),
    ).toBe("enabled");
    expect(await node.exists("/var/lib/node-agent")).toBe(false);
  });

  test("a bundle's path is tried first, two runs to it agree, and a killed one is resumed", async () => {
    const bundle = (path, config = "arm") =>
      `/root/agent bundle ${path} --arch=arm64 --config=/root/${config}.toml --no-pull`;
    const refusal = async (command) => JSON.parse((await node.run(["sh", "-c", `${command} --json`])).stdout).cause.id;
    const fetches = async () =>
      (await lab.mirror.requests()).filter(({ path }) => path.endsWith("etcd-arm64.tgz")).length;
    const before = await fetches();
    expect([await refusal(bundle("/root")), await fetches()]).toEqual(["output-unwritable", before]);
    await node.write(
      "/root/lacking.toml",
      `${await node.read("/root/bake.toml")}\n[runtime.images.app]\npath = "/missing.tar"`,
    );
    expect(await refusal(bundle("/root/a.tar", "lacking"))).toBe("image-tar-missing");

    await node.sh(
      `mkdir /root/out; cd /root/out; ${bundle("a.tar")} & ${bundle("a.tar")}; wait $!; sha256sum -c a.tar.sha256`,
    );
    // With a reader that stops reading, it is killed after its download and before its end.
    await node.sh(`cd /root/out; mkfifo pipe; exec 3<>pipe; ${bundle("pipe")} & head -c1 <&3 >/dev/null; kill -9 $!`);
    const killed = await fetches();
    await node.sh(`cd /root/out; cat pipe >piped.tar & ${bundle("pipe")}; wait $!; test -p pipe; tar -tf piped.tar`);
    expect([await fetches(), await node.sh("ls -A -I 'systemd-private-*' /var/tmp /root/out | xargs")]).toEqual([
      killed,
      "/root/out: a.tar a.tar.sha256 pipe piped.tar /var/tmp:",
    ]);
  });

  test("secrets leaves nothing on a full disk", async () => {
    await node.sh("mkdir /mnt/full; mount -t tmpfs -o size=4k none /mnt/full");
    const { exitCode, stderr } = await node.run(["/root/agent", "secrets", "--out=/mnt/full", "--key-type=rsa"]);
    expect([exitCode, stderr, await node.sh("ls -A /mnt/full")]).toEqual([2, expect.stringContaining("ENOSPC"), ""]);
  });

  test("one bundle brings everything, an artifact and a manifest's image from behind a login among it, and a damaged one is refused", async () => {
    const source = await lab.registry({ tls: true, credentials: "me:hunter22" });
    const blob = await source.pushFile(lab.artifacts.runc.file);
    const [runc, login] = [
      { urls: `oci://me:hunter22@${source.host}/${blob}`, version: lab.artifacts.runc.version },
      { ca: lab.caPem },
    ];
    const settings = await bakeSettings(mirror);
    const open = await lab.registry();
    const pod = (image) =>
      JSON.stringify({
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "app" },
        spec: { containers: [{ name: "app", image }] },
      });
    const off = { enabled: false };
    await node.write(
      "/root/bake.toml",
      toml(
        { ...settings, artifacts: { ...settings.artifacts, runc } },
        { download: login, network: { provider: "bridge" }, kube_proxy: { run: "unit" } },
        // All that is pulled comes from the lab's two registries.
        { addons: { coredns: off, "network-policies": off, manifests: { app: { content: pod(source.image) } } } },
        {
          runtime: {
            pause_image: open.image,
            registries: {
              [open.host]: { insecure: true },
              [source.host]: { ...login, username: "me", password: "hunter22" },
            },
          },
        },
      ),
    );
    await node.sh("/root/agent bundle /root/site.tar --config /root/bake.toml");
    expect(await node.sh("tar -xOf /root/site.tar bundle.json")).not.toContain("hunter22");
    await Promise.all([mirror.stop(), source.stop(), open.stop()]);

    const damaged = await node.run(["/root/agent", "bake", `--bundle=/root/site.tar#sha256=${"0".repeat(64)}`]);
    expect([damaged.exitCode, await node.exists("/var/lib/node-agent/store")]).toEqual([4, false]);
    await node.sh("/root/agent bake --bundle /root/site.tar");

    // As a power cut leaves it, just after cloud-init wrote it.
    const path = "/etc/node-agent/config.toml";
    await node.write(path, "");
    const cloudConfig = `#cloud-config\n${JSON.stringify({ write_files: [{ path, content: toml(JOIN) }] })}`;
    await node.write("/var/lib/cloud/seed/nocloud/user-data", btoa(cloudConfig));
    await node.startUnit();
    for (const { image } of [open, source]) await cluster.runPod(node, { image });
  });
});

lab.sequence()(
  "an image that stands in for kubeadm joins by Cluster API's commands, and by the classic ones",
  async () => {
    const node = await blankNode("capi", await lab.otherMirror());
    await node.sh("/root/agent bake --config /root/bake.toml --no-pull --as-kubeadm");
    await node.override({ network: { provider: "bridge" } });
    const kubeadm = (...args) => node.run(["kubeadm", ...args], { timeoutMs: 200_000 });
    expect(await kubeadm("init")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('role = "control-plane"'),
    });

    const { endpoint, token, caHash } = cluster;
    const config = {
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kind: "JoinConfiguration",
      discovery: { bootstrapToken: { apiServerEndpoint: endpoint, token, caCertHashes: [caHash] } },
      nodeRegistration: {
        name: "capi-md-0",
        taints: [{ key: "node.cluster.x-k8s.io/uninitialized", effect: "NoSchedule" }],
        kubeletExtraArgs: [{ name: "node-labels", value: "pool=md-0" }],
      },
    };
    await node.write("/run/kubeadm/kubeadm-join-config.yaml", `---\n${stringify(config)}`);
    await node.sh("kubeadm join --config /run/kubeadm/kubeadm-join-config.yaml --v 5", { timeoutMs: 200_000 });
    const { metadata, spec } = await cluster.get("node", "capi-md-0");
    expect([metadata.labels.pool, spec.taints.map(({ key }) => key)]).toEqual([
      "md-0",
      expect.arrayContaining([config.nodeRegistration.taints[0].key]),
    ]);

    const classic = (hash) =>
      kubeadm("join", endpoint, "--token", token, "--discovery-token-ca-cert-hash", hash, "--node-name=capi-md-0");
    const saved = await node.read("/etc/node-agent/config.d/10-kubeadm-join.toml");
    expect(await classic(`sha256:${"0".repeat(64)}`)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining("another CA"),
    });
    expect(await node.read("/etc/node-agent/config.d/10-kubeadm-join.toml")).toBe(saved);
    await node.reboot();
    await eventually("the run at boot", async () => (await node.result()).outcome === "succeeded");
    expect((await classic(caHash)).exitCode).toBe(0);
  },
);
