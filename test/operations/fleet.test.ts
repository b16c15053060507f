// One story, told in order. `make qualify` tells it with three control planes and a third worker from the start,
// and adds the rotations.

import { expect } from "bun:test";
import { basename } from "node:path";
import { actionsOf, expectSettled, toml } from "../lab/agent.ts";
import { ADMIN_KUBECONFIG, WEB_SERVER } from "../lab/cluster/admin.ts";
import { authorizeWriter } from "../lab/cluster/writer.ts";
import { packageSettings } from "../lab/day-two.ts";
import { fleetNode, fleetPlaneSettings, makeBundle, reportFrom } from "../lab/fleet.ts";
import { adminOf, BUSYBOX_IMAGE, eventually, eventuallyPasses } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";
import { QUALIFYING } from "../support/sample.ts";

const lab = await useLab();
const test = lab.sequence(1_200_000);
const rotationTest = QUALIFYING ? test : () => undefined;
const [OLD, NEW] = ["1.33.4", "1.34.3"];
const PKI = "/etc/kubernetes/pki";
const ROLLOUT_MS = 1_000_000;
const BAD_KUBELET = "/etc/systemd/system/kubelet.service.d/bad.conf";
/** Nothing listens there. */
const NO_MIRROR = { download: { mirror: "http://127.0.0.1:9", deadline: "0" } };

const planes = [];
const workers = [];
for (const name of QUALIFYING ? ["cp-1", "cp-2", "cp-3"] : ["cp-1"])
  planes.push(await fleetNode(lab, name, [OLD, NEW]));
for (const name of QUALIFYING ? ["a", "b", "c"] : ["a", "b"]) workers.push(await fleetNode(lab, name, [OLD, NEW]));
const late = await fleetNode(lab, "late", []);
const [[plane], [a, b]] = [planes, workers];
const admin = adminOf(plane);
const clients = [];
let [firstSecrets, firstJoin] = [{}, ""];

async function cluster(...args) {
  const { exitCode, stdout, stderr } = await plane.run(["agent", "cluster", ...args, "--json"], {
    timeoutMs: ROLLOUT_MS,
  });
  return { exitCode, stderr, ...JSON.parse(stdout) };
}

async function succeed(...args) {
  const result = await cluster(...args);
  expect(result.exitCode, result.stderr).toBe(0);
  return result;
}

const fleet = async (field) =>
  Object.fromEntries((await cluster("status")).nodes.map((node) => [node.name, node[field]]));
const rolloutStatus = async () =>
  JSON.parse((await admin.get("configmap", "-n", "node-agent", "rollout-status")).data.status);
const cordoned = async () => Object.entries(await fleet("cordoned")).flatMap(([name, is]) => (is ? [name] : []));
const linesOf = async (path) => (await a.read(path)).split("\n").filter(Boolean);
const caHashes = async (node) => node.sh(`grep -c BEGIN ${PKI}/ca.crt; sha256sum <${PKI}/ca.crt`);

/** Oldest first. The timer keeps a list of its own backups, so these are the others. */
async function rolloutBackups() {
  const paths = (await plane.sh("ls /var/backups/etcd/*.tar")).split("\n");
  const listed = await plane.read("/var/lib/node-agent/backups.json");
  return paths.filter((path) => !listed.includes(basename(path)));
}

async function startClients() {
  await authorizeWriter(admin, a, "cluster-admin");
  await a.sh(`cp ${PKI}/ca.crt /root/first-ca.crt; touch /root/written /root/unwritten /root/served /root/unserved`);
  // Like a real client, it tries again for a few seconds. 409 is the answer to a repeat of a write that went through.
  const post = `curl -sm3 -o /dev/null -w '%{http_code}' --cacert /root/first-ca.crt --connect-to ::127.0.0.1:7445 -H @/root/header \
    --json "{\\"metadata\\":{\\"name\\":\\"w$i\\"}}" https://kubernetes/api/v1/namespaces/default/configmaps`;
  const write = `for ((i = 0; ; i++)); do to=unwritten
    for try in 1 2 3 4 5; do case $(${post}) in 201|409) to=written; break ;; esac; sleep 1; done
    echo w$i >>/root/$to; sleep 1; done`;
  const { clusterIP } = (await admin.get("service", "web")).spec;
  const call = `curl -fsm5 ${clusterIP}:8080`;
  await eventually("the Service", async () => (await a.sh(call)) === "hello");
  const serve = `while :; do ${call} >/dev/null && date >>/root/served || date >>/root/unserved; sleep 0.5; done`;
  clients.push(a.start(["bash", "-c", write]), a.start(["bash", "-c", serve]));
}

test(`a cluster of ${OLD} reports that it is healthy`, async () => {
  firstSecrets = Bun.TOML.parse(await plane.sh("agent secrets"));
  await plane.configure(fleetPlaneSettings(lab, OLD), firstSecrets, {
    kubernetes: { pod_cidr: "10.245.0.0/16" },
    control_plane: { schedulable: true },
  });
  await plane.up();
  await admin.routePods(plane);
  for (const other of planes.slice(1)) {
    await other.write("/etc/node-agent/config.toml", await plane.sh("agent token create --control-plane"));
    await Promise.all([other.up(), admin.routePods(other)]);
  }
  firstJoin = `${await plane.sh("agent token create")}\n${toml({ kubernetes: { version: OLD } })}`;
  await a.override({ ...(await packageSettings(lab, a)), balancer: { enabled: true, interval: "10s" } });
  for (const worker of workers) await worker.write("/etc/node-agent/config.toml", firstJoin);
  await Promise.all(workers.flatMap((worker) => [worker.up(), admin.routePods(worker)]));
  // The lab has CoreDNS only under the new version's tag.
  for (const node of [...planes, ...workers])
    await node.sh("ctr -n k8s.io images tag registry.k8s.io/coredns/coredns:v1.12.{1,0}");
  await admin.kubectl("-n", "kube-system", "delete", "pods", "-l", "k8s-app=kube-dns", "--wait=false");
  await plane.sh("systemctl start node-agent-backup");
  await admin.kubectl("-n", "kube-system", "wait", "--for=condition=Available", "--timeout=55s", "deployment/coredns");

  await reportFrom(...planes, ...workers);
  const status = await cluster("status");
  expect([status.causes, status.exitCode]).toEqual([[], 0]);
  expect(
    status.nodes.map(({ state, version, drift, lastRun }) => [state, version, drift.count, lastRun.outcome]),
  ).toEqual(Array(planes.length + workers.length).fill(["healthy", OLD, 0, "succeeded"]));
  expect([status.etcd.members.length, Date.now() - Date.parse(status.lastBackupAt) < 600_000]).toEqual([
    planes.length,
    true,
  ]);
});

test("a fault shows on its Node, in the fleet's status and in the metrics", async () => {
  for (const worker of [a, b]) await worker.sh("echo '# edited' >>/etc/network-environment");
  await b.sh("systemctl stop containerd");
  for (const worker of [a, b])
    await worker.sh("systemctl is-active node-agent-report.timer; systemctl start node-agent-report");
  await reportFrom(a, b);

  expect(await admin.kubectl("describe", "node", "b")).toMatch(/NodeAgentProblem +True .*containerd/);
  const { exitCode, causes } = await cluster("status", "--prometheus", "/root/fleet.prom");
  expect([exitCode, causes.map(({ id, nodes }) => [id, nodes])]).toEqual([
    8,
    [
      ["drift", ["a"]],
      ["unit-stopped", ["b"]],
    ],
  ]);
  expect(await plane.read("/root/fleet.prom")).toContain('node_agent_cluster_problems{id="drift"} 1\n');
  expect(await a.read("/run/node-agent/metrics/node-agent.prom")).toMatch(
    /^node_agent_healthy 0$.*^node_agent_drifted_resources 1$/ms,
  );

  await a.write("/root/admin.conf", await plane.read(ADMIN_KUBECONFIG), 0o600);
  const remote = await a.agent("cluster", "status", "--kubeconfig", "/root/admin.conf");
  expect([remote.exitCode, remote.stdout]).toEqual([
    8,
    expect.stringMatching(/network-environment.*\[drift\]\n +on a\n/),
  ]);
  await Promise.all([a.up(), b.up()]);
  await reportFrom(a, b);
});

test("an upgrade that cannot succeed is refused before anything is stored", async () => {
  const refusal = async (...args) => (await cluster("upgrade", "--yes", ...args)).cause.id;
  expect(await refusal("--to", "1.35.0")).toBe("version-skipped");
  expect(await refusal("--to", NEW, "--selector", "kubernetes.io/hostname=a")).toBe("version-skew");
  expect(await refusal("--to", NEW, "--etcd", "3.6.14")).toBe("cannot-follow");
  const loose = await admin.runPod(b);
  expect(await refusal("--to", NEW)).toBe("drain-would-lose-pods");
  await loose.remove();
  expect((await cluster("upgrade", "--to", NEW)).cause.id).toBe("not-confirmed");

  const { plan } = await succeed("upgrade", "--to", NEW, "--dry-run");
  expect([plan.controlPlanes, plan.workers]).toEqual([planes, workers].map((nodes) => nodes.map(({ name }) => name)));
  expect((await cluster("status")).rollout).toBeUndefined();
});

test("it outlives its terminal and its controller, and names the pod that a budget keeps", async () => {
  const labels = { app: "web" };
  const container = {
    name: "main",
    image: BUSYBOX_IMAGE,
    args: WEB_SERVER,
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  };
  const spread = {
    maxSkew: 1,
    topologyKey: "kubernetes.io/hostname",
    whenUnsatisfiable: "ScheduleAnyway",
    labelSelector: { matchLabels: labels },
  };
  // httpd ignores SIGTERM as process 1, so it serves on while kube-proxy takes it out.
  const spec = { terminationGracePeriodSeconds: 4, containers: [container], topologySpreadConstraints: [spread] };
  const budget = (name, app, limit) => ({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name },
    spec: { selector: { matchLabels: { app } }, maxUnavailable: limit },
  });
  const deployment = (name, replicas, podSpec) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name } }, spec: podSpec },
    },
  });
  await admin.apply(
    deployment("web", 2, spec),
    deployment("held", 1, {
      ...spec,
      terminationGracePeriodSeconds: 0,
      nodeSelector: { "kubernetes.io/hostname": "a" },
    }),
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name: "web" },
      spec: { selector: labels, ports: [{ port: 8080 }] },
    },
    budget("web", "web", 1),
    budget("held", "held", 0),
  );
  await admin.kubectl("wait", "--for=condition=Available", "--timeout=55s", "deployment/web", "deployment/held");
  await startClients();
  await admin.kubectl("cordon", "b");
  await b.write(
    BAD_KUBELET,
    `[Service]\nExecStartPre=/bin/sh -c '! /usr/local/bin/kubelet --version | grep -F ${NEW}'\n`,
  );
  await b.sh("systemctl daemon-reload");

  const backups = await rolloutBackups();
  const terminal = plane.start(["agent", "cluster", "upgrade", "--to", NEW, "--yes"]);
  await eventually("the first turn", async () => (await rolloutStatus()).step === "upgrade", 200_000);
  await terminal.kill();
  for (const node of planes) await node.sh("systemctl kill --signal=KILL node-agent-controller");
  await eventuallyPasses(
    "the drain of the first worker",
    async () =>
      expect((await rolloutStatus()).activity.join()).toMatch(
        /^a: draining, waiting for default\/held-.*disruption budget/,
      ),
    ROLLOUT_MS,
  );
  expect(await rolloutBackups()).toHaveLength(backups.length + 1);
  expect(await cordoned()).toEqual(["a", "b"]);
  expect((await admin.get("-n", "kube-system", "deployment", "coredns")).metadata.generation).toBe(2);

  await succeed("pause");
  expect(await cordoned()).toEqual(["b"]);
  await admin.kubectl("delete", "deployment/held", "poddisruptionbudget/held");
});

test("a worker that fails rolls back, and halts the rest", async () => {
  const { exitCode, cause } = await cluster("resume");
  expect([exitCode, cause.summary, cause.evidence.join()]).toEqual([
    6,
    expect.stringMatching(/halted at b: .*kubelet/),
    expect.stringContaining("was rolled back"),
  ]);
  await eventuallyPasses("the old kubelet", async () =>
    expect(await fleet("version")).toMatchObject({ "cp-1": NEW, a: NEW, b: OLD, ...(QUALIFYING && { c: OLD }) }),
  );
  expect(await cordoned()).toEqual(["b"]);
  // So a reboot would not try the new version either.
  await expectSettled(b);
  await b.sh(`rm ${BAD_KUBELET}; systemctl daemon-reload`);
});

test("a worker that joins meanwhile from an old bundle is upgraded from the one that lies on it", async () => {
  await makeBundle(lab, late, OLD, "/root/old.tar");
  await makeBundle(lab, late, NEW, `/var/cache/node-agent/${NEW}.tar`);
  await late.write("/etc/node-agent/config.toml", firstJoin);
  await late.override(NO_MIRROR);
  await Promise.all([late.up("--bundle", "/root/old.tar"), admin.routePods(late)]);
  workers.push(late);

  const { status } = await succeed("resume");
  expect([status.state, status.skipped]).toEqual(["done", []]);
  await eventuallyPasses("every version", async () =>
    expect(new Set(Object.values(await fleet("version")))).toEqual(new Set([NEW])),
  );
  expect(await cordoned()).toEqual(["b"]);
  expect(await admin.kubectl("get", "nodes", "-o", "jsonpath={.items[*].metadata.annotations}")).not.toMatch(
    /node-agent\/(task|cordoned)/,
  );
  expect((await admin.get("-n", "kube-system", "deployment", "coredns")).metadata.generation).toBe(2);

  for (const node of [plane, late]) {
    const { exitCode, stderr } = await node.agent("plan", "--check");
    expect([exitCode, stderr]).toEqual([
      0,
      expect.stringContaining(`is ${OLD} in the config, but ${NEW} from the cluster's upgrade wins`),
    ]);
  }
  expect((await succeed("upgrade", "--to", NEW)).plan.workers).toEqual([]);
});

test("no client of the Service saw an outage, and no acknowledged write was lost", async () => {
  for (const client of clients) await client.kill();
  const stored = (await admin.kubectl("get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}")).split(" ");
  const written = await linesOf("/root/written");
  expect([written.length > 20, (await linesOf("/root/served")).length > 20]).toEqual([true, true]);
  expect(written.filter((name) => !stored.includes(name))).toEqual([]);
  expect(await linesOf("/root/unserved")).toEqual([]);
  // A lone API server is away while it restarts.
  if (planes.length > 1) expect(await linesOf("/root/unwritten")).toEqual([]);
});

test("a bundle upgrades a live node by hand, and an older one is refused", async () => {
  await late.sh("agent rollback");
  expect(await late.sh("kubelet --version")).toContain(OLD);
  expect(actionsOf(await late.up("--retry", "--bundle", `/var/cache/node-agent/${NEW}.tar`))).toContain(
    "install artifact kubelet",
  );
  expect(await late.sh("kubelet --version")).toContain(NEW);
  expect((await late.failUp("--bundle", "/root/old.tar")).cause.id).toBe("bundle-unfit");

  await late.override({ ...NO_MIRROR, rollouts: { enabled: false } });
  await late.up();
  await reportFrom(late);
});

let [containers, firstTrust] = ["", ""];
const containerIds = () => admin.kubectl("get", "pods", "-A", "-o", "jsonpath={..containerID}");
const robotToken = async () => atob((await admin.get("secret", "robot")).data?.token ?? "");
const accepts = async (token) => {
  await plane.write(
    "/root/review.json",
    JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", spec: { token } }),
  );
  return (
    JSON.parse(await admin.kubectl("create", "-f", "/root/review.json", "-o", "json")).status.authenticated === true
  );
};
const readAs = (kubeconfig) => adminOf(plane, kubeconfig).kubectl("get", "secret", "kept", "-o", "jsonpath={.data.a}");

rotationTest("a rotation keeps the old CA while a node needs it, and can then be aborted", async () => {
  await admin.kubectl("uncordon", "b");
  await admin.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b");
  await plane.sh(`cp ${ADMIN_KUBECONFIG} /root/old.conf; cp -r ${PKI} /root/old-pki`);
  // The last run's test pod outlives that run by a moment.
  await admin.kubectl("wait", "--for=delete", "--namespace=kube-system", `pod/node-agent-proof-${late.name}`);
  await admin.kubectl("wait", "--for=condition=Ready", "--timeout=55s", "pods", "--all", "-A");
  [containers, firstTrust] = [await containerIds(), await caHashes(a)];

  const { exitCode, cause } = await cluster("rotate-ca", "--yes", "--max-unavailable", "3");
  expect([exitCode, cause.summary]).toEqual([6, expect.stringMatching(/halted at late: it still depends on a CA/)]);
  expect(await caHashes(a)).toStartWith("2\n");
  // Whoever knows only the old CA still works, in both directions.
  expect(await readAs("/root/old.conf")).toBe(btoa("b"));
  const pod = await admin.runPod(late);
  expect(await pod.exec("echo", "hello")).toBe("hello");
  await pod.remove();
  expect(await plane.agent("token", "create", "--control-plane")).toMatchObject({
    exitCode: 6,
    stderr: expect.stringContaining("the cluster's keys are being replaced"),
  });

  expect((await succeed("abort")).status.state).toBe("aborted");
  for (const node of [...planes, ...workers]) expect(await caHashes(node)).toBe(firstTrust);
  expect(await readAs("/root/old.conf")).toBe(btoa("b"));
});

rotationTest("every key is replaced, and the pods keep running", async () => {
  const annotations = { "kubernetes.io/service-account.name": "default" };
  await admin.apply({
    apiVersion: "v1",
    kind: "Secret",
    type: "kubernetes.io/service-account-token",
    metadata: { name: "robot", annotations },
  });
  const oldToken = await eventually("its token", robotToken);
  const { handOut } = await succeed(
    "rotate-ca",
    "--all",
    "--yes",
    "--grace",
    "5s",
    "--max-unavailable",
    "3",
    "--leave-behind",
    "late",
  );
  const { ca_hash: hash } = Bun.TOML.parse(await plane.sh("agent token create")).join;
  await plane.write("/root/before-rotation", (await rolloutBackups()).at(-2));
  expect(handOut.join()).toContain(hash);
  expect((await succeed("watch")).handOut).toEqual(handOut);
  expect(firstJoin).not.toContain(hash);

  for (const node of planes)
    for (const name of ["ca.crt", "ca.key", "front-proxy-ca.crt", "etcd/ca.crt", "sa.key", "sa.pub"]) {
      const [now, before] = [await node.read(`${PKI}/${name}`), await plane.read(`/root/old-pki/${name}`)];
      expect([name, now.includes(before.split("\n")[2]), now]).toEqual([
        name,
        false,
        await plane.read(`${PKI}/${name}`),
      ]);
    }
  const [writesWith] = /key-\w+/.exec(await plane.read(`${PKI}/encryption.yaml`));
  expect(await plane.read("/root/old-pki/encryption.yaml")).not.toContain(writesWith);
  expect(await plane.sh("etcdctl get /registry/secrets/default/kept | tr -dc '[:print:]'")).toContain(writesWith);
  await expect(readAs("/root/old.conf")).rejects.toThrow(/must be logged in|provide credentials/);
  const { data } = await admin.get("-n", "kube-system", "configmap", "extension-apiserver-authentication");
  expect(data["client-ca-file"]).toBe(await plane.read(`${PKI}/ca.crt`));
  expect(await containerIds()).toBe(containers);
  expect([await accepts(oldToken), await accepts(await robotToken())]).toEqual([false, true]);

  // CoreDNS has run since before the rotation, with the old CA.
  await admin.kubectl("create", "service", "clusterip", "after", "--tcp=80");
  const { clusterIP } = (await admin.get("service", "after")).spec;
  const pod = await admin.runPod(a);
  await eventuallyPasses(
    "the new name",
    async () => expect(await pod.exec("nslookup", "after.default.svc.cluster.local")).toContain(clusterIP),
    120_000,
  );
});

rotationTest(
  "a reboot with the old user-data does not bring the old CA back, and old join settings admit nobody",
  async () => {
    const trusted = await caHashes(plane);
    expect(await plane.read("/etc/node-agent/config.toml")).toContain(firstSecrets.pki.encryption_key);
    await Promise.all([plane.reboot(), b.reboot()]);
    expect((await plane.up()).warnings.join()).toContain("pki.ca was replaced");
    await b.up();
    for (const node of [plane, b]) expect(await caHashes(node)).toBe(trusted);

    await late.sh("agent reset --yes");
    expect((await late.failUp("--bundle", "/root/old.tar")).cause.id).toBe("ca-hash-mismatch");
    const oldCa = `ca = """\n${await plane.read("/root/old-pki/ca.crt")}"""`;
    await late.write("/etc/node-agent/config.toml", firstJoin.replace(/^ca_hash = .*/m, oldCa));
    expect((await late.failUp()).cause.summary).toBe("the CA under [join] has been replaced");
  },
);

test("the Node of a dead worker is deleted, once the config asks for that", async () => {
  await late.sh("agent reset --yes");
  expect(Object.keys(await fleet("state"))).toContain("late");
  for (const node of planes) {
    await node.override({ control_plane: { delete_dead_nodes_after: "2s" } });
    await node.up();
  }
  await eventuallyPasses(
    "the deletion",
    async () =>
      expect(Object.keys(await fleet("state"))).toEqual([...planes, ...workers.slice(0, -1)].map(({ name }) => name)),
    120_000,
  );
});

rotationTest("a backup from before the rotation restores, under the new keys", async () => {
  const trusted = await caHashes(plane);
  for (const other of planes.slice(1)) await other.remove();
  // The one that the second rotation took as its own first step.
  await plane.sh("agent etcd restore --yes $(cat /root/before-rotation)", { timeoutMs: 200_000 });
  expect([await caHashes(plane), await readAs(ADMIN_KUBECONFIG)]).toEqual([trusted, btoa("b")]);
  expect(await admin.kubectl("get", "services", "-o", "name")).not.toContain("after");
  const { data } = await admin.get("-n", "kube-system", "configmap", "extension-apiserver-authentication");
  expect(data["client-ca-file"]).toBe(await plane.read(`${PKI}/ca.crt`));
  await eventuallyPasses("the end of the restored rollout", async () =>
    expect((await rolloutStatus()).state).toBe("aborted"),
  );
  await eventually("a new token", async () => accepts(await robotToken()));
  await b.up();
});
