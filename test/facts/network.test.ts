import { expect, test } from "bun:test";
import { hasRouteTo, hostSubnets, readNetwork } from "../../agent/facts/network.ts";
import { fakeHost } from "../support/host.ts";
import { captured } from "./captured.ts";

test("reads this host's loopback from the real ip", async () => {
  const loopback = (await readNetwork()).interfaces.find(({ kind }) => kind === "loopback");
  expect(loopback.addresses).toContainEqual(expect.objectContaining({ ip: "127.0.0.1", prefix: 8 }));
});

test("a missing ip comes with the command that installs it", async () => {
  const probe = fakeHost({ "/etc/os-release": 'ID=rocky\nID_LIKE="rhel fedora"\n' }, { findProgram: () => undefined });
  await expect(readNetwork(probe)).rejects.toMatchObject({ exit: 3, remedy: "Run: dnf install -y iproute" });
});

test("the host's subnets include Docker's, but not the cluster's own", () => {
  const cidrs = hostSubnets(captured("leftovers").network).map(({ cidr }) => cidr);
  expect(cidrs).toEqual(["10.7.0.0/24", "172.17.0.0/16", "192.168.122.0/24"]);
});

test("a blackhole or an unreachable route is no route", () => {
  const { network } = captured("no-default");
  const ips = ["10.9.0.1", "10.9.9.1", "10.96.0.1", "fd00::1"];
  expect(ips.filter((ip) => hasRouteTo(network, ip))).toEqual(["10.9.0.1"]);
  expect(hasRouteTo(captured("multipath").network, "10.96.0.1")).toBe(true);
});
