import { expect } from "bun:test";
import { actionsOf, agentNode, roleSettings } from "../lab/agent.ts";
import { changeAddress } from "../lab/day-two.ts";
import { eventuallyPasses } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";

const lab = await useLab();
const test = lab.sequence();
const SMALL = { containerd: "none", images: false };
const [a, b, c] = [
  await agentNode(lab, "a", SMALL),
  await agentNode(lab, "b", SMALL),
  await agentNode(lab, "c", SMALL),
];
const all = [a, b, c];
await a.sh("agent secrets --out /root/secrets");
const secrets = Bun.TOML.parse(await a.read("/root/secrets/etcd.toml"));
const addresses = Object.fromEntries(all.map(({ name, ip }) => [name, ip]));

const configure = (node, listed, etcd = {}) =>
  node.configure(roleSettings(lab, "etcd"), secrets, {
    etcd: { members: listed.map(({ name }) => `${name}=${addresses[name]}`), ...etcd },
  });
const report = async (node) => JSON.parse(await node.sh("agent etcd members --json"));
const voters = async (node) =>
  (await report(node)).members.flatMap(({ name, role, healthy }) => (healthy && role !== "learner" ? name : []));
const loseData = (node) => node.sh("systemctl stop etcd; rm -r /var/lib/etcd");

test("a join that is killed at each of its steps is finished by the next run", async () => {
  await configure(a, [a]);
  await a.up();
  await a.sh("etcdctl put kept yes");
  await configure(b, [a, b]);
  for (const step of ["etcd member add created", "etcd.service started"]) {
    const killedAtStep = `exec agent up --verbose 2> >(grep -q "${step}" && kill -KILL $$)`;
    expect(await b.sh(`bash -c '${killedAtStep}' || echo $?`)).toBe("137");
  }
  await b.up();
  await configure(c, all);
  await c.up();
  expect(await voters(a)).toEqual(["a", "b", "c"]);
  expect(await c.sh("etcdctl get kept --print-value-only")).toBe("yes");
  expect(await a.sh("agent etcd members")).toEndWith("The quorum survives 1 more failure.");
});

test("changed and renewed on all three at once, no two members are down together", async () => {
  for (const command of [["up"], ["certs", "renew"]]) {
    const since = Date.now() * 1000;
    for (const node of all) await configure(node, all, { flags: { "max-txn-ops": 200 } });
    const runs = await Promise.all(all.map((node) => node.agent(...command, "--json")));
    expect(runs.map(({ stdout }) => actionsOf(JSON.parse(stdout)))).toEqual(
      Array(3).fill(expect.arrayContaining(["restart etcd.service"])),
    );

    const downtime = async (node) => {
      const lines = (await node.sh("journalctl --sync; journalctl -u etcd -o json"))
        .split("\n")
        .map((line) => JSON.parse(line));
      const when = (text) =>
        Number(lines.findLast(({ MESSAGE }) => String(MESSAGE).includes(text)).__REALTIME_TIMESTAMP);
      return [when("Stopping etcd"), when("ready to serve client requests")];
    };
    const moments = [since, ...(await Promise.all(all.map(downtime))).sort(([x], [y]) => x - y).flat()];
    expect(moments).toEqual(moments.toSorted((x, y) => x - y));
  }
  expect(await a.sh("etcdctl get /node-agent/turn")).toBe("");
});

test("after a reboot, etcd's unit does not start on an empty directory", async () => {
  await loseData(c);
  await c.sh("install -d /var/lib/etcd");
  await c.reboot();
  expect((await c.run(["systemctl", "start", "etcd"])).stderr).toContain("Assertion failed");
});

test("while one member is down, another is neither restarted nor removed", async () => {
  const invocation = await a.invocation("etcd");
  await configure(a, all, { flags: { "max-txn-ops": 300 }, quorum_timeout: "2s" });
  expect((await a.failUp()).cause).toMatchObject({
    id: "quorum-at-risk",
    evidence: expect.arrayContaining([expect.stringMatching(/^c: /)]),
  });
  expect(await a.invocation("etcd")).toBe(invocation);
  const refusal = async (name) => {
    const { exitCode, stdout } = await a.agent("etcd", "remove", name, "--json");
    return [exitCode, JSON.parse(stdout).cause.id];
  };
  expect(await refusal("b")).toEqual([6, "quorum-at-risk"]);
  expect(await refusal("nobody")).toEqual([2, "member-unknown"]);
});

test("a member that lost its data is refused, or replaced if the config allows", async () => {
  expect((await c.failUp()).cause).toMatchObject({
    id: "etcd-member-lost",
    remedy: expect.stringContaining("agent etcd remove c"),
  });
  await configure(c, all, { replace_lost_member: true });
  await c.up();
  expect(await voters(b)).toEqual(["a", "b", "c"]);
});

test("a member whose address changed tells the others", async () => {
  await changeAddress(b, b.ip, "10.77.0.202", lab.gateway.ip);
  addresses.b = "10.77.0.202";
  await configure(b, all);
  expect(actionsOf(await b.up())).toContain("update etcd's peer URL");
  await eventuallyPasses("all three to be healthy", async () => expect(await voters(a)).toEqual(["a", "b", "c"]));
  expect((await report(c)).members[1].peerUrl).toBe("https://10.77.0.202:2380");
});
