// A control plane with a virtual IP, people's kubeconfigs and backups in a bucket. `make qualify` adds two more.
import { test as bunTest, expect } from "bun:test";
import { certificatesIn, expiryOf } from "../../agent/clients/certificates.ts";
import { agentNode, expectSettled, roleSettings, toml } from "../lab/agent.ts";
import { HAS_CONDA } from "../lab/build/conda.ts";
import { packageSettings } from "../lab/day-two.ts";
import { adminOf, eventually, eventuallyPasses } from "../lab/index.ts";
import { askStore, KEY_ID, SECRET, startObjectStore, storeUrl } from "../lab/object-store.ts";
import { useLab } from "../lab/shared.ts";
import { QUALIFYING } from "../support/sample.ts";

const lab = await useLab();
const test = lab.sequence();
const withStore = HAS_CONDA ? test : (name, body) => bunTest.skip(`${name} (needs micromamba)`, body);
const VIP = "10.77.0.230";
const ETCD = "/etc/kubernetes/pki/etcd";
const UPLOAD = "systemctl start node-agent-backup || { journalctl -u node-agent-backup; exit 1; }";

const plane = await agentNode(lab, "plane");
const store = await lab.node("store", { containerd: "none", images: false });
const others = [];
const admin = adminOf(plane);
const endpoint = storeUrl(store);
const settings = { control_plane: { run: "units", virtual_ip: VIP }, addons: { coredns: { enabled: false } } };
const holds = async (node) => (await node.sh("ip -o addr")).includes(`${VIP}/32`);
const s3 = (path, ...args) => askStore(store, path, ...args);
const uploads = async (node) =>
  JSON.parse(await node.sh("agent etcd backups --json")).backups.flatMap(({ location }) =>
    location.startsWith("s3:") ? [location] : [],
  );

test("a virtual IP that something else holds is refused, and a free one is the endpoint from the first boot", async () => {
  await plane.configure(roleSettings(lab, "control-plane"), settings);
  await plane.write(
    "/etc/node-agent/config.d/60-packages.toml",
    toml(await packageSettings(lab, plane), { packages: { install: ["age"] } }),
  );
  await store.sh(`ip addr add ${VIP}/32 dev eth0`);
  const { cause } = await plane.failUp();
  expect([cause.id, await plane.exists("/etc/kubernetes/pki")]).toEqual(["virtual-ip-taken", false]);
  await store.sh(`ip addr del ${VIP}/32 dev eth0`);
  await plane.sh("ip neigh flush all");

  await plane.up();
  expect([await holds(plane), Bun.TOML.parse(await plane.sh("agent token create")).join.endpoint]).toEqual([
    true,
    `${VIP}:6443`,
  ]);
  expect((await admin.get("node", "plane")).status.addresses[0].address).toBe(plane.ip);
  await expectSettled(plane);
});

test("the address follows the API server's health", async () => {
  await plane.sh("systemctl stop kube-apiserver");
  await eventually("the address to go", async () => !(await holds(plane)));
  await plane.sh("systemctl start kube-apiserver");
  await eventually("the address to come back", () => holds(plane));
});

test("a person's kubeconfig has their name, groups, role and lifetime", async () => {
  await admin.kubectl("create", "namespace", "team");
  await plane.sh(
    "agent kubeconfig --user '#zoë, o=x' --group a --group b --ttl 1h --role edit --namespace team --out /root/person",
  );
  const person = adminOf(plane, "/root/person");
  const { username, groups } = JSON.parse(await person.kubectl("auth", "whoami", "-o", "json")).status.userInfo;
  expect([username, groups, await plane.sh("stat -c %a /root/person")]).toEqual([
    "#zoë, o=x",
    ["a", "b", "system:authenticated"],
    "600",
  ]);
  await eventually("the binding", () => person.kubectl("create", "configmap", "theirs"));
  await expect(person.kubectl("get", "pods", "-n", "default")).rejects.toThrow("forbidden");
  const [certificate] = certificatesIn(
    atob(/client-certificate-data: (\S+)/.exec(await plane.read("/root/person"))[1]),
  );
  expect(Math.round((expiryOf(certificate) - Date.now()) / 1_800_000)).toBe(2);

  const demoted = await plane.sh("agent kubeconfig --user '#zoë, o=x' --role view --namespace team --json");
  expect(JSON.parse(demoted).bindings).toEqual([expect.stringMatching(/^rolebinding.*:view:.* -n team$/)]);
  await eventuallyPasses("the lesser role", () =>
    expect(person.kubectl("delete", "configmap", "theirs", "--dry-run=server")).rejects.toThrow("forbidden"),
  );

  const refusal = async (...args) => (await plane.agent("kubeconfig", ...args)).stderr;
  expect(await refusal("--user", "a", "--group", "system:masters")).toContain("the cluster's own");
  expect(await refusal("--user", "a", "--ttl", "forever")).toContain("10m to 365d");
  expect(await refusal("--oidc")).toContain("has no login");
});

withStore("the timer uploads a backup that only the private key opens, and keeps the cluster's last two", async () => {
  await startObjectStore(store);

  const recipients = await plane.sh("age-keygen -o /root/key.txt 2>/dev/null; age-keygen -y /root/key.txt");
  const bucket = {
    bucket: "backups",
    prefix: "site",
    endpoint,
    access_key_id: KEY_ID,
    secret_access_key: SECRET,
    recipients,
    keep: 2,
  };
  await plane.override({ etcd: { backup: { s3: bucket } } });
  await plane.up();
  await plane.sh(UPLOAD);
  const [first] = await uploads(plane);
  // In the same second, another upload would have the same name.
  await plane.sh(`sleep 1; ${UPLOAD}`);
  expect(await uploads(plane)).toEqual([first]);

  await s3(first.replace("s3://", ""), "-o /root/upload.age");
  await plane.upload(`${store.root}/root/upload.age`, "/root/upload.age");
  expect(
    await plane.sh("grep -c 'PRIVATE KEY' /root/upload.age || true; age -d -i /root/key.txt /root/upload.age | tar -t"),
  ).toMatch(/^0\nsnapshot.db\npki\/ca.key\n.*config.toml/s);

  await s3(`backups/${first.split("/").slice(3, -1).join("/")}/notes.txt`, "-X PUT -d mine");
  await admin.kubectl("create", "secret", "generic", "kept", "--from-literal=a=b");
  for (const host of ["renamed", "plane"]) await plane.sh(`sleep 1; hostname ${host}; agent etcd snapshot --upload`);
  expect((await uploads(plane)).map((url) => /Z-(\w+)/.exec(url)[1])).toEqual(["renamed", "plane"]);
  expect(await s3("backups?list-type=2")).toContain("notes.txt");
});

withStore("a bare snapshot pushes out no whole backup, and goes out while etcd takes no writes", async () => {
  const before = await uploads(plane);
  const alarm = (action) =>
    plane.sh(`curl -fsS --cacert ${ETCD}/ca.crt --cert ${ETCD}/healthcheck-client.crt --key ${ETCD}/healthcheck-client.key \
      https://127.0.0.1:2379/v3/maintenance/alarm -d '{"action":"${action}","alarm":"NOSPACE","memberID":"1"}'`);
  await alarm("ACTIVATE");
  // Backups are listed by their names, which have the time in seconds.
  const { uploaded } = JSON.parse(await plane.sh("sleep 1; agent etcd snapshot --bare --upload --json"));
  await alarm("DEACTIVATE");
  expect([uploaded, await uploads(plane)]).toEqual([expect.stringMatching(/\.db\.age$/), [...before, uploaded]]);
  const { stderr } = await plane.agent("etcd", "restore", "--identity", "/root/key.txt", "s3://backups/site");
  expect(stderr).toContain("lacks the cluster's keys");
  await s3(uploaded.replace("s3://", ""), "-X DELETE");
});

withStore("an upload that is cut leaves no backup, deletes none, and is cleared away by the next", async () => {
  const before = await uploads(plane);
  const unfinished = async () => (await s3("backups?uploads=")).includes("<UploadId>");
  const rule = "OUTPUT -p tcp --dport 8333 -m length --length 1200:65535 -j DROP";
  await plane.sh(`iptables -I ${rule}`);
  const cut = plane.start(["agent", "etcd", "snapshot", "--upload"]);
  await eventually("the upload to begin", unfinished);
  await plane.sh("pkill --signal KILL --full '^agent etcd snapshot'");
  await cut.kill();
  await plane.sh(`iptables -D ${rule}`);
  expect(await uploads(plane)).toEqual(before);

  await plane.sh("etcdctl del /node-agent/upload; agent etcd snapshot --upload");
  expect([(await uploads(plane))[0], await unfinished()]).toEqual([before[1], false]);
});

if (QUALIFYING) {
  test("once its holder is cut off, another control plane takes the address", async () => {
    for (const name of ["two", "three"]) {
      const node = await agentNode(lab, name);
      await node.write("/etc/node-agent/config.toml", await plane.sh("agent token create --control-plane"));
      await node.override(await packageSettings(lab, node));
      await node.up();
      others.push(node);
    }
    expect(await Promise.all([plane, ...others].map(holds))).toEqual([true, false, false]);
    await plane.sh("ip link set eth0 down");
    const cutAt = performance.now();
    await eventually("the API", () => adminOf(others[0]).kubectl("get", "nodes", "--request-timeout=1s"));
    console.log(`kubectl worked again after ${((performance.now() - cutAt) / 1000).toFixed(1)} s`);
    expect((await Promise.all(others.map(holds))).filter(Boolean)).toHaveLength(1);
  });
}

withStore("a new machine restores the cluster with only the private key and access to the bucket", async () => {
  const [key, before] = [
    await plane.read("/root/key.txt"),
    (await s3("backups?list-type=2")).match(/etcd-[^<]*\.age/g),
  ];
  for (const node of [plane, ...others]) await node.remove();
  const fresh = await agentNode(lab, "fresh");
  await fresh.write("/etc/node-agent/config.d/60-packages.toml", toml(await packageSettings(lab, fresh)));
  await fresh.write("/root/key.txt", `\uFEFF${key.replaceAll("\n", "\r\n")}`, 0o600);
  await fresh.write("/root/other.txt", await (await import("age-encryption")).generateIdentity(), 0o600);
  const env = { AWS_ACCESS_KEY_ID: KEY_ID, AWS_SECRET_ACCESS_KEY: SECRET, AWS_ENDPOINT_URL: endpoint };
  const restore = (identity) =>
    fresh.run(["agent", "etcd", "restore", "--yes", "--identity", identity, "s3://backups/site"], {
      env,
      timeoutMs: 200_000,
    });

  const refused = await restore("/root/other.txt");
  expect([refused.exitCode, refused.stderr, await fresh.exists("/etc/node-agent/config.toml")]).toEqual([
    2,
    expect.stringContaining("cannot be decrypted"),
    false,
  ]);
  const { exitCode, stderr } = await restore("/root/key.txt");
  expect(exitCode, stderr).toBe(0);
  expect([(await adminOf(fresh).get("secret", "kept")).data.a, await holds(fresh)]).toEqual([btoa("b"), true]);
  await expectSettled(fresh);

  // It uploads into a folder of its own, so a drill deletes nothing of the cluster that it came from.
  await fresh.sh(UPLOAD);
  const after = (await s3("backups?list-type=2")).match(/etcd-[^<]*\.age/g);
  expect([after.length, before.filter((name) => !after.includes(name))]).toEqual([before.length + 1, []]);

  const extra = toml({ node: { labels: { from: "s3" } } });
  await store.write("/root/extra.toml", extra);
  await s3("backups/extra.toml", "-T /root/extra.toml");
  const include = async (suffix) => {
    await fresh.override({ include: `s3://backups/extra.toml?endpoint=${endpoint}${suffix}` });
    return fresh.run(["agent", "plan"], { env });
  };
  expect((await include("")).stderr).toContain("expected an https endpoint");
  expect((await include(`#sha256=${Bun.SHA256.hash(extra, "hex")}`)).stdout).toContain("from=s3");
  const mistyped = { bucket: "backups", recipients: `age1${"q".repeat(58)}` };
  await fresh.override({ etcd: { backup: { s3: mistyped } } });
  expect((await fresh.agent("validate")).stderr).toContain("exactly as age-keygen printed it");
});
