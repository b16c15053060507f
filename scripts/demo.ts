// Boots two throwaway nodes, has the agent make a cluster of them, and removes them again.
import { spawnSync } from "node:child_process";
import { type AgentNode, agentNode, roleSettings } from "../test/lab/agent.ts";
import { HOST_PATH } from "../test/lab/command.ts";
import { adminOf, eventually, startLab } from "../test/lab/index.ts";
import { onNode } from "../test/lab/node/container.ts";

const KUBECTL = ["kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"];

say("Preparing the lab. The first time, this fetches its programs and takes a few minutes.");
await using lab = await startLab();
const plane = await agentNode(lab, "control-plane");
const worker = await agentNode(lab, "worker", { containerd: "none" });
const admin = adminOf(plane);

say("A control plane, on a machine with no Kubernetes programs. A drop-in points it at the lab's mirror.");
await plane.configure({ role: "control-plane" });
await plane.override(roleSettings(lab, "control-plane"));
show(plane, ["cat", "/etc/node-agent/config.toml"]);
show(plane, ["agent", "up"]);
await admin.routePods(plane);

say("A worker, from the user-data that `agent token create` prints.");
await worker.write("/etc/node-agent/config.toml", await plane.sh("agent token create"), 0o600);
show(worker, ["cat", "/etc/node-agent/config.toml"]);
show(worker, ["agent", "up"]);
await admin.routePods(worker);

say("Running it again changes nothing.");
show(worker, ["agent", "up"]);

say("A pod on the worker asks a Service on the control plane, by name.");
await admin.runPod(plane, { name: "web" });
const client = await admin.runPod(worker, { name: "client" });
await admin.kubectl("expose", "pod", "web", "--port=80", "--target-port=8080");
await eventually("the Service to answer", () => client.exec("wget", "-qO-", "-T2", "http://web"));
show(plane, [...KUBECTL, "exec", "client", "--", "wget", "-qO-", "http://web"]);
show(plane, [...KUBECTL, "get", "nodes,pods", "--all-namespaces"]);
say("Removing the nodes.");

function say(text: string): void {
  console.log(`\n# ${text}`);
}

/** Runs on this terminal, so that the agent's live progress shows. */
function show(node: AgentNode, command: string[]): void {
  console.log(`\n${node.name}$ ${command.join(" ")}`);
  const [program = "", ...args] = onNode(node.name, command, { TERM: process.env.TERM ?? "dumb" });
  const { status } = spawnSync(program, args, { stdio: ["ignore", "inherit", "inherit"], env: { PATH: HOST_PATH } });
  if (status !== 0) throw new Error(`${command.join(" ")} failed on ${node.name}`);
}
