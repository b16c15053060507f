import { expect } from "bun:test";
import { generateKey } from "../../agent/clients/certificates.ts";
import { createRequest } from "../../agent/clients/x509.ts";
import { actionsOf, agentNode, expectSettled, roleSettings } from "../lab/agent.ts";
import { instanceIds, trustSettings } from "../lab/cloud-identity.ts";
import { adminOf, BUSYBOX_IMAGE, eventually, eventuallyPasses } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const test = lab.sequence();
const plane = await agentNode(lab, "plane");
const admin = adminOf(plane);
const CONFIG = "/etc/node-agent/config.toml";
const REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

const userData = (flags = "") => plane.sh(`agent token create ${flags}`);
const tokenIn = (text) => /token = "(.*)"/.exec(text)[1];
const findings = async (node, only) =>
  JSON.parse((await node.agent("doctor", "--json", `--only=${only}`)).stdout).findings;

/** Asks with a new key, as the token's holder could from anywhere. Gives "Approved", or the reason for the denial. */
async function ask(token, name, annotations = {}) {
  const request = btoa(await createRequest(`system:node:${name}`, "system:nodes", await generateKey("p256")));
  const spec = {
    request,
    signerName: "kubernetes.io/kube-apiserver-client-kubelet",
    usages: ["digital signature", "client auth"],
  };
  const curl = ["curl", "-fsS", "--cacert", "/etc/kubernetes/pki/ca.crt", "--oauth2-bearer", token, "--json", "@-"];
  const input = JSON.stringify({ metadata: { generateName: "asked-", annotations }, spec });
  const { metadata } = JSON.parse(
    (await plane.run([...curl, `https://${plane.ip}:6443${REQUESTS}`], { input })).stdout,
  );
  const [{ type, reason }] = (await admin.waitFor(["csr", metadata.name], "jsonpath={.status.conditions[0]}")).status
    .conditions;
  return type === "Approved" ? type : reason;
}

async function cloudNode(name, cloud, text, identity) {
  const node = await agentNode(lab, name);
  const service = await lab.cloud({ cloud, ip: node.ip, userData: btoa(text), identity });
  await node.override({ cloud: { provider: cloud, metadata_url: service.url } });
  return Object.assign(node, { service });
}

test("the controller listens on no port, and may read no Secret", async () => {
  const { url, azureRoot } = await lab.verifiers();
  await plane.configure(roleSettings(lab, "control-plane"), {
    control_plane: { run: "units", machine_identity: trustSettings(url) },
    addons: { coredns: { enabled: false } },
    download: { ca: [lab.caPem, azureRoot] },
  });
  await plane.up();
  const pid = await plane.sh("systemctl show -P MainPID node-agent-controller");
  expect(await plane.sh("ss -Hlptun")).not.toContain(`pid=${pid},`);
  expect(await plane.sh(`grep CapEff /proc/${pid}/status; ls /proc/${pid}/root/etc/kubernetes/pki`)).toMatch(
    /^CapEff:\s+0+$/,
  );
  expect(await admin.kubectl("get", "secrets", "-A", "--as=node-agent-controller").catch(String)).toContain(
    "Forbidden",
  );
});

test("a name goes to the first key that asks, and never a control plane's", async () => {
  const token = tokenIn(await userData());
  const answers = await Promise.all([1, 2, 3].map(() => ask(token, "free")));
  expect(answers.sort()).toEqual(["Approved", "Reserved", "Reserved"]);
  expect(await ask(token, "plane")).toBe("NodeNameTaken");
});

test("a dead worker's name is given out once its Node and its pods are gone", async () => {
  const conditions = [{ type: "Ready", status: "Unknown" }];
  await admin.apply({ apiVersion: "v1", kind: "Node", metadata: { name: "dead" } });
  await admin.kubectl(
    "patch",
    "node",
    "dead",
    "--subresource=status",
    `--patch=${JSON.stringify({ status: { conditions } })}`,
  );
  const spec = { nodeName: "dead", containers: [{ name: "main", image: BUSYBOX_IMAGE }] };
  await admin.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "heir", finalizers: ["lab.test/hold"] }, spec });

  const answer = ask(tokenIn(await userData()), "dead");
  await eventually("the reason for the wait", async () =>
    (await admin.kubectl("get", "csr", "-oyaml")).includes("the pod default/heir of the last node"),
  );
  await admin.kubectl("patch", "pod", "heir", '--patch={"metadata":{"finalizers":null}}');
  expect(await answer).toBe("Approved");
  expect(await admin.kubectl("get", "node/dead", "pod/heir", "--ignore-not-found")).toBe("");
});

let worker: Awaited<ReturnType<typeof cloudNode>>;
let token = "";

test("a token for one name admits no other, and the refused node exits 6 with the reason", async () => {
  const text = await userData("--name Named");
  token = tokenIn(text);
  worker = await cloudNode("worker", "gce", text);
  await worker.write(CONFIG, "[node]\nlabels.own = 'yes'\n");
  await worker.write("/etc/node-agent/config.d/95-name.toml", "node.name = 'other'\n");
  const { exit, cause } = await worker.failUp();
  expect([exit, cause.summary]).toEqual([
    6,
    "the cluster refuses this node: the token is for the node named, not other",
  ]);

  await worker.write(
    "/etc/node-agent/config.d/95-name.toml",
    'runtime.registries."own.test" = { username = "a", password = "swordfish" }\n',
  );
  await worker.startUnit();
  expect(await ask(tokenIn(await userData()), "named")).toBe("NodeNameTaken");
});

test("the joined node keeps no token, and a config file with a secret is closed", async () => {
  const stored = JSON.parse(await worker.read("/var/lib/node-agent/user-data.json")).remembered.configs;
  expect(stored.map(({ content }) => atob(content))).toEqual([expect.not.stringContaining(token)]);
  expect(
    await worker.run(["grep", "-rlF", token, "/var/lib/node-agent", "/run/node-agent", "--exclude-dir=store"]),
  ).toEqual({ exitCode: 1, stdout: "", stderr: "" });
  expect(await worker.sh(`stat -c %a ${CONFIG} /etc/node-agent/config.d/95-name.toml; ls /var/lib/node-agent`)).toMatch(
    /^644\n600\n(?!.*join.key)/s,
  );
});

test("pods are kept from the metadata service that holds the token, also after a reboot, until one key allows it", async () => {
  const pod = await admin.runPod("named");
  const fetchFrom = (url) => pod.exec("wget", "-qO-", "-T2", "--header=Metadata-Flavor: Google", url).catch(String);
  const name = `${worker.service.url}/computeMetadata/v1/instance/name`;
  expect(await findings(worker, "metadata-blocked")).toEqual([]);
  expect(await fetchFrom(name)).toContain("timed out");
  expect(await fetchFrom(await lab.mirror.publish("beside", "other ports answer"))).toBe("other ports answer");

  // Doctor names a pod only while it dials.
  await eventuallyPasses("doctor to name the pod", async () => {
    const [, [found]] = await Promise.all([
      pod.exec("timeout", "5", "wget", name).catch(String),
      findings(worker, "metadata-blocked"),
    ]);
    expect(found.summary).toContain(`default/${pod.name}`);
  });

  await worker.sh("systemctl disable node-agent");
  await worker.reboot();
  await eventually("the kubelet", () => worker.sh("systemctl is-active kubelet"));
  const [rule, kubelet] = (
    await worker.sh("systemctl show -P ActiveEnterTimestampMonotonic node-agent-metadata kubelet")
  ).split(/\s+/);
  expect(Number(rule)).toBeWithin(1, Number(kubelet));
  await eventually("the pod", () => pod.exec("echo", "running"));
  expect(await fetchFrom(name)).toContain("timed out");

  await worker.write("/etc/node-agent/config.d/96-open.toml", "cloud.pod_access = true\n");
  expect(actionsOf(await worker.up())).toContain("remove node-agent-metadata.service");
  expect(await fetchFrom(name)).toBe("pool-1");
  await worker.service.stop();
  await expectSettled(worker);
});

test("the token is spent, even once its Node is gone", async () => {
  await worker.remove();
  await admin.kubectl("delete", "node", "named");
  expect(await ask(token, "named")).toBe("TokenUsed");
  await userData("--control-plane");
  const { tokens } = JSON.parse(await plane.sh("agent token list --json"));
  expect(new Set(tokens.map(({ admits }) => admits))).toEqual(new Set(["any worker", "control planes", "named, once"]));
  expect((await plane.agent("token", "create", "--name=plane")).stderr).toContain("plane is a control plane");
});

async function joinByIdentity(cloud) {
  const text = await userData("--machine-identity --format cloud-config");
  const node = await cloudNode(cloud, cloud, text, { serial: 7 });
  await node.up();
  expect(await plane.journal("node-agent-controller")).toMatch(
    new RegExp(`${cloud} joins from ${cloud}/.*/${instanceIds(7)[cloud]}`),
  );
  expect(await node.exists("/etc/systemd/system/node-agent-metadata.service")).toBe(false);
  return { node, text };
}

test.each(["gce", "azure"])("on %s a worker joins by its machine's identity", async (cloud) => {
  await (await joinByIdentity(cloud)).node.remove();
});

test("on aws too, and the token alone, a replay, a foreign machine and a second use are refused", async () => {
  const { node, text } = await joinByIdentity("aws");
  const { items } = await admin.get("csr");
  const proofs = items.map(({ metadata }) => metadata.annotations ?? {});
  const replayed = proofs.find((each) => each["node-agent/machine-identity"]?.includes('"aws"'));
  expect([await ask(tokenIn(text), "alone"), await ask(tokenIn(text), "replayed", replayed)]).toEqual([
    "ProofRefused",
    "ProofRefused",
  ]);

  await using other = await cloudNode("other", "aws", text, { serial: 8, foreign: true });
  const { exit, cause } = await other.failUp();
  expect([exit, cause.summary]).toEqual([6, expect.stringContaining("the cluster does not trust the role")]);
  // A fresh proof from the joined machine's metadata service is all that a pod there could get.
  await other.override({ cloud: { provider: "aws", metadata_url: node.service.url } });
  expect((await other.failUp()).cause.summary).toContain("has already joined, as aws");
  await node.remove();
});

test("doctor reports a policy that nothing enforces, and a backup that fails or is overdue", async () => {
  // This puts off the timer's first backup until after the test.
  await plane.sh("systemctl stop node-agent-backup.timer; systemctl start node-agent-backup node-agent-backup.timer");
  const ids = async () => (await findings(plane, "network-policies-*,backup-*,join-*")).map(({ id }) => id).sort();
  expect(await ids()).toEqual([]);
  await admin.apply({
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "own" },
    spec: { podSelector: {} },
  });
  await plane.sh("touch -d '7 hours ago' /etc/systemd/system/node-agent-backup.timer; rm -rf /var/backups/etcd");
  expect(await ids()).toEqual(["backup-overdue", "network-policies-unenforced"]);
  await admin.kubectl("delete", "networkpolicy", "own");
  await plane.sh("mkdir -p /var/backups; touch /var/backups/etcd; ! systemctl start node-agent-backup");
  expect(await findings(plane, "backup-*")).toMatchObject([
    {
      id: "backup-failing",
      evidence: expect.arrayContaining([expect.stringContaining("/var/backups/etcd is a file")]),
    },
  ]);
  await plane.sh("rm /var/backups/etcd; systemctl start node-agent-backup");
  expect(await ids()).toEqual([]);
});
