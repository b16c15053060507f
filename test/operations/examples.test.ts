// Each file of docs/examples/ is the node's config.toml as it stands. A drop-in gives the lab's addresses, secrets and
// digests. flanneld, cri-dockerd, node-problem-detector, crictl and the clouds' own programs are stand-ins.
import { afterAll, describe, expect } from "bun:test";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { reservation } from "../../agent/components/kubelet/reservation.ts";
import { base64, mapValues, merge, sha256 } from "../../agent/lib/data.ts";
import { type AgentNode, agentNode, artifactSettings, expectSettled, toml } from "../lab/agent.ts";
import { CONTAINERD_CONFIG } from "../lab/cluster/kubeadm-node.ts";
import { cniStandIn, FLANNELD, publish, standIn, tarOf, useExtras } from "../lab/extras.ts";
import { MIRROR_ROOT } from "../lab/gateway/services.ts";
import { type Admin, adminOf, BUSYBOX_IMAGE, eventually } from "../lab/index.ts";
import { PROJECT } from "../lab/layout.ts";
import { loopDisk } from "../lab/node/loop.ts";
import { useLab } from "../lab/shared.ts";
import { createTestCa } from "../support/certificates.ts";

const lab = await useLab();
const disks = await Promise.all([400, 400, 16].map((size) => loopDisk(size * 2 ** 20)));
afterAll(() => Promise.all(disks.map((disk) => disk[Symbol.asyncDispose]())));

const { etcd, kubectl } = lab.artifacts;
const RETRY_POLICY = { node: { wait_timeout: "60s" }, download: { deadline: "60s", grace: "5s" } };
const QUICK_WATCHDOG = { enabled: true, interval: "1s", grace: "4s" };
const exampleText = (name) => Bun.file(join(PROJECT, `docs/examples/${name}.toml`)).text();
const argumentsOf = async (node, name) => (await node.read(`/run/${name}.args`)).trim().split("\n");
const startedAt = async (node, unit, moment = "ExecMainStart") =>
  Number(await node.sh(`systemctl show --value -p ${moment}TimestampMonotonic ${unit}`));

async function give(node, example, ...overrides) {
  await node.write("/etc/node-agent/config.toml", await exampleText(example), 0o600);
  await node.override(merge(RETRY_POLICY, ...overrides));
}

/** A cluster's secrets, under the names of the examples' files. */
async function secretsFrom(node) {
  const { pki } = Bun.TOML.parse((await node.agent("secrets")).stdout);
  const pairs = Object.entries({ ca: pki.ca, "proxy-ca": pki.front_proxy_ca, "etcd-ca": pki.etcd_ca });
  return Object.fromEntries([
    ...pairs.flatMap(([name, { cert, key }]) => [
      [`${name}.crt`, cert],
      [`${name}.key`, key],
    ]),
    ["sa.key", pki.service_account_key],
  ]);
}

const configMap = (name, value) =>
  publish(
    lab,
    `${name}.yaml`,
    `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\ndata: { value: "${value}" }\n`,
  );

const flannelFor = async (subnet) => ({
  artifacts: {
    flanneld: await publish(lab, "flanneld", FLANNELD),
    flannel: await publish(lab, `flannel-${sha256(subnet)}`, cniStandIn(subnet, "0.3.1")),
  },
});

const shorterExamples = lab.sequence();

shorterExamples("magnum-etcd: two members with supplied certificates find each other through a proxy", async () => {
  await using service = await agentNode(lab, "discovery");
  await service.configure(
    { role: "etcd", etcd: { tls: false, flags: { "enable-v2": true } } },
    artifactSettings({ etcd }),
  );
  await service.up();
  await service.sh("curl -fsS -X PUT http://localhost:2379/v2/keys/secret-token/_config/size -d value=2");
  const proxy = await lab.proxy({ hosts: { "discovery.lab.test": service.ip, [lab.gateway.ip]: lab.gateway.ip } });
  const ca = await createTestCa();

  await using first = await agentNode(lab, "member-1", { secondInterface: true });
  await using second = await agentNode(lab, "member-2");
  for (const node of [first, second]) {
    const { cert, key } = await ca.issue([node.ip, "127.0.0.1"], [-1, 90]);
    for (const [name, text] of Object.entries({ ca: ca.cert, apiserver: cert, "apiserver-key": key }))
      await node.write(`/etc/kubernetes/ssl/${name}.pem`, text, 0o600);
    const cloud = await lab.cloud({ cloud: "openstack", ip: node.ip });
    await give(node, "magnum-etcd", artifactSettings({ etcd }), {
      cloud: { provider: "openstack", metadata_url: cloud.url },
      etcd: { discovery_url: "http://discovery.lab.test:2379/v2/keys/secret-token", quorum_timeout: "60s" },
      proxy: { http: proxy.url },
    });
  }
  const waiting = first.start(["agent", "up", "--verbose"]);
  await waiting.waitFor("etcd.service does not answer");
  await second.up();
  const { exitCode, stderr } = await waiting.exited;
  expect([exitCode, stderr]).toEqual([0, expect.not.stringContaining("secret-token")]);

  expect(JSON.stringify(await proxy.requests())).toContain("/v2/keys/secret-token");
  const members = await first.sh("etcdctl member list");
  for (const { ip } of [first, second])
    expect(members).toContain(`started, ${ip}, https://${ip}:2380, https://${ip}:2379`);
  expect(
    await first.sh("curl -fsS --cacert /etc/kubernetes/ssl/ca.pem https://127.0.0.1:2379/health 2>&1 || true"),
  ).toMatch(/certificate required|bad certificate|reset by peer/);
  expect(await first.sh("ls /var/lib/etcd/default.etcd/member; systemctl is-enabled etcd")).toBe("snap\nwal\nenabled");
  await expectSettled(first);
});

describe("azure-control-plane", () => {
  const test = shorterExamples;
  let node: AgentNode;
  let admin: Admin;
  let secrets: Record<string, string>;
  const dockerInfo = async () =>
    JSON.parse(await node.sh("curl -fsS --unix-socket /run/docker.sock http://docker/info"));

  test("plans, and then boots, on Docker from apt", async () => {
    node = await agentNode(lab, "azure", { containerd: "none", disks: [disks[0].path] });
    admin = adminOf(node);
    await useExtras(lab, node);
    secrets = await secretsFrom(node);
    // Docker's containerd serves CRI too, and the stand-in for cri-dockerd leads to it.
    await node.write("/etc/containerd/config.toml", CONTAINERD_CONFIG);
    await node.write("/etc/docker/daemon.json", '{ "storage-driver": "vfs", "labels": ["image=own"] }');
    const shim = standIn("cri-dockerd", "ln -sf /run/containerd/containerd.sock /run/cri-dockerd.sock");
    const plugins = await tarOf({ "azure-vnet": cniStandIn("10.77.9.0/24", "0.3.0") });
    const { static_pods: pods } = Bun.TOML.parse(await exampleText("azure-control-plane")).kubelet;

    await give(node, "azure-control-plane", artifactSettings({ etcd, kubectl }), {
      kubernetes: { pod_cidr: "10.77.0.0/16" },
      control_plane: { endpoint: `${node.ip}:443`, oidc: { issuer_url: lab.mirror.httpsUrl } },
      etcd: { members: [node.ip] },
      disks: { etcd: { device: disks[0].path } },
      files: {
        ...Object.fromEntries(
          Object.entries(secrets).map(([name, pem]) => [`/etc/kubernetes/certs/${name}`, { content: base64(pem) }]),
        ),
        "/home/azureuser/.kube/config": { content: base64(gzipSync("kind: Config\n")) },
      },
      artifacts: {
        "cri-dockerd": await publish(lab, "cri-dockerd.tgz", await tarOf({ "cri-dockerd/cri-dockerd": shim })),
      },
      archives: {
        "azure-cni": await publish(lab, "azure.tgz", gzipSync(plugins)),
      },
      kubelet: { static_pods: mapValues(pods, (pod) => pod.replace("mirror.example.com/ccm:1", BUSYBOX_IMAGE)) },
      addons: {
        "metrics-server": { image: BUSYBOX_IMAGE },
        manifests: { calico: await configMap("calico", "{{memory_limit}} {{pod_cidr}}") },
      },
    });
    const plan = await node.agent("plan");
    expect(plan).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining("+ create /etc/kubernetes/certs/ca.key"),
    });
    for (const text of [plan.stdout, JSON.stringify(await node.up())])
      expect(text).not.toContain(secrets["ca.key"].split("\n")[1]);
  });

  test("has its packages, Docker's settings beside the image's, and its admin", async () => {
    expect(await node.sh("dpkg-query -W docker.io socat; cat /etc/apt/preferences.d/*")).toMatch(
      /docker.io\t26\..*socat.*Pin: version 26/s,
    );
    expect(await dockerInfo()).toMatchObject({
      LiveRestoreEnabled: true,
      Driver: "vfs",
      Labels: ["image=own"],
      CgroupDriver: "cgroupfs",
    });
    expect(JSON.parse(await node.read("/etc/docker/daemon.json"))["log-opts"]).toEqual({
      "max-size": "50m",
      "max-file": "5",
    });
    await node.sh("iptables -P FORWARD DROP; systemctl restart docker");
    expect(await node.sh("iptables -S FORWARD")).toStartWith("-P FORWARD ACCEPT");
    expect(await argumentsOf(node, "cri-dockerd")).toContain(
      "--container-runtime-endpoint=unix:///run/cri-dockerd.sock",
    );
    expect(await node.sh("id -nG azureuser")).toContain("docker");
    expect(await node.sh("cd /home/azureuser; stat -c '%U %a' .kube .kube/config; cat .kube/config")).toBe(
      "azureuser 755\nazureuser 600\nkind: Config",
    );
  });

  test("serves the API on 443 and 4443 under the supplied CA, with etcd on its own disk", async () => {
    const path = join(lab.directory(), "ca.crt");
    await Bun.write(path, secrets["ca.crt"]);
    for (const port of [443, 4443])
      expect(
        (await lab.gateway.run(["curl", "-sS", "--cacert", path, `https://${node.ip}:${port}/livez`])).stdout,
      ).toBe("ok");
    expect(await node.sh("findmnt -no SOURCE -T /var/lib/etcddisk/data/member")).toBe(disks[0].path);
    await admin.kubectl("create", "secret", "generic", "s", "--from-literal=a=b");
    expect(await node.sh("etcdctl get /registry/secrets/default/s --print-value-only | tr -d '\\0'")).toStartWith(
      "k8s:enc:",
    );
    expect(await node.sh("pgrep -a kube-apiserver")).toMatch(
      /(?=.*--oidc-client-id=kubernetes)(?=.*--proxy-client-cert-file)/,
    );
    expect(await node.sh("iptables -t nat -S NODE-AGENT-SNAT")).toMatch(/168\.63\.129\.16.*MASQUERADE/s);
  });

  test("has its marks, static pod, add-ons and hooks", async () => {
    const { metadata, spec } = await admin.get("node", "azure");
    expect(metadata.labels.agentpool).toBe("master");
    expect(spec.taints.map(({ key }) => key)).toEqual(
      expect.arrayContaining(["dedicated", "node.cloudprovider.kubernetes.io/uninitialized"]),
    );
    await eventually("the static pod", () => admin.get("pod", "-nkube-system", "cloud-controller-manager-azure"));
    expect((await admin.get("configmap", "calico")).data.value).toBe("250Mi 10.77.0.0/16");
    expect(JSON.stringify(await admin.get("deployment", "-nkube-system", "metrics-server"))).toContain("300Mi");
    expect(await admin.kubectl("auth", "can-i", "*", "*", "--as=a", "--as-group=oidc:admins")).toBe("yes");
    expect(await node.sh("ls /opt/azure/containers /usr/local/bin")).toMatch(/provision.complete.*kubectl/s);
    await expectSettled(node);
  });

  test("a setting that dockerd rejects changes nothing, and one that leaves the config gets its old value back", async () => {
    const more = (docker) => node.write("/etc/node-agent/config.d/95-docker.toml", toml({ runtime: { docker } }));
    const state = async () => [await node.read("/etc/docker/daemon.json"), await node.invocation("docker")];
    const before = await state();
    await more({ "no-such-key": true });
    const { exit, cause } = await node.failUp();
    expect([exit, cause.evidence.join()]).toEqual([2, expect.stringContaining("no-such-key")]);
    expect(await state()).toEqual(before);

    await more({ labels: ["pool=a"], "registry-mirrors": [lab.mirror.url] });
    await node.up();
    const { Labels, RegistryConfig } = await dockerInfo();
    // dockerd gives its labels in a random order.
    expect(Labels.toSorted()).toEqual(["image=own", "pool=a"]);
    expect(RegistryConfig.Mirrors).toEqual([`${lab.mirror.url}/`]);
    await more({});
    await node.up();
    expect(JSON.parse((await state())[0])).toEqual(JSON.parse(before[0]));
  });

  test("the watchdog restarts cri-dockerd with Docker when their socket is silent", async () => {
    await node.write("/etc/node-agent/config.d/95-docker.toml", toml({ watchdog: QUICK_WATCHDOG }));
    await node.up();
    const before = await node.invocation("docker");
    await node.sh("rm /run/cri-dockerd.sock");
    await eventually("the socket", () => node.exists("/run/cri-dockerd.sock"), 30_000);
    expect(await node.invocation("docker")).not.toBe(before);
    await node.remove();
  });
});

describe("bare-metal-controller, and the workers on it", () => {
  const test = lab.sequence();
  let plane: AgentNode;
  let admin: Admin;
  let gke: AgentNode;
  const POD_NETWORK = { Network: "10.2.0.0/16", Backend: { Type: "vxlan" } };

  test("the controller boots with a read-only /usr, from certificates that it fetches once", async () => {
    plane = await agentNode(lab, "metal", { secondInterface: true, disks: [disks[1].path, disks[2].path] });
    admin = adminOf(plane);
    await useExtras(lab, plane);
    await plane.sh(`
      apt-get update; apt-get install -y --no-install-recommends openssh-server fdisk
      systemctl disable --now ssh.service; systemctl enable --now ssh.socket
      mkfs.ext4 -q ${disks[2].path}; mount ${disks[2].path} /mnt
      mount --bind /usr /usr; mount -o remount,bind,ro /usr`);
    const secrets = await secretsFrom(plane);
    const files = { "/etc/ssl/provisioner-ca.pem": { content: lab.caPem } };
    for (const [name, pem] of Object.entries(secrets)) {
      await lab.mirror.publish(`tls/${name}`, pem);
      files[`/etc/ssl/k8s/${name}`] = { urls: `${lab.mirror.httpsUrl}/tls/${name}` };
    }
    await lab.mirror.misbehave({
      kind: "require-header",
      path: "/tls/",
      name: "Authorization",
      value: "Bearer replace",
    });
    await give(plane, "bare-metal-controller", artifactSettings({ etcd, kubectl }), await flannelFor("10.2.200.0/24"), {
      node: { subnets: ["10.77.0.0/24"] },
      control_plane: { endpoint: `${plane.ip}:6443` },
      etcd: { members: [plane.ip] },
      // A node's root is an overlay, and it can load no module.
      disks: { root: { mount: "/mnt" }, etcd: { device: disks[1].path } },
      kernel: { modules: [] },
      files,
      artifacts: {
        monitor: await publish(
          lab,
          "monitor",
          standIn("monitor", "curl -fsS localhost:10248/healthz >/run/monitor.saw"),
        ),
      },
      addons: { manifests: { site: await configMap("site", "{{service_cidr}}") } },
    });
    await plane.up();
    await expectSettled(plane);

    expect((await lab.mirror.requests()).filter(({ path }) => path.startsWith("/tls/"))).toHaveLength(7);
    expect(await plane.read("/etc/kubernetes/pki/ca.crt")).toBe(secrets["ca.crt"]);
    expect(await plane.sh("stat -c %a /etc/ssl/k8s/ca.key; ls /opt/bin /usr/local/bin")).toMatch(
      /^600.*kubelet.*local\/bin:\nagent$/s,
    );
  });

  test("the controller has its disk, sshd, kernel settings, flannel, add-ons and own unit", async () => {
    expect(await plane.sh(`dumpe2fs -h $(findmnt -no SOURCE /var/lib/etcd)`)).toMatch(/Inode size:\s+512/);
    expect(await plane.sh("ss -Hltn sport = :22; systemctl show -p FreeBind ssh.socket")).toMatch(
      new RegExp(`^LISTEN.* ${plane.ip}:22 .*\nFreeBind=yes$`),
    );
    expect(await plane.sh("mkdir -p /run/sshd; sshd -T; cat ~core/.ssh/authorized_keys")).toMatch(
      /passwordauthentication no.*ssh-ed25519/s,
    );
    expect(await plane.sh("sysctl -n net.ipv4.ip_nonlocal_bind; cat /etc/udev/rules.d/90-rbd.rules")).toMatch(
      /^1\n.*GROUP="disk"/s,
    );
    expect(JSON.parse(await plane.read("/run/flanneld.config"))).toEqual(POD_NETWORK);
    expect(await admin.kubectl("get", "daemonsets", "-A")).not.toContain("flannel");
    expect(await plane.sh("curl -sk -o /dev/null -w '%{http_code}' https://127.0.0.1:6443/livez")).toBe("401");
    expect((await admin.get("configmap", "site")).data.value).toBe("10.3.0.0/24");
    expect(await argumentsOf(plane, "monitor")).toEqual([`--listen=${plane.ip}:9100`]);
    expect(await plane.sh("cat /run/monitor.saw; systemctl show -p NRestarts monitor")).toBe("okNRestarts=0");
  });

  test("digitalocean-worker joins from eth1, and starts its runtime after flannel", async () => {
    await using node = await agentNode(lab, "droplet", { secondInterface: true });
    const registry = await lab.registry();
    const pki = {
      "kubernetes/ca.crt": "ca.crt",
      "flannel/ca.crt": "etcd/ca.crt",
      "flannel/client.crt": "apiserver-etcd-client.crt",
      "flannel/client.key": "apiserver-etcd-client.key",
    };
    for (const [to, from] of Object.entries(pki))
      await node.write(`/etc/ssl/${to}`, await plane.read(`/etc/kubernetes/pki/${from}`));
    const { endpoint, token } = Bun.TOML.parse((await plane.agent("token", "create")).stdout).join;
    await give(node, "digitalocean-worker", await flannelFor("10.2.201.0/24"), {
      join: { endpoint, token },
      network: { flannel: { etcd_endpoints: [`https://${plane.ip}:2379`] } },
      runtime: { registries: { "docker.io": { mirrors: [registry.url] } } },
    });
    await node.up();

    expect((await admin.get("node", node.ip)).metadata.labels.role).toBe("node");
    expect((await admin.runPod(node.ip, { image: `docker.io/${registry.repository}` })).ip).toStartWith("10.2.201.");
    expect(await node.read("/etc/network-environment")).toContain(`ETH1_IPV4=${node.ip}\n`);
    expect(await argumentsOf(node, "flanneld")).toEqual(
      expect.arrayContaining(["--iface=eth1", `--public-ip=${node.ip}`]),
    );
    expect(JSON.parse(await node.read("/run/flanneld.config"))).toEqual(POD_NETWORK);
    expect(await node.sh("systemctl is-enabled etcd || cat /etc/apt/apt.conf.d/zz-node-agent")).toMatch(
      /^masked.*Automatic-Reboot "false"/s,
    );
    await expectSettled(node);

    await node.reboot();
    await eventually("the services", () => node.sh("systemctl is-active kubernetes.target"));
    expect(await node.sh("systemctl is-active flanneld containerd kubelet kube-proxy")).toBe(
      "active\nactive\nactive\nactive",
    );
    expect(await startedAt(node, "containerd")).toBeGreaterThan(await startedAt(node, "flanneld", "ActiveEnter"));
    await node.sh("systemctl stop kubernetes.target");
    await eventually(
      "the target's parts to stop",
      async () => (await node.run(["pgrep", "-x", "kubelet|kube-proxy|containerd"])).exitCode === 1,
    );
  });

  test("a worker joins through a credential plugin, on a runtime that the agent leaves alone", async () => {
    await using node = await agentNode(lab, "external");
    const config = `${CONTAINERD_CONFIG}\n[grpc]\naddress = "/run/other.sock"\n`;
    const { token } = Bun.TOML.parse((await plane.agent("token", "create")).stdout).join;
    const apiVersion = "client.authentication.k8s.io/v1";
    const plugin = `#!/bin/sh\necho '{"apiVersion": "${apiVersion}", "kind": "ExecCredential", "status": {"token": "'$1.$REST'"}}'\n`;
    const exec = {
      apiVersion,
      command: "login-plugin",
      args: [token.slice(0, 6)],
      env: [{ name: "REST", value: token.slice(7) }],
    };
    const cluster = { server: `https://${plane.ip}:6443`, "certificate-authority": "/etc/ssl/cluster.crt" };
    await node.configure(RETRY_POLICY, {
      join: { kubeconfig: "/etc/bootstrap.conf" },
      network: { provider: "bridge" },
      runtime: { kind: "external", socket: "/run/other.sock", unit: "containerd" },
      artifacts: { "login-plugin": await publish(lab, "login-plugin", plugin) },
      files: {
        "/etc/bootstrap.conf": {
          content: JSON.stringify({ clusters: [{ cluster }], users: [{ user: { exec } }] }),
          secret: true,
        },
        "/etc/ssl/cluster.crt": { content: await plane.read("/etc/kubernetes/pki/ca.crt") },
        "/etc/containerd/config.toml": { content: config, restart: "containerd" },
      },
    });
    await node.up();
    await admin.runPod(node);
    expect(await node.sh("systemctl is-enabled containerd; systemctl show -p FragmentPath --value containerd")).toBe(
      "enabled\n/usr/lib/systemd/system/containerd.service",
    );
    await expectSettled(node);
  });

  test("gke-node joins by certificate, from the server tarball, on noexec mounts", async () => {
    gke = await agentNode(lab, "gke");
    await useExtras(lab, gke);
    await gke.sh(`
      mkdir -p /var/lib/node-agent
      for path in /home /var/lib/node-agent; do echo "$path $path none bind,noexec" >>/etc/fstab; done
      systemctl daemon-reload; systemctl start home.mount 'var-lib-node\\x2dagent.mount'`);
    await plane.sh(`cd /etc/kubernetes/pki; openssl req -x509 -nodes -newkey ec -pkeyopt group:P-256 -CA ca.crt -CAkey ca.key \\
      -subj /CN=kubelet/O=system:bootstrappers:kubeadm:default-node-token -keyout /root/kubelet.key -out /root/kubelet.crt; cp ca.crt /root/ca-certificates.crt`);
    for (const name of ["ca-certificates.crt", "kubelet.crt", "kubelet.key"])
      await gke.write(`/etc/srv/kubernetes/pki/${name}`, await plane.read(`/root/${name}`), 0o600);

    const bySha1 = async (name, files) => {
      const bytes = await tarOf(files);
      return {
        urls: [`${lab.mirror.url}/gone/${name}`, await lab.mirror.publish(name, bytes)],
        sha1: Bun.SHA1.hash(bytes, "hex"),
      };
    };
    const registry = await lab.registry({ credentials: "node:password" });
    const login = {
      apiVersion: "credentialprovider.kubelet.k8s.io/v1",
      kind: "CredentialProviderResponse",
      cacheKeyType: "Registry",
      auth: { [registry.host]: { username: "node", password: "password" } },
    };
    const olderPause = await Bun.file(join(MIRROR_ROOT, "images/pause-3.10.tar")).bytes();
    await give(gke, "gke-node", {
      join: { endpoint: `${plane.ip}:6443` },
      kubelet: { credential_providers: { "auth-provider-gcp": { match_images: [registry.host] } } },
      runtime: {
        registries: { "docker.io": { mirrors: [registry.url] }, [registry.host]: { insecure: true } },
        images: { "node-tools": await publish(lab, "node-tools.tar", olderPause) },
      },
      artifacts: {
        "kubernetes-server": await bySha1("server.tar", {
          "kubernetes/server/bin/kubelet": await Bun.file(lab.artifacts.kubelet.file).bytes(),
          "kubernetes/server/bin/kube-proxy": await Bun.file(lab.artifacts["kube-proxy"].file).bytes(),
        }),
        "auth-provider-gcp": await publish(
          lab,
          "auth",
          `#!/bin/sh\ncat >/dev/null; [ "$1" = get-credentials ] && echo '${JSON.stringify(login)}'\n`,
        ),
        mounter: await publish(lab, "mounter", "#!/bin/sh\necho mounts\n"),
        crictl: { enabled: true, ...(await publish(lab, "crictl.tar", await tarOf({ crictl: "#!/bin/sh\n" }))) },
        "node-problem-detector": await publish(
          lab,
          "npd.tar",
          await tarOf({ "bin/node-problem-detector": standIn("npd"), "config/kernel-monitor.json": "{}" }),
        ),
      },
      archives: {
        manifests: await bySha1("manifests.tar", {
          "kubernetes/addons/dns.yaml": "image: registry.k8s.io/dns\n",
          "kubernetes/README": "registry.k8s.io",
        }),
      },
      watchdog: QUICK_WATCHDOG,
      logs: { max_size_mb: 1 },
    });
    await gke.up();
    await admin.runPod(gke, { image: registry.image });
    await expectSettled(gke);
  });

  test("gke-node has its reservation, manifests, images, tools and detector", async () => {
    const { metadata, status } = await admin.get("node", "gke");
    expect(metadata.labels["cloud.google.com/gke-nodepool"]).toBe("default-pool");
    const { kubeletconfig } = JSON.parse(await admin.kubectl("get", "--raw", "/api/v1/nodes/gke/proxy/configz"));
    expect(kubeletconfig).toMatchObject({
      kubeReserved: reservation(Number(status.capacity.cpu), Number.parseInt(status.capacity.memory, 10) * 1024, "gke"),
      evictionHard: { "memory.available": "100Mi" },
      volumePluginDir: "/home/kubernetes/flexvolume",
    });
    expect(await gke.sh("cd /home/kubernetes; cat kube-manifests/{addons/dns.yaml,README}; bin/mounter")).toBe(
      "image: gke.gcr.io/dns\nregistry.k8s.iomounts",
    );
    expect(await gke.sh("ctr -n k8s.io images ls -q")).toMatch(/pause:3\.10$/m);
    expect(await gke.read("/etc/crictl.yaml")).toContain("unix:///run/containerd/containerd.sock");
    const [, monitor] = (await argumentsOf(gke, "npd")).join("\n").match(/--config.system-log-monitor=(.*)/);
    expect(await gke.read(monitor)).toBe("{}");
    expect(await gke.sh("stat -c %a /etc/kubernetes/node-problem-detector.conf")).toBe("600");
    expect(await gke.exists("/run/motd.d/node-agent")).toBe(false);
  });

  test("gke-node lifts noexec from its own directories only, and that lasts", async () => {
    expect((await gke.result()).exit).toBe(0);
    await gke.reboot();
    await eventually("the kubelet", () => gke.sh("curl -fsS localhost:10248/healthz"));
    const runs = async (directory) =>
      (
        await gke.run([
          "sh",
          "-c",
          `cp /bin/true ${directory} && ${directory}/true; s=$?; rm ${directory}/true; exit $s`,
        ])
      ).exitCode === 0;
    const directories = [
      "/home/kubernetes/bin",
      "/home/kubernetes/flexvolume",
      "/home/kubernetes",
      "/var/lib/node-agent",
    ];
    expect(await Promise.all(directories.map(runs))).toEqual([true, true, false, false]);
  });

  test("gke-node rotates a log that has grown", async () => {
    await gke.sh("head -c 2M /dev/zero >/var/log/kube-big.log; echo small >/var/log/kube-small.log");
    await gke.sh("systemctl is-active node-agent-logrotate.timer; systemctl start node-agent-logrotate.service");
    expect(await gke.sh("cd /var/log; ls kube*; stat -c %s kube-big.log")).toBe(
      "kube-big.log\nkube-big.log.1.gz\nkube-small.log\n0",
    );
  });

  /** Gives the seconds of silence that the watchdog allowed. */
  async function hang(unit, other) {
    const before = [await gke.invocation(unit), await gke.invocation(other)];
    await gke.sh(`systemctl kill --kill-whom=main --signal=STOP ${unit}`);
    await eventually("the restart", async () => (await gke.invocation(unit)) !== before[0]);
    await eventually("the kubelet", () => gke.sh("curl -fsS localhost:10248/healthz"));
    expect(await gke.invocation(other)).toBe(before[1]);
    const restarts = (await gke.journal("node-agent-watchdog")).matchAll(/Restarting (\w+).service after ([\d.]+) s/g);
    const [, restarted, seconds] = [...restarts].at(-1);
    expect(restarted).toBe(unit);
    return Number(seconds);
  }

  test("the watchdog restarts a hung kubelet alone, and waits twice as long the next time", async () => {
    expect(await hang("kubelet", "containerd")).toBeGreaterThanOrEqual(4);
    expect(await hang("kubelet", "containerd")).toBeGreaterThanOrEqual(8);
  });

  test("the watchdog restarts a hung containerd, and not the kubelet", async () => {
    expect(await hang("containerd", "kubelet")).toBeGreaterThanOrEqual(4);
  });

  test("the watchdog restarts nothing while only the API is down, nor what was stopped on purpose", async () => {
    const looks = async (count) => {
      const seen = new Set();
      await eventually(
        "the watchdog's runs",
        async () => seen.add(await startedAt(gke, "node-agent-watchdog")).size > count,
      );
    };
    expect(await gke.sh("systemctl is-active kubelet node-agent-watchdog.timer")).toBe("active\nactive");
    await plane.remove();
    const before = await gke.invocation("kubelet");
    // The back-off would hide a restart that is wrongly due.
    await gke.sh("rm -f /run/node-agent/watchdog-*");
    await looks(6);
    expect(await gke.invocation("kubelet")).toBe(before);
    await gke.sh("systemctl stop kubelet");
    await looks(2);
    expect(await gke.sh("systemctl is-active kubelet || true")).toBe("inactive");
  });
});
