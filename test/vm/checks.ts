// What holds on every VM that is a node.
import { expect } from "bun:test";
import { actionsOf } from "../lab/agent.ts";
import { eventually } from "../lab/index.ts";
import { VM_TIMEOUT_MS } from "../lab/vm/vm.ts";

export const PROXY_MODES = ["iptables", "nftables", "ipvs"];
export const slowly = { timeoutMs: VM_TIMEOUT_MS };

export async function expectUp(vm) {
  await vm.waitForConsole(/node-agent: (\S+ is up|FAILED.*)\n/);
  if ((await vm.console()).includes("node-agent: FAILED"))
    throw new Error(await vm.sh("journalctl -b -u node-agent -o short-monotonic; journalctl -n 40", slowly));
  expect(await vm.console()).toContain(`node-agent: ${vm.name} is up`);
}

export async function lastActions(vm) {
  return actionsOf(JSON.parse(await vm.sh("cat /run/node-agent/result.json")));
}

export async function expectProxyMode(vm, mode) {
  expect(await eventually("kube-proxy's mode", () => vm.sh("curl -fsS localhost:10249/proxyMode"))).toBe(mode);
}

/** The VM must run a busybox pod. */
export async function expectSystemdCgroups(vm) {
  expect(await vm.sh("stat --file-system --format=%T /sys/fs/cgroup")).toBe("cgroup2fs");
  expect(await vm.sh("cat /proc/$(pgrep -nf 'busybox httpd -[f]')/cgroup")).toMatch(
    /^0::\/kubepods\.slice\/.*\/cri-containerd-\w+\.scope$/,
  );
}

/** A new pod on each of two nodes reaches the other by its address, by a new Service's, and by that Service's name. */
export async function expectPodsConnected(admin, nodes) {
  const pods = await Promise.all(nodes.map(({ name }) => admin.runPod(name, slowly)));
  await Promise.all(
    [pods, pods.toReversed()].map(async ([client, server]) => {
      await admin.kubectl("expose", "pod", server.name, "--port=80", "--target-port=8080");
      const { clusterIP } = (await admin.get("service", server.name)).spec;
      for (const host of [`${server.ip}:8080`, clusterIP, `${server.name}.default.svc.cluster.local`]) {
        const ask = () => client.exec("wget", "-qO-", "-T5", `http://${host}`);
        expect(await eventually(`${host} to answer ${client.name}`, ask, VM_TIMEOUT_MS)).toBe("hello");
      }
    }),
  );
}
