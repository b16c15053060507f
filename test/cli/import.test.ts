import { expect, test } from "bun:test";
import { tempDirectory } from "../support/directory.ts";
import { imported, KUBE_ENV, KUBEADM_JOIN, KUBELET_CONFIG, SECRET } from "../support/foreign.ts";

const FILES = { "kubelet-config": KUBELET_CONFIG, "kube-env": KUBE_ENV };

function agentImport(...args) {
  const cwd = tempDirectory({ ...FILES, "join.yaml": KUBEADM_JOIN.replace(/ +caCertHashes:\n.*\n/, "") });
  const command = [process.execPath, `${import.meta.dir}/../../agent/main.ts`, "import", ...args];
  const { exitCode, stdout, stderr } = Bun.spawnSync(command, { cwd });
  return { exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
}

test("prints TOML that means the same as its sources, and apart from it what was dropped", async () => {
  const { exitCode, stdout, stderr } = agentImport("kubelet-config", "kube-env");
  expect(exitCode).toBe(0);
  const { data, dropped } = await imported({ stdout });
  expect([data, dropped]).toEqual([(await imported(FILES)).data, []]);
  expect(stderr).toContain("kube-env: dropped KUBELET_ARGS --allow-privileged: the kubelet has no such flag now");
  expect(stderr).not.toContain(SECRET);
});

test("--json gives each dropped setting with its source and reason", () => {
  const { toml, dropped, errors } = JSON.parse(agentImport("--json", "--config", "kube-env").stdout);
  expect([Bun.TOML.parse(toml).kube_proxy.token, errors]).toEqual([SECRET, []]);
  expect(dropped).toContainEqual({
    source: "kube-env",
    setting: "KUBELET_ARGS --cert-dir",
    reason: "the agent sets it; use [join]",
  });
});

test("a config that is not yet whole is printed, with what it lacks and exit 2", () => {
  expect(agentImport("join.yaml")).toEqual({
    exitCode: 2,
    stdout: expect.stringContaining('endpoint = "10.0.0.10:6443"'),
    stderr: expect.stringContaining("join.ca_hash: missing"),
  });
});
