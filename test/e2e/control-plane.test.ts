import { describe, expect } from "bun:test";
import { X509Certificate } from "node:crypto";
import { NEWEST_MINOR } from "../../agent/config/versions.ts";
import { type AgentNode, actionsOf, agentNode, roleSettings } from "../lab/agent.ts";
import { controlPlaneVerdicts, nodeVerdicts } from "../lab/cis.ts";
import { adminOf, BUSYBOX_IMAGE, bridgePods, eventually, kubeadmJoinCommand, prepareForKubeadm } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const plane = await agentNode(lab, "plane");
const admin = adminOf(plane);
const BASE = roleSettings(lab, "control-plane");
const NO_CERTIFICATE = /certificate required|bad certificate|reset by peer/;
const PARTS = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

/** The process id of each program of the node. */
const processes = async () => {
  const ids = await Promise.all(
    [...PARTS, "etcd", "kubelet", "containerd", "kube-proxy"].map(async (name) => [
      name,
      await plane.sh(`pidof ${name}`),
    ]),
  );
  return Object.fromEntries(ids);
};
const restartedSince = async (before) =>
  Object.entries(await processes()).flatMap(([name, id]) => (id === before[name] ? [] : [name]));
const servingCertificate = async (node) =>
  new X509Certificate(
    await plane.sh(`openssl s_client -connect ${node.ip}:10250 </dev/null 2>/dev/null | openssl x509`),
  );
const fetchFrom = (pod, url) => eventually(`${url} from ${pod.name}`, () => pod.exec("wget", "-qO-", "-T2", url));

describe("a cluster made by the agent alone, with static pods", () => {
  const test = lab.sequence();
  let worker: AgentNode;

  test("plan describes a control plane before there is one", async () => {
    await plane.configure(BASE);
    const { exitCode, stdout, stderr } = await plane.agent("plan");
    expect([exitCode, stderr]).toEqual([0, ""]);
    for (const line of [
      "+ start etcd.service",
      "+ start static pod kube-apiserver",
      "+ create /etc/kubernetes/pki/ca.crt",
    ])
      expect(stdout).toContain(line);
    expect(await plane.exists("/etc/kubernetes")).toBe(false);
  });

  test("plan takes the newest minor, warns of the one after it, and refuses a later one", async () => {
    const planFor = async (minor) => {
      const version = `1.${minor}.0`;
      const artifacts = Object.fromEntries(["kubectl", ...PARTS].map((name) => [name, { version }]));
      await plane.override({ kubernetes: { version }, artifacts, kubelet: { config: { failCgroupV1: false } } });
      const { exitCode, stdout, stderr } = await plane.agent("plan");
      return [exitCode, stdout.includes("+ start static pod kube-apiserver"), stdout + stderr];
    };
    const plans = [await planFor(NEWEST_MINOR), await planFor(NEWEST_MINOR + 1), await planFor(NEWEST_MINOR + 2)];
    await plane.override({});
    expect(plans).toEqual([
      [0, true, expect.not.stringContaining("newer than this agent knows")],
      [0, true, expect.stringContaining("newer than this agent knows")],
      [2, false, expect.stringContaining("kubernetes.version")],
    ]);
  });

  test("one node is a working cluster, and runs a pod that has no toleration", async () => {
    await plane.up();
    await admin.routePods(plane);
    const web = await admin.runPod(plane, { name: "web" });
    await admin.kubectl("expose", "pod", "web", "--port=80", "--target-port=8080");
    expect(await fetchFrom(web, "http://web.default.svc.cluster.local")).toBe("hello");
    expect((await admin.get("node", "plane")).metadata.labels).toMatchObject({
      "node-role.kubernetes.io/control-plane": "",
    });
    expect(await plane.sh("kubectl --kubeconfig /etc/kubernetes/admin.conf get pods -n kube-system")).toContain(
      "kube-scheduler-plane",
    );
  });

  test("etcd runs as its own user, refuses strangers, and holds a Secret only encrypted", async () => {
    await admin.kubectl("create", "secret", "generic", "plain", "--from-literal=word=swordfish");
    const raw = await plane.sh("etcdctl get /registry/secrets/default/plain --print-value-only | tr -d '\\0'");
    expect(raw).toStartWith("k8s:enc:secretbox:");
    expect(raw).not.toContain("swordfish");
    expect(await plane.sh("ps -o user= -C etcd")).toBe("etcd");
    expect((await plane.run(["curl", "-sSk", `https://${plane.ip}:2379/health`])).stderr).toMatch(NO_CERTIFICATE);
    expect(await plane.sh(`etcdctl --endpoints=https://${plane.ip}:2379 member list`)).toContain("plane");
  });

  test("systemd accepts every unit, and no key is open to other users", async () => {
    const verify = await plane.run([
      "sh",
      "-c",
      "cd /etc/systemd/system && systemd-analyze verify $(grep -ls 'Node Agent' *.*)",
    ]);
    expect(verify).toMatchObject({ exitCode: 0, stderr: "" });
    const modes = await plane.sh(`grep -rlE --exclude-dir=store 'PRIVATE KEY|client-key-data|secretbox' \\
      /etc /var/lib/node-agent /var/lib/kubelet/pki /run/node-agent | xargs stat -c '%A %n'`);
    expect(modes).toContain("/etc/kubernetes/pki/ca.key");
    expect(modes.split("\n").filter((line) => /^.{7}r/.test(line))).toEqual([]);
  });

  test("a re-run restarts nothing", async () => {
    const before = await processes();
    expect(actionsOf(await plane.up())).toEqual([]);
    expect(await plane.agent("plan", "--check")).toMatchObject({ exitCode: 0, stderr: "" });
    expect(await restartedSince(before)).toEqual([]);
  });

  test("a worker joins from what token create prints, and reaches a Service on the other node by name", async () => {
    worker = await agentNode(lab, "hand");
    const created = await plane.agent("token", "create", "--ttl=2h", "--description=pool a");
    expect(created.stderr).toMatch(/^The token \w{6} expires at 20\d\d-/);
    await worker.write("/etc/node-agent/config.toml", created.stdout);
    await plane.sh("systemctl stop node-agent-controller");
    const joining = worker.start(["agent", "up", "--verbose"]);
    await eventually("the join to say what it waits for", async () =>
      (await worker.sh("agent status")).includes("no controller has decided on it"),
    );
    expect(actionsOf(await plane.up())).toEqual(["start node-agent-controller.service"]);
    await admin.waitForReady(worker);
    await eventually("the join", async () => (await worker.result()).outcome === "succeeded");
    await joining.kill();
    await admin.routePods(worker);
    expect(await worker.sh("systemctl is-active kube-proxy")).toBe("active");
    const client = await admin.runPod(worker);
    expect(await fetchFrom(client, "http://web")).toBe("hello");
    expect(await client.logs()).toBe("");

    const ca = new X509Certificate((await admin.joinSettings()).caPem);
    for (const node of [plane, worker]) expect((await servingCertificate(node)).verify(ca.publicKey)).toBe(true);
    expect((await servingCertificate(worker)).checkIP(worker.ip)).toBe(worker.ip);
    expect(actionsOf(await worker.up())).toEqual([]);
  });

  test("of the CIS benchmark's automated checks, only the one for the owner of etcd's keys fails", async () => {
    const onNode = async (node) =>
      nodeVerdicts(node, await admin.kubectl("get", `--raw=/api/v1/nodes/${node.name}/proxy/configz`));
    const failed = (verdicts) => Object.keys(verdicts).filter((id) => !verdicts[id]);
    const all = { ...(await controlPlaneVerdicts(plane)), ...(await onNode(plane)) };
    expect([Object.keys(all).length, failed(all), failed(await onNode(worker))]).toEqual([65, ["1.1.19"], []]);
    const log = await plane.sh("grep -F /secrets /var/log/kubernetes/audit/audit.log | grep -F plain");
    expect(log).toContain('"verb":"create"');
    expect(log).not.toMatch(new RegExp(`swordfish|${btoa("swordfish")}`));
  });

  test("a pod may not mount the CA's key, and the certificate for kubelets may not read a Secret", async () => {
    const containers = [{ name: "main", image: BUSYBOX_IMAGE }];
    const volumes = [{ name: "keys", hostPath: { path: "/etc/kubernetes/pki" } }];
    const pod = { apiVersion: "v1", kind: "Pod", metadata: { name: "thief" }, spec: { containers, volumes } };
    expect(await admin.apply(pod).catch(String)).toContain('violates PodSecurity "baseline');
    const pair = "--cert apiserver-kubelet-client.crt --key apiserver-kubelet-client.key";
    const url = `https://${plane.ip}:6443/api/v1/secrets`;
    expect(await plane.sh(`cd /etc/kubernetes/pki; curl -s --cacert ca.crt ${pair} ${url}`)).toContain('"code": 403');
  });

  test("a node that asks for a name which is not its own is not approved", async () => {
    const request = await plane.sh(
      `openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null -subj /O=system:nodes/CN=system:node:hand -addext subjectAltName=IP:${plane.ip} | base64 -w0`,
    );
    const spec = { request, signerName: "kubernetes.io/kubelet-serving", usages: ["digital signature", "server auth"] };
    await plane.write(
      "/root/csr.json",
      JSON.stringify({
        apiVersion: "certificates.k8s.io/v1",
        kind: "CertificateSigningRequest",
        metadata: { name: "wrong" },
        spec,
      }),
    );
    await admin.kubectl("create", "-f", "/root/csr.json", "--as=system:node:hand", "--as-group=system:nodes");
    expect((await plane.agent("certs", "approve")).stdout).toContain(
      `wrong from system:node:hand: left pending, as ${plane.ip} is not among`,
    );
    const { metadata, status } = await admin.waitFor(
      ["csr", "wrong"],
      "jsonpath={.metadata.annotations.node-agent/waiting}",
    );
    expect([metadata.annotations["node-agent/waiting"], status]).toEqual([expect.stringContaining("is not among"), {}]);
    await admin.kubectl("delete", "csr", "wrong");
  });

  test("tokens are listed without their secrets, and can be deleted", async () => {
    const { tokens } = JSON.parse((await plane.agent("token", "list", "--json")).stdout);
    expect(tokens).toEqual([
      {
        id: expect.stringMatching(/^\w{6}$/),
        expires: expect.any(String),
        description: "pool a",
        admits: "any worker",
      },
    ]);
    expect((await plane.agent("token", "delete", tokens[0].id)).exitCode).toBe(0);
    expect(await plane.agent("token", "delete", tokens[0].id)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(`there is no token ${tokens[0].id}`),
    });
  });

  test("kubeadm joins a worker, whose Services work through the DaemonSet", async () => {
    const node = await lab.node("theirs");
    await prepareForKubeadm(node);
    await node.sh(kubeadmJoinCommand(JSON.parse(await plane.sh("agent token create --name theirs --json"))).join(" "));
    expect(await plane.journal("node-agent-controller")).toContain("is approved: theirs joins");
    await bridgePods(node, await admin.routePods(node));
    expect(await fetchFrom(await admin.runPod(node), "http://web")).toBe("hello");
    const proxies = await admin.get("pods", "-n", "kube-system", "-l", "k8s-app=kube-proxy");
    expect(proxies.items.map(({ spec }) => spec.nodeName)).toEqual(["theirs"]);
    for (const other of [node, worker]) await other.remove();
    await admin.kubectl("delete", "node", "theirs", "hand");
  });

  test("a changed API server flag restarts only the API server", async () => {
    const before = await processes();
    await plane.override({ control_plane: { api_server: { flags: { "event-ttl": "2h" } } } });
    expect((await plane.agent("plan")).stdout).toContain("--event-ttl=2h");
    expect(actionsOf(await plane.up())).toEqual(["restart static pod kube-apiserver"]);
    expect(await restartedSince(before)).toEqual(["kube-apiserver"]);
  });

  test("a flag that kills the API server is reported in its own words, and fixed by the next run", async () => {
    await plane.override({ control_plane: { api_server: { flags: { "tls-min-version": "no-such-version" } } } });
    const { exit, cause } = await plane.failUp();
    expect([exit, cause.evidence.join()]).toEqual([5, expect.stringContaining("no-such-version")]);
    await plane.override({});
    await plane.up();
  });

  test("new names, audit logs, OIDC, a volume, a static pod and the taint all take effect", async () => {
    const own = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "own", labels: { at: "{{ip}}" } },
      spec: { containers: [{ name: "main", image: "lab.test/busybox:1", args: ["sleep", "600"] }] },
    };
    await plane.override({
      control_plane: {
        schedulable: false,
        extra_names: ["api.lab.test"],
        audit: { path: "/var/log/own/audit.log" },
        oidc: { issuer_url: "https://127.0.0.1:1", client_id: "kubernetes", admin_group: "ops", ca: lab.caPem },
        api_server: { volumes: [{ path: "/etc/hostname", mount_path: "/extra/hostname" }] },
      },
      kubelet: { static_pods: { own: JSON.stringify(own) } },
    });
    await plane.up();
    expect(
      await plane.sh(`openssl s_client -connect ${plane.ip}:6443 </dev/null 2>/dev/null | openssl x509 -text`),
    ).toContain("DNS:api.lab.test");
    expect(await plane.read("/var/log/own/audit.log")).toContain('"level":"Metadata"');
    expect(await admin.kubectl("auth", "can-i", "*", "*", "--as=someone", "--as-group=oidc:ops")).toBe("yes");
    expect(await plane.sh("cat /proc/$(pidof kube-apiserver)/root/extra/hostname")).toBe("plane");
    expect((await eventually("the static pod", () => admin.get("pod", "own-plane"))).metadata.labels.at).toBe(plane.ip);
    expect((await admin.get("node", "plane")).spec.taints).toContainEqual({
      key: "node-role.kubernetes.io/control-plane",
      effect: "NoSchedule",
    });
    await plane.override({});
    await plane.up();
    expect((await admin.get("node", "plane")).spec.taints).toBeUndefined();
  });

  test("an audit policy that is given as a path is followed, with no need to enable the log", async () => {
    const policy = { apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "Request" }] };
    await plane.sh(`echo '${JSON.stringify(policy)}' >/etc/own-policy.json`);
    await plane.override({
      control_plane: { audit: { policy: "/etc/own-policy.json", path: "/var/log/own/path.log" } },
    });
    await plane.up();
    expect(await plane.read("/var/log/own/path.log")).toContain('"level":"Request"');
    await plane.override({});
    await plane.up();
  });

  test("an add-on that leaves the config is pruned, but not its namespace", async () => {
    const content =
      "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: own}, data: {range: '{{pod_cidr}}'}}\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: own}}";
    await plane.override({ addons: { manifests: { own: { content } } } });
    await plane.up();
    expect((await admin.get("configmap", "c", "-n", "own")).data.range).toBe("10.244.0.0/16");
    await plane.override({});
    expect(actionsOf(await plane.up())).toEqual(["remove manifest own"]);
    expect(await admin.kubectl("get", "configmap", "c", "-n", "own", "--ignore-not-found")).toBe("");
    expect((await admin.get("namespace", "own")).status.phase).toBe("Active");
  });

  test("another service range, another CA and an empty data directory are refused, and change nothing", async () => {
    const { pki } = Bun.TOML.parse((await plane.agent("secrets")).stdout);
    for (const [settings, expected] of [
      [{ kubernetes: { service_cidr: "10.100.0.0/16" } }, /service_cidr cannot change/],
      [{ pki: { ca: pki.ca } }, /CA|another etcd cluster/],
      [{ etcd: { data_dir: "/var/lib/elsewhere" } }, /holds no data/],
    ]) {
      await plane.override(settings);
      const failed = await plane.failUp();
      expect([failed.cause.summary, actionsOf(failed)]).toEqual([expect.stringMatching(expected), []]);
    }
    await plane.override({});
  });

  test("it comes back from a restart without the agent", async () => {
    await plane.reboot();
    await eventually("the API", () => admin.kubectl("get", "--raw=/readyz"));
    expect(actionsOf(await plane.up())).toEqual([]);
  });

  test("`up` prints a line for each phase, and what to do next", async () => {
    const { stdout, stderr } = await plane.agent("up");
    expect([...stderr.matchAll(/^✓ (.*?) +unchanged$/gm)].map(([, phase]) => phase).sort()).toEqual([
      "Add-ons",
      "Container runtime",
      "Control plane",
      "Host",
      "Kubelet",
      "Network",
      "Programs",
      "Timers and units",
      "etcd",
    ]);
    expect(stderr.split("\n").length).toBeLessThan(15);
    expect(stdout).toStartWith(`✓ ${plane.name} is Ready (nothing changed`);
    expect(stderr).toContain("Next: export KUBECONFIG=/etc/kubernetes/admin.conf");
  });

  test("the same cluster can switch to units", async () => {
    await plane.override({ control_plane: { run: "units" } });
    await plane.up();
    expect(await plane.sh(`systemctl is-active ${PARTS.join(" ")}; ls /etc/kubernetes/manifests`)).toBe(
      "active\nactive\nactive",
    );
    expect(atob((await admin.get("secret", "plain")).data.word)).toBe("swordfish");
  });
});

lab.sequence()("an API server that has never started is fixed by correcting its config", async () => {
  await using node = await agentNode(lab, "typo");
  await node.configure(BASE, { control_plane: { api_server: { flags: { "tls-min-version": "no-such-version" } } } });
  expect((await node.failUp()).cause).toMatchObject({
    summary: expect.stringContaining("kube-apiserver"),
    evidence: expect.arrayContaining([expect.stringContaining("unknown tls version")]),
  });
  const { findings } = JSON.parse((await node.agent("doctor", "--json")).stdout);
  expect(findings.filter(({ severity }) => severity === "error").map(({ id }) => id)).toEqual(["service-crashed"]);
  await node.configure(BASE);
  expect((await node.up()).output).toContain("the kubelet does not stop the old kube-apiserver");
  await adminOf(node).runPod(node);
  expect(actionsOf(await node.up())).toEqual([]);
});
