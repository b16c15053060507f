// The lab's own version, 1.34, is that of every other file.
import { expect } from "bun:test";
import { actionsOf, agentNode, roleSettings, toml } from "../lab/agent.ts";
import { versionSettings } from "../lab/day-two.ts";
import { adminOf, eventually } from "../lab/index.ts";
import { OLDER_VERSIONS } from "../lab/layout.ts";
import { useLab } from "../lab/shared.ts";
import { sample } from "../support/sample.ts";

const lab = await useLab();
const test = lab.sequence();
const OLD_PAUSE = { runtime: { images: { pause: { path: "/lab/images/pause-3.10.tar" } } } };

test.each(sample(OLDER_VERSIONS))(
  "Kubernetes %s makes a control plane, and a worker that reaches a Service",
  async (version) => {
    await using plane = await agentNode(lab, "plane");
    await using worker = await agentNode(lab, "worker");
    const admin = adminOf(plane);
    await plane.configure(roleSettings(lab, "control-plane"), { control_plane: { run: "units" } });
    await plane.override({ ...OLD_PAUSE, ...(await versionSettings(lab, version)) });
    await plane.up();
    await worker.write("/etc/node-agent/config.toml", await plane.sh("agent token create"));
    await worker.write(
      "/etc/node-agent/config.d/80-version.toml",
      toml(OLD_PAUSE, await versionSettings(lab, version, "worker")),
    );
    await worker.up();

    const pod = await admin.runPod(worker);
    await admin.kubectl("expose", "pod", pod.name, "--port=80", "--target-port=8080");
    const { clusterIP } = (await admin.get("service", pod.name)).spec;
    expect(await eventually("the Service to answer", () => pod.exec("wget", "-qO-", "-T2", clusterIP))).toBe("hello");
    const versions = (await admin.get("nodes")).items.map(({ status }) => status.nodeInfo.kubeletVersion);
    expect(versions).toEqual(Array(2).fill(expect.stringContaining(version)));
    for (const node of [plane, worker]) expect(actionsOf(await node.up())).toEqual([]);
  },
);
