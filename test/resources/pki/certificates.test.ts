import { afterEach, expect, setSystemTime, test } from "bun:test";
import { X509Certificate } from "node:crypto";
import { chmodSync, mkdirSync, readlinkSync, statSync } from "node:fs";
import { namesOf } from "../../../agent/clients/certificates.ts";
import { parseKubeconfig } from "../../../agent/config/kubeconfig.ts";
import { readAdminAccess } from "../../../agent/resources/pki/access.ts";
import { API_NAMES, DAY_MS, finishedLeaves, newCa, newLeaf, PKI, temporaryNodes } from "./node.ts";

const newNode = temporaryNodes();
const KUBELET = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const APISERVER = `${PKI}/apiserver.crt`;
const admins = (node) => ["super-admin", "admin"].map((name) => node.at(`/etc/kubernetes/${name}.conf`));
const inDays = (days) => setSystemTime(Date.now() + days * DAY_MS);
afterEach(() => setSystemTime());

test.each([
  ["p256", "ec"],
  ["rsa", "rsa"],
])(
  "%s certificates pass OpenSSL's strict check, and a second run changes nothing",
  async (key_type, algorithm) => {
    const node = newNode();
    await node.up({ key_type });
    const verify = (ca, purpose, ...rest) =>
      expect(node.openssl("verify", "-x509_strict", "-CAfile", ca, "-purpose", purpose, ...rest)).toContain("OK");
    verify("ca.crt", "sslserver", "-verify_ip", "fd00::10", "-verify_hostname", "kubernetes.default", "apiserver.crt");
    verify("ca.crt", "sslclient", "apiserver-kubelet-client.crt", node.at(KUBELET));
    verify("front-proxy-ca.crt", "sslclient", "front-proxy-client.crt");
    verify("etcd/ca.crt", "sslserver", "-verify_ip", "127.0.0.1", "etcd/server.crt", "etcd/peer.crt");
    verify("etcd/ca.crt", "sslclient", "etcd/peer.crt", "etcd/healthcheck-client.crt", "apiserver-etcd-client.crt");
    expect(node.certificate(APISERVER).publicKey.asymmetricKeyType).toBe(algorithm);
    expect((await node.up({ key_type })).changed).toEqual([]);
  },
  60_000,
);

test("plan on an empty node writes nothing, and names what up then does", async () => {
  const node = newNode();
  const planned = await node.plan();
  expect(node.files()).toEqual({});
  expect(planned.map(({ id }) => id).sort()).toEqual((await node.up()).changed.map(node.at));
  expect(await node.plan()).toEqual([]);
});

test("only certificates and public keys are readable by all, and a loosened key is closed again", async () => {
  const node = newNode();
  await node.up();
  chmodSync(node.at(`${PKI}/ca.key`), 0o644);
  chmodSync(node.at(`${PKI}/etcd/ca.crt`), 0o600);
  const before = node.files();
  await node.up();
  expect(node.files()).toEqual(before);
  for (const path of Object.keys(before))
    expect([path, statSync(node.at(path)).mode & 0o777]).toEqual([path, /\.(crt|pub)$/.test(path) ? 0o644 : 0o600]);
  expect(readlinkSync(node.at(KUBELET))).toEndWith("/kubelet-client-issued.pem");
});

test("etcd's user may pass through directories that were made under a strict umask, but not list them", async () => {
  const node = newNode();
  const directories = ["/etc/kubernetes", PKI, `${PKI}/etcd`].map(node.at);
  mkdirSync(directories.at(-1), { recursive: true, mode: 0o700 });
  await node.up();
  const modes = [node.at("/etc"), ...directories].map((path) => statSync(path).mode & 0o777);
  expect(modes).toEqual([0o700, 0o701, 0o701, 0o701]);
  expect((await node.up()).changed).toEqual([]);
});

test.skipIf(process.geteuid() !== 0)("etcd's user owns its two keys and no other (needs root)", async () => {
  const node = newNode("nobody");
  await node.up();
  const owned = Object.keys(node.files()).filter((path) => statSync(node.at(path)).uid !== 0);
  expect(owned.sort()).toEqual([`${PKI}/etcd/peer.key`, `${PKI}/etcd/server.key`]);
  expect((await node.up()).changed).toEqual([]);
});

test("an owner that does not exist yet is no obstacle to plan, and is named by up", async () => {
  const node = newNode("no-such-user");
  expect((await node.plan()).length).toBeGreaterThan(0);
  await expect(node.up()).rejects.toThrow("no user called no-such-user");
});

test("a name that is added or dropped reissues that certificate alone; another spelling does not", async () => {
  const node = newNode();
  await node.up();
  expect((await node.up({}, { apiNames: [...API_NAMES, "CP1", "fd00:0::10"] })).changed).toEqual([]);
  expect((await node.up({}, { apiNames: [...API_NAMES, "*.example.com"] })).reasons).toEqual({
    [APISERVER]: "its certificate does not cover *.example.com",
  });
  expect((await node.up()).reasons).toEqual({ [APISERVER]: "its certificate still names *.example.com" });
  expect(namesOf(node.certificate(APISERVER))).toEqual(API_NAMES);
});

test("damaged files, and a pair that a kill left mismatched, are replaced", async () => {
  const node = newNode();
  await node.up();
  node.write(`${PKI}/apiserver.key`, (await newCa()).key);
  node.write(`${PKI}/etcd/peer.crt`, "");
  node.write("/etc/kubernetes/scheduler.conf", "{ broken");
  expect((await node.up()).reasons).toEqual({
    [APISERVER]: "its certificate does not match its key",
    [`${PKI}/etcd/peer.crt`]: "its certificate is damaged",
    "/etc/kubernetes/scheduler.conf": "its certificate is damaged",
  });
  expect(await node.plan()).toEqual([]);
});

test("certificates are renewed in their last 30 days, and the kubelet's only once it has expired", async () => {
  const node = newNode();
  await node.up();
  inDays(334);
  expect((await node.up()).changed).toEqual([]);
  inDays(2);
  const { changed } = await node.up();
  expect(changed).toHaveLength(11);
  expect(changed).not.toContain(KUBELET);
  inDays(30);
  expect((await node.up()).changed).toEqual([KUBELET]);
});

test("a working certificate that someone else put in place stays, whatever else it names", async () => {
  const node = newNode();
  await node.up();
  const names = "DNS:cp1,DNS:*.default,DNS:extra,IP:10.0.0.10,IP:fd00::10";
  node.openssl(
    ...["req", "-x509", "-CA", "ca.crt", "-CAkey", "ca.key", "-key", "apiserver.key", "-out", "apiserver.crt"],
    ...["-subj", "/CN=theirs", "-days", "90", "-addext", `subjectAltName=${names}`],
  );
  expect((await node.up()).changed).toEqual([]);
});

test("a kubeconfig follows its server without a new certificate", async () => {
  const node = newNode();
  await node.up();
  const before = parseKubeconfig(node.read("/etc/kubernetes/admin.conf"));
  expect((await node.up({}, { adminServer: "https://new:443" })).changed).toEqual(["/etc/kubernetes/admin.conf"]);
  expect(parseKubeconfig(node.read("/etc/kubernetes/admin.conf"))).toEqual({ ...before, server: "https://new:443" });
  expect(before.ca).toBe(node.read(`${PKI}/ca.crt`));
  const { cert } = await readAdminAccess(admins(node));
  expect(new X509Certificate(cert).subject).toBe("O=system:masters\nCN=kubernetes-super-admin");
});

test("finished certificates need no CA key, and the agent then uses admin", async () => {
  const [node, ca] = [newNode(), await newCa()];
  const config = { ca: { cert: ca.cert }, certificates: await finishedLeaves(ca) };
  const { stored, reasons } = await node.up(config);
  expect(node.files()).not.toHaveProperty([`${PKI}/ca.key`]);
  expect(node.read(APISERVER)).toBe(config.certificates.apiserver.cert);
  expect((await readAdminAccess(admins(node))).key).toBe(config.certificates.admin.key);
  expect(JSON.stringify([stored, reasons])).not.toContain("PRIVATE KEY");
  expect((await node.up(config)).changed).toEqual([]);
  expect((await node.up()).changed).toEqual([]);

  const rotated = await newLeaf(ca, { commonName: "system:node:cp1", organization: "system:nodes" });
  node.write(KUBELET, rotated.cert + rotated.key);
  expect((await node.up(config)).changed).toEqual([]);
  inDays(340);
  expect((await node.up(config)).warnings.join()).toContain("pki.certificates.apiserver expires on");
});

const SERVING = { names: API_NAMES, usages: ["server"] };
test.each([
  ["does not cover fd00::10", "apiserver", (ca) => newLeaf(ca, { ...SERVING, names: API_NAMES.slice(0, 3) })],
  ["does not allow server", "apiserver", (ca) => newLeaf(ca, { names: API_NAMES })],
  ["is from another CA", "apiserver", async () => newLeaf(await newCa(), SERVING)],
  ["expired on", "apiserver", (ca) => newLeaf(ca, SERVING, -0.01)],
  ["does not match its key", "apiserver", async (ca) => ({ ...(await newLeaf(ca, SERVING)), key: ca.key })],
  ["is for someone, not system:kube-scheduler", "scheduler", (ca) => newLeaf(ca, {})],
  ["lacks the group O=system:nodes", "kubelet", (ca) => newLeaf(ca, { commonName: "system:node:cp1" })],
])("a supplied certificate that %s is refused before anything is written", async (fault, name, make) => {
  const [node, ca] = [newNode(), await newCa()];
  const config = { ca, certificates: { [name]: await make(ca) } };
  await expect(node.up(config)).rejects.toThrow(`pki.certificates.${name} ${fault}`);
  expect(node.files()).toEqual({});
});

test("a CA found without its key is refused, with every certificate that is missing", async () => {
  const node = newNode();
  node.write(`${PKI}/ca.crt`, (await newCa()).cert);
  const failure = await node.up().catch((error) => error);
  expect([failure.id, failure.exit, failure.evidence.length]).toEqual(["pki-cannot-issue", 2, 5]);
  expect(Object.keys(node.files())).toEqual([`${PKI}/ca.crt`]);
});

test("a CA outlasts the correction of a clock that was ahead, and its certificates are issued again", async () => {
  const node = newNode();
  inDays(200);
  await node.up();
  const ca = node.read(`${PKI}/ca.crt`);
  setSystemTime();
  expect((await node.up()).reasons[APISERVER]).toContain("is not valid until");
  expect(node.read(`${PKI}/ca.crt`)).toBe(ca);
  expect(node.openssl("verify", "-CAfile", "ca.crt", "apiserver.crt", node.at(KUBELET))).toContain("OK");
});
