import { afterAll, describe, expect } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buildDeb } from "../../scripts/release/deb.ts";
import { joinSettings, labSettings, toml } from "../lab/agent.ts";
import { must } from "../lab/command.ts";
import { ARCH, PROJECT } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";

const binary = join(PROJECT, "dist/agent");
const directory = mkdtempSync(join(tmpdir(), "node-agent-"));
afterAll(() => rmSync(directory, { recursive: true }));

const lab = await useLab();
const test = lab.sequence();
const [cluster, deb] = await Promise.all([
  lab.sharedCluster(),
  buildDeb({ binary, architecture: ARCH, directory, fast: true }),
]);
const node = await lab.node("packaged", { containerd: "none" });
await node.upload(deb, "/root/agent.deb");

const LINK = "/etc/systemd/system/multi-user.target.wants/node-agent.service";
const install = () => node.sh("dpkg --install /root/agent.deb");
const stateOf = (unit) => node.sh(`echo $(systemctl is-enabled ${unit}) $(systemctl is-active ${unit})`);
const configure = () =>
  node.write(
    "/etc/node-agent/config.toml",
    toml(labSettings(lab, { containerd: "none" }), joinSettings(cluster), {
      network: { provider: "bridge" },
      kube_proxy: { run: "none" },
    }),
    0o600,
  );

describe("a node that has nothing of the project but the .deb", () => {
  let files = [];

  test("installing enables the unit and does not start it, even with a config in place", async () => {
    await configure();
    await node.sh("apt-get install -y --no-install-recommends /root/agent.deb");
    expect(await stateOf("node-agent")).toBe("enabled inactive");
    expect(await node.invocation("node-agent")).toBe("");
    expect(await node.sh("/usr/bin/agent --version")).toBe(await must([binary, "--version"]));
    expect(await node.sh("systemctl cat node-agent")).not.toContain("/usr/local/bin/agent");
    expect(await node.run(["systemd-analyze", "verify", "node-agent.service"])).toMatchObject({
      exitCode: 0,
      stderr: "",
    });
  });

  test("its files are root's, and only the binary is executable", async () => {
    const listing = await node.sh("dpkg --listfiles node-agent | xargs stat -c '%F %U:%G %a %n' | grep ^regular");
    const entries = listing.replaceAll("regular file ", "").split("\n").sort();
    expect(entries).toEqual([
      "root:root 644 /usr/lib/systemd/system/node-agent.service",
      "root:root 644 /usr/share/bash-completion/completions/agent",
      "root:root 644 /usr/share/fish/vendor_completions.d/agent.fish",
      "root:root 644 /usr/share/zsh/vendor-completions/_agent",
      "root:root 755 /usr/bin/agent",
    ]);
    files = entries.map((entry) => entry.split(" ")[2]);
    await node.sh("agent completion bash | cmp - /usr/share/bash-completion/completions/agent");
  });

  test("it joins through its unit, and runs a pod", async () => {
    await node.sh("systemctl start node-agent || { journalctl -u node-agent; exit 1; }", { timeoutMs: 200_000 });
    expect(JSON.parse(await node.sh("agent status --json"))).toMatchObject({ outcome: "succeeded", exit: 0 });
    const pod = await cluster.runPod(node);
    expect(await pod.exec("wget", "-qO-", "http://127.0.0.1:8080")).toBe("hello");
  });

  test("an upgrade runs nothing, and leaves the unit as the admin set it", async () => {
    const before = await node.invocation("node-agent");
    await install();
    expect(await stateOf("node-agent")).toBe("enabled active");
    await node.sh("systemctl disable node-agent");
    await install();
    expect(await stateOf("node-agent")).toBe("disabled active");
    expect(await node.invocation("node-agent")).toBe(before);
    await node.sh("systemctl enable node-agent");
  });

  test("removing it leaves no file, link or timer that needs the binary, and the node keeps running", async () => {
    // As `up` makes them on a control plane.
    for (const [name, command] of Object.entries({ own: "/usr/bin/agent status", other: "/usr/bin/true" })) {
      const unit = `/etc/systemd/system/node-agent-${name}`;
      await node.write(`${unit}.service`, `[Service]\nExecStart=${command}\n`);
      await node.write(`${unit}.timer`, "[Timer]\nOnActiveSec=1h\n[Install]\nWantedBy=timers.target\n");
      await node.sh(`systemctl enable --now node-agent-${name}.timer`);
    }
    const kubelet = await node.invocation("kubelet");

    expect(await node.run(["dpkg", "--remove", "node-agent"])).toMatchObject({ exitCode: 0 });
    for (const path of [...files, LINK]) expect([path, await node.exists(path)]).toEqual([path, false]);
    expect(await stateOf("node-agent")).toBe("not-found inactive");
    expect(await stateOf("node-agent-own.timer")).toBe("disabled inactive");
    expect(await stateOf("node-agent-other.timer")).toBe("enabled active");
    expect([await stateOf("kubelet"), await node.invocation("kubelet")]).toEqual(["enabled active", kubelet]);
  });

  test("installing again enables it again, and a purge keeps only the node's own files", async () => {
    await install();
    expect(await stateOf("node-agent")).toBe("enabled inactive");
    await node.sh("dpkg --purge node-agent");
    expect(await node.sh("find /etc/systemd /var/lib/systemd /var/lib/dpkg -name 'node-agent.*'")).toBe("");
    expect(await node.exists("/etc/node-agent/config.toml")).toBe(true);
  });
});
