import { expect, test } from "bun:test";
import { HEAT_PARAMS, imported, refusalOf, SECRET } from "../../support/foreign.ts";

const withLine = (line) => ({ "heat-params": `${HEAT_PARAMS}${line}\n` });

test("heat-params describe an etcd member with the certificates that are on its disk", async () => {
  const pair = { cert: "/srv/my certs/apiserver.pem", key: "/srv/my certs/apiserver-key.pem" };
  const { data, dropped } = await imported(withLine(""));
  expect(data).toEqual({
    role: "etcd",
    node: { ip: "10.0.0.5", name: "{{ip}}" },
    etcd: { discovery_url: `https://discovery.example/${SECRET}` },
    proxy: { http: `http://me:${SECRET}@proxy.example:3128` },
    pki: {
      etcd_ca: { cert: "/srv/my certs/ca.pem" },
      certificates: { "etcd-server": pair, "etcd-peer": pair, "etcd-client": pair },
    },
  });
  expect(dropped).toEqual(["TRUSTEE_PASSWORD"]);
});

test("the last value counts, an empty one is none, and TLS can be off", async () => {
  const { data, warnings } = await imported(withLine('TLS_DISABLED=True\nKUBE_NODE_IP=""'));
  expect([data.etcd.tls, data.pki, data.node.ip]).toEqual([false, undefined, undefined]);
  expect(warnings.join()).toContain("heat-params (TLS_DISABLED): etcd.tls: etcd speaks plain HTTP");
});

test.each([
  [String.raw`'/a$b\'`, String.raw`/a$b\/ca.pem`],
  [String.raw`"/a\$b\"c"`, '/a$b"c/ca.pem'],
  [String.raw`/a\ b"/c"'#d';`, "/a b/c#d/ca.pem"],
])("quotes are read as a shell would: %s", async (written, path) => {
  expect((await imported(withLine(`KUBE_CERTS_PATH=${written}`))).data.pki.etcd_ca.cert).toBe(path);
});

test.each([
  ['KUBE_NODE_IP="$(hostname -i)"', "heat-params: KUBE_NODE_IP: only a shell could"],
  ["KUBE_NODE_IP=`hostname`", "heat-params: KUBE_NODE_IP: only a shell could"],
  ["KUBE_NODE_IP=$KUBE_NODE_IP", "heat-params: KUBE_NODE_IP: only a shell could"],
  ["echo hello", "heat-params:9: expected NAME="],
  ['A="open', "heat-params:9: expected NAME="],
])("nothing is run or guessed: %s", async (line, message) => {
  expect(await refusalOf(withLine(line))).toStartWith(message);
});
