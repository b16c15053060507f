import { expect, test } from "bun:test";
import { parseIptables } from "../../agent/facts/firewall/iptables.ts";
import { parseNftTable } from "../../agent/facts/firewall/nftables.ts";
import { droppedBy } from "../../agent/facts/firewall/rules.ts";

const packet = { hook: "input", family: 4, protocol: "tcp", port: 10250 };
const verdict = (policy, ...rules) =>
  droppedBy(
    parseIptables(
      ["*filter", `:INPUT ${policy} [0:0]`, ":own - [0:0]", ...rules.map((rule) => `-A ${rule}`), "COMMIT"].join("\n"),
      "iptables",
      4,
    ),
    packet,
  );

test.each([
  ["a port in a range", "INPUT -p tcp -m multiport --dports 22,10000:11000 -j ACCEPT"],
  ["a source that may be the cluster's", "INPUT -s 10.0.0.0/8 -j ACCEPT"],
  ["a match that is not understood", "INPUT -m set --match-set nodes src -j ACCEPT"],
  ["a chain that it may jump to", "INPUT -i eth1 -j own", "own -j ACCEPT"],
])("a packet is not called dropped past %s", (_name, ...rules) => {
  expect(verdict("DROP", ...rules)).toBeUndefined();
});

test("rules for other traffic neither let it in nor drop it", () => {
  const others = [
    "INPUT -i lo -j ACCEPT",
    "INPUT -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
    'INPUT -p udp -m comment --comment "a -j DROP" -j ACCEPT',
    "INPUT ! -s 127.0.0.0/8 -d 127.0.0.0/8 -j DROP",
  ];
  expect(verdict("DROP", ...others)).toBe("-P INPUT DROP");
  expect(verdict("ACCEPT", ...others)).toBeUndefined();
});

test("a drop counts only if the packet is sure to reach it", () => {
  expect(verdict("ACCEPT", "INPUT -j own", "own -j DROP")).toBe("-A own -j DROP");
  expect(verdict("ACCEPT", "INPUT -j own", "own -s 10.0.0.0/8 -j RETURN", "own -j DROP")).toBeUndefined();
});

test("nftables' sets of ports and its verdict maps are read", () => {
  const table = (...expr) =>
    parseNftTable([
      { chain: { family: "inet", table: "t", name: "in", hook: "input", type: "filter", policy: "drop" } },
      { rule: { chain: "in", handle: 2, expr } },
    ]);
  const ports = (...set) => ({
    match: { op: "==", left: { payload: { protocol: "tcp", field: "dport" } }, right: { set } },
  });
  expect(droppedBy(table(ports(22, { range: [10000, 11000] }), { accept: null }), packet)).toBeUndefined();
  expect(droppedBy(table(ports(22, 80), { accept: null }), packet)).toContain("policy");
  expect(
    droppedBy(
      table({ vmap: { key: { ct: { key: "state" } }, data: { set: [["established", { accept: null }]] } } }),
      packet,
    ),
  ).toContain("policy");
});
