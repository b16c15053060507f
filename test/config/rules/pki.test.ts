import { expect, test } from "bun:test";
import { formatKey } from "../../../agent/config/problems.ts";
import { pkiRules } from "../../../agent/config/rules/pki.ts";
import { pki } from "../../../agent/config/schema/pki.ts";
import { isSecret, schemaAt } from "../../../agent/config/schema/walk.ts";
import { finishedLeaves, newCa, newLeaf } from "../../resources/pki/node.ts";

const [ca, other] = [await newCa(), await newCa()];
const leaf = await newLeaf(ca, {});
const SINGLE = { role: "control-plane", members: 1, externalEtcd: false, etcdTls: true };
const garbled = (label) => `-----BEGIN ${label}-----\nAAAA\n-----END ${label}-----`;
const problems = (config, topology) =>
  pkiRules(pki.parse(config), { ...SINGLE, ...topology }).map(({ path, message }) => `${formatKey(path)}: ${message}`);

test.each([
  ["nothing on a single node", {}, {}],
  ["paths, unopened", { ca: { cert: "/a.crt", key: "/a.key" } }, {}],
  ["only etcd's CA on an etcd member", { etcd_ca: ca }, { role: "etcd", members: 3 }],
  ["nothing on a member without TLS", {}, { role: "etcd", members: 3, etcdTls: false }],
  ["a keyless CA with its leaves", { ca: { cert: ca.cert }, certificates: await finishedLeaves(ca) }, {}],
  [
    "an external etcd's CA and client certificate",
    { etcd_ca: { cert: ca.cert }, certificates: { "apiserver-etcd-client": leaf } },
    { externalEtcd: true },
  ],
])("accepts %s", (_name, config, topology) => expect(problems(config, topology)).toEqual([]));

test.each([
  [
    /^pki: expected front_proxy_ca, service_account_key, encryption_key, etcd_ca,.*agent secrets/,
    { ca },
    { members: 3 },
  ],
  [/^pki: expected etcd_ca,/, {}, { role: "etcd", members: 3 }],
  [/^pki.etcd_ca: missing/, {}, { externalEtcd: true }],
  [/^pki.etcd_ca: .*: apiserver-etcd-client$/, { etcd_ca: { cert: ca.cert } }, { externalEtcd: true }],
  [/^pki.etcd_ca: .*: etcd-server, etcd-peer, etcd-client$/, { etcd_ca: { cert: ca.cert } }, { role: "etcd" }],
  [/^pki.ca.key: .*another's/, { ca: { ...ca, key: other.key } }, {}],
  [/^pki.ca.cert: .*does not parse/, { ca: { ...ca, cert: ca.cert + garbled("CERTIFICATE") } }, {}],
  [/^pki.ca.cert: .*may not sign/, { ca: leaf }, {}],
  [/^pki.service_account_key: /, { service_account_key: garbled("PRIVATE KEY") }, {}],
  [/^pki.certificates.admin.cert: .*another CA/, { ca: other, certificates: { admin: leaf } }, {}],
  [/^pki: a worker uses none/, { ca }, { role: "worker" }],
])("reports %p", (expected, config, topology) => {
  expect(problems(config, topology)).toEqual([expect.stringMatching(expected)]);
});

test("an encryption key has 32 bytes", () => {
  const accepts = (bytes) => pki.safeParse({ encryption_key: Buffer.alloc(bytes).toString("base64") }).success;
  expect([31, 32, 33].map(accepts)).toEqual([false, true, false]);
});

test.each(["ca.key", "certificates.admin.key", "service_account_key", "encryption_key"])("%s is secret", (key) => {
  expect(isSecret(schemaAt(pki, key.split(".")))).toBe(true);
});
