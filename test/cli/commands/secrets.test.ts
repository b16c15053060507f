import { expect, spyOn, test } from "bun:test";
import { statSync } from "node:fs";
import TOML from "@iarna/toml";
import { secrets } from "../../../agent/cli/commands/secrets.ts";
import { publicKeyHash } from "../../../agent/clients/certificates.ts";
import { pkiRules } from "../../../agent/config/rules/pki.ts";
import { bootstrapToken } from "../../../agent/config/schema/join.ts";
import { pki } from "../../../agent/config/schema/pki.ts";
import { PKI, temporaryNodes } from "../../resources/pki/node.ts";

const newNode = temporaryNodes();

async function printed(options) {
  const write = spyOn(process.stdout, "write").mockReturnValue(true);
  try {
    await secrets(options);
    return write.mock.calls.join("");
  } finally {
    write.mockRestore();
  }
}

test("the fragment is small, and is all that three control planes must share", async () => {
  const text = await printed({});
  const config = TOML.parse(text);
  const topology = { role: "control-plane", members: 3, externalEtcd: false, etcdTls: true };
  expect(pkiRules(pki.parse(config.pki), topology)).toEqual([]);
  expect(bootstrapToken.safeParse(config.control_plane.token).success).toBe(true);
  expect(text.length).toBeLessThan(3200);
});

test("--out writes three private files that belong together", async () => {
  const node = newNode();
  await printed({ out: node.at("/out") });
  const paths = ["control-plane", "etcd", "worker"].map((name) => `/out/${name}.toml`);
  const [plane, etcd, worker] = paths.map((path) => TOML.parse(node.read(path)));
  await node.up(plane.pki);
  expect(etcd).toMatchObject({ pki: { etcd_ca: { ...plane.pki.etcd_ca } } });
  expect(Object.keys(etcd.pki)).toEqual(["etcd_ca"]);
  expect(worker.join.token).toBe(plane.control_plane.token);
  expect(worker.join.ca_hash).toBe(publicKeyHash(node.certificate(`${PKI}/ca.crt`)));
  expect(paths.map((path) => statSync(node.at(path)).mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test("one existing file means that none is written", async () => {
  const node = newNode();
  node.write("/out/worker.toml", "mine");
  await expect(printed({ out: node.at("/out") })).rejects.toThrow("worker.toml exists");
  await expect(printed({ out: node.at("/out/worker.toml") })).rejects.toThrow("cannot write to");
  expect(node.files()).toEqual({ "/out/worker.toml": "mine" });
});

test("--json has only strings, and its token is not masked", async () => {
  const set = JSON.parse(await printed({ json: true, keyType: "RSA" }));
  expect(Object.values(set).filter((value) => typeof value !== "string")).toEqual([]);
  expect(bootstrapToken.safeParse(set.token).success).toBe(true);
  expect(set.ca_key).toStartWith("-----BEGIN RSA");
  expect(TOML.parse(set.control_plane_toml).pki.key_type).toBe("rsa");
}, 60_000);

test("an unknown key type is refused", async () => {
  await expect(printed({ keyType: "dsa" })).rejects.toThrow('no key type called "dsa"');
});
