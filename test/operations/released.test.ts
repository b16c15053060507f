// Each release, built from git history, makes nodes and files. Today's agent must take each over whole.
import { test as bunTest, describe, expect } from "bun:test";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type AgentNode, agentNode, expectSettled, labSettings, roleSettings, toml } from "../lab/agent.ts";
import { buildReleased, isInHistory, RELEASES } from "../lab/build/released.ts";
import { imageSettings } from "../lab/images.ts";
import { adminOf, KUBERNETES_VERSION } from "../lab/index.ts";
import { useLab } from "../lab/shared.ts";
import { WORKER } from "../support/config.ts";

const lab = await useLab();
const test = lab.sequence();
const BLANK = { containerd: "none", images: false };
const apiServerFlags = (node) => node.sh("ps -o args= -C kube-apiserver");
const maxPods = (count) => ({ kubelet: { config: { maxPods: count } } });

for (const [version, commit] of Object.entries(RELEASES)) {
  if (await isInHistory(commit)) describe(`what ${version} made`, () => takeOver(version, commit));
  else
    bunTest.skip(
      `what ${version} made is taken over (needs commit ${commit.slice(0, 7)}, which this clone lacks)`,
      () => {},
    );
}

async function takeOver(version, commit) {
  const checkout = await buildReleased(commit);
  const outside = lab.directory();
  const mirror = await lab.otherMirror();
  let plane: AgentNode;
  let worker: AgentNode;
  let baked: AgentNode;
  let userData = "";

  async function releasedNode(name, options = {}) {
    const node = await agentNode(lab, name, options);
    await node.installAgent(checkout);
    expect(await node.sh("agent --version")).toBe(`${version} (commit ${commit.slice(0, 12)})`);
    return node;
  }

  /** Leaves it no digest and no mirror that answers, so that only what was baked can supply the programs. */
  async function joinFromImage(node) {
    const { artifacts: _, ...settings } = labSettings({ ...lab, mirror }, BLANK);
    await node.write(
      "/etc/node-agent/config.d/50-lab.toml",
      toml(settings, { artifacts: { crictl: { enabled: false } } }),
    );
    await node.write("/etc/node-agent/config.toml", userData, 0o600);
    await node.startUnit();
    await adminOf(plane).runPod(node);
    await expectSettled(node);
  }

  async function makeCluster() {
    [plane, worker] = [await releasedNode("plane"), await releasedNode("worker")];
    await plane.configure({ ...roleSettings(lab, "control-plane"), addons: { coredns: { replicas: 1 } } });
    await plane.override(maxPods(40));
    await plane.sh("agent up", { timeoutMs: 200_000 });
    userData = await plane.sh("agent token create");
    await worker.write("/etc/node-agent/config.toml", userData, 0o600);
    await worker.override(maxPods(40));
    await worker.sh("agent up", { timeoutMs: 200_000 });
    for (const node of [plane, worker]) {
      await node.override(maxPods(50));
      await node.sh("agent up", { timeoutMs: 200_000 });
      await adminOf(plane).runPod(node, { name: `on-${node.name}` });
    }
    await adminOf(plane).kubectl("create", "secret", "generic", "kept", "--from-literal=word=swordfish");
    await plane.sh("agent etcd snapshot /root/backup.tar");
    copyFileSync(join(plane.root, "root/backup.tar"), join(outside, "backup.tar"));
  }

  async function makeImages() {
    const images = await imageSettings(mirror, ["pause", "busybox"]);
    await baked.write(
      "/root/bake.toml",
      toml(labSettings({ ...lab, mirror }, BLANK), images, { kubernetes: { version: KUBERNETES_VERSION } }),
    );
    await baked.sh("agent bundle /root/site.tar --no-pull -c /root/bake.toml; agent bake --no-pull -c /root/bake.toml");
    await mirror.stop();
  }

  test("the release makes a control plane, a worker, a backup, a bundle and a baked root", async () => {
    await Promise.all([
      makeCluster(),
      releasedNode("baked", BLANK).then((node) => {
        baked = node;
        return makeImages();
      }),
    ]);
  });

  test("its examples, and each sample in its manual that it accepts, still validate", async () => {
    await using today = await agentNode(lab, "today", BLANK);
    const read = (pattern) => [...new Bun.Glob(pattern).scanSync({ cwd: checkout, absolute: true })].sort();
    const validate = (node, input) => node.run(["agent", "validate", "--config=-"], { input });
    const examples = read("docs/examples/*.toml").map((path) => readFileSync(path, "utf8"));
    expect(examples).not.toBeEmpty();

    for (const text of examples) expect({ text, ...(await validate(today, text)) }).toMatchObject({ exitCode: 0 });

    const samples = read("docs/**/*.md").flatMap((path) => [
      ...readFileSync(path, "utf8").matchAll(/^```toml\n(.*?)^```/gms),
    ]);
    const accepted = new Set();
    for (const [, sample] of samples) {
      // Most samples are a part of a config, which lacks a role or a cluster to join.
      for (const text of [`role = "control-plane"\n${sample}`, `${sample}\n${WORKER}`]) {
        const now = await validate(today, text);
        if (now.exitCode === 0) accepted.add(sample);
        else expect({ text, now, ...(await validate(worker, text)) }).toMatchObject({ exitCode: 2 });
      }
    }
    expect(accepted.size).toBeGreaterThan(samples.length / 2);
  });

  test("up takes the control plane and the worker over, leaves no drift, and restarts no workload", async () => {
    const workloads = (node) => node.sh("pgrep -f 'busybox http[d]'");
    const keys = () =>
      plane.sh("cd /etc/kubernetes/pki; sha256sum ca.* etcd/ca.* front-proxy-ca.* sa.* encryption.yaml");
    const before = [await workloads(plane), await workloads(worker), await keys()];
    for (const node of [plane, worker]) {
      await node.installAgent();
      expect(JSON.parse(await node.sh("agent status --json"))).toMatchObject({ outcome: "succeeded" });
      await node.up();
      await expectSettled(node);
    }
    expect([await workloads(plane), await workloads(worker), await keys()]).toEqual(before);
    const { items } = await adminOf(plane).get("pods");
    expect(items.map(({ status }) => status.containerStatuses[0])).toMatchObject(
      Array(2).fill({ ready: true, restartCount: 0 }),
    );
  });

  test("the cluster has gained the controller and verified kubelets, and keeps its Pod Security level", async () => {
    const admin = adminOf(plane);
    expect((await admin.get("clusterrolebinding", "kubeadm:node-autoapprove-bootstrap")).subjects).toBeUndefined();
    expect(await plane.sh("cd /etc/systemd/system; ls node-agent-*.timer | xargs")).toBe(
      "node-agent-backup.timer node-agent-renew.timer node-agent-report.timer node-agent-rollout.timer",
    );
    expect(
      await plane.sh("openssl x509 -noout -subject -in /etc/kubernetes/pki/apiserver-kubelet-client.crt"),
    ).not.toContain("admins");
    for (const { name } of [plane, worker])
      expect(await admin.kubectl("exec", `on-${name}`, "--", "echo", "hi")).toBe("hi");
    expect(await apiServerFlags(plane)).toMatch(/^(?!.*admission-control-config-file).*kubelet-certificate-authority/s);
  });

  test("rollback goes back to a generation that the release recorded", async () => {
    for (const node of [plane, worker]) {
      await node.sh("agent rollback");
      const running = await adminOf(plane).kubectl("get", `--raw=/api/v1/nodes/${node.name}/proxy/configz`);
      expect(JSON.parse(running).kubeletconfig.maxPods).toBe(40);
    }
    await worker.remove();
  });

  test("its bundle bakes, and both images join with its token and no download", async () => {
    await using site = await agentNode(lab, "site", BLANK);
    for (const name of ["site.tar", "site.tar.sha256"])
      await site.upload(join(baked.root, "root", name), `/root/${name}`);
    await baked.installAgent();
    await Promise.all([
      joinFromImage(baked),
      site.sh("agent bake --bundle /root/site.tar").then(() => joinFromImage(site)),
    ]);
    await baked.remove();
  });

  test("its backup restores on a fresh node", async () => {
    const { caHash } = await adminOf(plane).joinSettings();
    await plane.remove();
    await using fresh = await agentNode(lab, "fresh");
    await fresh.configure(roleSettings(lab, "control-plane"));
    await fresh.upload(join(outside, "backup.tar"), "/root/backup.tar", 0o600);
    await fresh.sh("agent etcd restore --yes /root/backup.tar", { timeoutMs: 200_000 });
    expect(atob((await adminOf(fresh).get("secret", "kept")).data.word)).toBe("swordfish");
    expect((await adminOf(fresh).joinSettings()).caHash).toBe(caHash);
    expect(await apiServerFlags(fresh)).not.toContain("admission-control-config-file");
    await expectSettled(fresh);
  });
}
