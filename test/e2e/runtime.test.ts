import { describe, expect } from "bun:test";
import { randomBytes } from "node:crypto";
import { type AgentNode, actionsOf, agentNode, artifactSettings, joinSettings } from "../lab/agent.ts";
import { eventually, PAUSE_IMAGE } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const cluster = await lab.sharedCluster();
const BASE = { ...joinSettings(cluster), network: { provider: "bridge" } };
const PASSWORD = 'p%40ss$w0rd"x';

const loggedIn = await lab.registry({ tls: true, credentials: `puller:${PASSWORD}` });
const plain = await lab.registry();

const runtimes = lab.sequence();

describe.each(["1.7", "2"])("containerd %s, downloaded onto a node with no images", async (major) => {
  const test = runtimes;
  let node: AgentNode;
  const containerd = major === "2" ? await lab.containerd2() : lab.artifacts.containerd;
  const settings = {
    ...BASE,
    runtime: {
      images: { pause: { path: "/root/pause.tar.gz" } },
      registries: {
        [loggedIn.host]: { ca: lab.caPem, username: "puller", password: PASSWORD },
        [plain.host]: { insecure: true },
        "upstream.lab.test": { mirrors: [loggedIn.url] },
      },
    },
  };
  const pulls = (image) =>
    cluster.runPod(node, {
      spec: { containers: [{ name: "main", image, imagePullPolicy: "Always", args: ["sleep", "600"] }] },
    });

  test("imports the pause image, pins it, and starts a pod", async () => {
    node = await agentNode(lab, `containerd-${major.at(0)}`, { containerd: "none", images: false });
    await node.sh("gzip -1 </lab/images/pause.tar >/root/pause.tar.gz");
    await node.configure(settings);
    await node.override(artifactSettings({ containerd }));
    const plan = await node.sh("agent plan");
    expect(plan).toContain("/etc/containerd/config.toml");
    expect(plan).not.toContain("w0rd");
    await node.up();
    expect(await node.sh("ctr -n k8s.io images ls")).toMatch(new RegExp(`${PAUSE_IMAGE}.*pinned=pinned`));
    expect((await cluster.get("node", node.name)).status.nodeInfo.containerRuntimeVersion).toContain(
      containerd.version,
    );
    expect(actionsOf(await node.up())).toEqual([]);
  });

  test("pulls with a CA and a login, from an insecure registry, and through a mirror", async () => {
    await Promise.all([loggedIn.image, plain.image, `upstream.lab.test/${loggedIn.repository}`].map(pulls));
    expect(await node.sh("stat -c %a /etc/containerd/config.toml")).toBe("600");
  });

  test("imports an image again that someone removed", async () => {
    await node.sh(
      `ctr -n k8s.io images label ${PAUSE_IMAGE} io.cri-containerd.pinned=; ctr -n k8s.io images rm ${PAUSE_IMAGE}`,
    );
    expect(actionsOf(await node.up())).toEqual(["install image pause"]);
  });

  test("keeps its working config when containerd rejects the new one", async () => {
    const before = await node.read("/etc/containerd/config.toml");
    await node.configure(settings, { runtime: { containerd: { oom_score: "high" } } });
    expect((await node.failUp()).cause.id).toBe("file-rejected");
    expect(await node.read("/etc/containerd/config.toml")).toBe(before);
  });

  test("leaves an unmanaged config to the tool that edits it", async () => {
    await node.configure(settings, { host: { unmanaged: ["/etc/containerd/config.toml"] } });
    await node.up();
    await node.sh("echo '# edited' >>/etc/containerd/config.toml");
    expect(actionsOf(await node.up())).toEqual([]);
    expect(await node.read("/etc/containerd/config.toml")).toContain("# edited");
    await node.remove();
  });
});

describe("downloads on a node", async () => {
  const test = lab.sequence();
  const mirror = await lab.otherMirror();
  const node = await agentNode({ ...lab, mirror }, "fetcher");
  const proxy = await lab.proxy({ credentials: "user:pr%xy$ecret" });
  const proxied = { proxy: { http: proxy.url.replace(/\/\/(.*@)?/, "//user:pr%25xy$ecret@") } };

  test("a mirror that sends the wrong bytes ends in exit 4, with nothing installed", async () => {
    await mirror.misbehave({ kind: "corrupt", path: "kubelet" });
    await node.configure(BASE, { download: { grace: "0" } });
    const { exit, cause } = await node.failUp();
    expect([exit, cause.id]).toEqual([4, "download-wrong-digest"]);
    expect(JSON.stringify(cause)).toMatch(
      /artifacts\.kubelet\.sha256 in \/etc\/node-agent\/config\.d\/50-lab\.toml:\d+/,
    );
    expect(await node.exists("/usr/local/bin/kubelet")).toBe(false);
  });

  test("a 503 is waited out and a cut is resumed, through a proxy that containerd and the kubelet get too", async () => {
    await mirror.behave();
    await mirror.misbehave({ kind: "status", status: 503, path: "kubelet", times: 2 });
    await mirror.misbehave({ kind: "cut", afterBytes: 5e6, path: "kubelet", times: 3 });
    await node.configure(BASE, proxied);
    const { output } = await node.up();
    expect(output).toMatch(/waiting: .*503/);
    expect(output).not.toContain("ecret");
    expect(JSON.stringify(await mirror.requests())).toMatch(/bytes=[1-9]\d+-/);
    expect(JSON.stringify(await proxy.requests())).toContain("kubelet");

    for (const unit of ["containerd", "kubelet"]) {
      const environment = await node.sh(`tr '\\0' '\\n' </proc/$(systemctl show -P MainPID ${unit})/environ`);
      expect(environment).toContain(`HTTPS_PROXY=${proxied.proxy.http}\n`);
      expect(environment).toMatch(new RegExp(`NO_PROXY=.*${cluster.node.ip},10.244.0.0/16,10.112.0.0/16`));
    }
  });

  test("taking the proxy out of the config takes it from the services", async () => {
    await node.configure(BASE);
    expect(actionsOf(await node.up())).toEqual([
      "remove /etc/node-agent/proxy.env",
      "restart containerd.service",
      "restart kubelet.service",
    ]);
  });

  test("a working node is not touched until everything has been downloaded", async () => {
    await node.configure(BASE, {
      download: { grace: "0" },
      kubelet: { config: { maxPods: 20 } },
      artifacts: { tool: { urls: `${mirror.url}/missing`, sha256: "0".repeat(64) } },
    });
    const failed = await node.failUp();
    expect([failed.exit, actionsOf(failed)]).toEqual([4, []]);
  });

  test("a deadline ends a stalled download, and the next run resumes it on another mirror", async () => {
    const bytes = randomBytes(3e6);
    const [first, second] = await Promise.all(["first/tool", "second/tool"].map((at) => mirror.publish(at, bytes)));
    const tool = (urls) => ({ artifacts: { tool: { urls, sha256: Bun.SHA256.hash(bytes, "hex") } } });
    await mirror.start();
    await mirror.misbehave({ kind: "stall", afterBytes: 1e6, path: "first/tool", times: 1 });
    await node.configure(BASE, tool(first), { download: { deadline: "5s" } });
    expect((await node.failUp()).exit).toBe(4);

    // Only the limit on stalls ends the silent request, and only Retry-After spares the first mirror another.
    await mirror.misbehave({ kind: "status", status: 429, retryAfter: 300, path: "first/tool", times: 1 });
    await mirror.misbehave({ kind: "stall", path: "second/tool", times: 1 });
    await node.configure(BASE, tool([first, second]), { download: { stall_timeout: "4s" } });
    await node.up();
    expect((await mirror.requests()).map(({ path, status, headers }) => [path, status, headers.range])).toEqual([
      ["/first/tool", 200, undefined],
      ["/first/tool", 429, "bytes=1000000-"],
      ["/second/tool", 0, "bytes=1000000-"],
      ["/second/tool", 206, "bytes=1000000-"],
    ]);
  });

  test("a digest comes from the mirror's checksum file over HTTPS, and an archive's programs are linked", async () => {
    const own = {
      urls: `file:///lab/cni/loopback`,
      sha256: (await node.sh("sha256sum /lab/cni/loopback")).slice(0, 64),
    };
    await node.configure(BASE, {
      artifacts: { own, etcd: { version: lab.artifacts.etcd.version, sha256: lab.artifacts.etcd.sha256 } },
    });
    await node.override({
      download: { mirror: mirror.httpsUrl, ca: lab.caPem },
      artifacts: {
        scheduler: {
          urls: `${mirror.httpsUrl}/${lab.artifacts["kube-scheduler"].path}`,
          checksum_urls: `${mirror.httpsUrl}/${lab.artifacts["kube-scheduler"].path}.sha256`,
        },
      },
    });
    await node.up();
    expect(await node.sh("etcdctl version; scheduler --version; test -x /usr/local/bin/own")).toMatch(
      /etcdctl version.*Kubernetes v1.34/s,
    );
    await node.override({});
    await node.configure(BASE);
    await node.up();
    expect(await node.sh("ls /usr/local/bin")).toBe("agent\nkubelet");
  });

  test("a damaged program is fetched again, and its service restarted", async () => {
    await node.sh("path=$(readlink -f /usr/local/bin/kubelet); rm $path; echo broken >$path; chmod +x $path");
    expect(actionsOf(await node.up())).toEqual(["install artifact kubelet", "restart kubelet.service"]);
  });

  test("a full disk leaves the old version running", async () => {
    const before = await node.invocation("kubelet");
    const { kubelet } = await lab.kubernetes("1.33.4");
    await node.sh(`cd /var/lib/node-agent; cp -a store /root/store
      mount -t tmpfs -o size=$(( $(du -sm store | cut -f1) + 40 ))m tmpfs store; cp -a /root/store/. store`);
    await node.override({
      kubernetes: { version: kubelet.version },
      runtime: { pause_image: PAUSE_IMAGE },
      ...artifactSettings({ kubelet }),
    });
    const { exit, cause } = await node.failUp();
    expect([exit, cause.id]).toEqual([3, "disk-full"]);
    expect([await node.invocation("kubelet"), await node.sh("kubelet --version")]).toEqual([
      before,
      "Kubernetes v1.34.3",
    ]);

    await node.sh("umount -l /var/lib/node-agent/store");
    await node.up();
    await eventually(
      "the other version",
      async () => (await cluster.get("node", node.name)).status.nodeInfo.kubeletVersion === "v1.33.4",
    );
  });

  test("awkward text in a flag reaches the program through real systemd", async () => {
    const awkward = `a b"c'd\\e%h$HOME\${X};#é`;
    await node.configure(BASE, { kubelet: { flags: { "provider-id": awkward } } });
    await node.up();
    expect(await node.sh("tr '\\0' '\\n' </proc/$(systemctl show -P MainPID kubelet)/cmdline")).toContain(
      `--provider-id=${awkward}`,
    );
  });
});
