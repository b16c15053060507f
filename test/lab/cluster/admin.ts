import { randomBytes, X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { stdoutOf } from "../command.ts";
import { eventually } from "../eventually.ts";
import { BUSYBOX_IMAGE } from "../layout.ts";
import type { LabNode } from "../node/node.ts";

export interface PodOptions {
  name?: string;
  image?: string;
  /** For busybox. By default it serves "hello" on port 8080. */
  args?: string[];
  /** Merged over the pod's spec. It has no toleration unless given one here. */
  spec?: object;
  timeoutMs?: number;
}

export interface Pod {
  /** Also its `app` label. */
  name: string;
  ip: string;
  exec(...argv: string[]): Promise<string>;
  logs(): Promise<string>;
  remove(): Promise<void>;
}

export interface JoinSettings {
  /** `address:port` */
  endpoint: string;
  caPem: string;
  /** `sha256:…` */
  caHash: string;
}

/** What an administrator does to a cluster, whoever made it. */
export interface Admin {
  /** Gives stdout, or throws. */
  kubectl(...args: string[]): Promise<string>;
  /** `kubectl get -o json`, parsed. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into any part of any object.
  get(...args: string[]): Promise<any>;
  apply(...objects: object[]): Promise<void>;
  /** Has the scheduler put a pod on the node, and waits until it is ready. */
  runPod(node: LabNode | string, options?: PodOptions): Promise<Pod>;
  waitForReady(node: LabNode | string, timeoutMs?: number): Promise<void>;
  /** Waits for the Node's pod ranges, routes them on the gateway and gives the first. */
  routePods(node: LabNode, nodeName?: string): Promise<string>;
  /** A bootstrap token, once cluster-info is signed for it. */
  createToken(options?: { ttlSeconds?: number }): Promise<string>;
  joinSettings(): Promise<JoinSettings>;
}

export const ADMIN_KUBECONFIG = "/etc/kubernetes/admin.conf";
export const WEB_SERVER = ["httpd", "-f", "-v", "-p", "8080", "-h", "/www"];

/** Runs the lab's own kubectl on `controlPlane`, where the kubeconfig is. */
export function adminOf(controlPlane: LabNode, kubeconfig = ADMIN_KUBECONFIG): Admin {
  const kubectl = async (args: string[], input?: string): Promise<string> => {
    const argv = ["/lab/bin/kubectl", `--kubeconfig=${kubeconfig}`, "--cache-dir=/run/lab/kubectl", ...args];
    return stdoutOf(await controlPlane.run(argv, { input }), `kubectl ${args.join(" ")}`);
  };
  const admin: Admin = {
    kubectl: (...args) => kubectl(args),
    get: async (...args) => JSON.parse(await kubectl(["get", "--output=json", ...args])),
    async apply(...items: object[]): Promise<void> {
      await kubectl(["apply", "--server-side", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    },
    runPod: (node, options = {}) => runPod(admin, nameOf(node), options),
    async waitForReady(node: LabNode | string, timeoutMs?: number): Promise<void> {
      const check = async (): Promise<void> => requireReady((await admin.get("node", nameOf(node))).status);
      await eventually(`the node ${nameOf(node)} to be Ready`, check, timeoutMs);
    },
    async routePods(node: LabNode, nodeName = node.name): Promise<string> {
      const ranges: [string, ...string[]] = await eventually(
        `the pod range of ${nodeName}`,
        async () => (await admin.get("node", nodeName)).spec.podCIDRs ?? null,
      );
      for (const range of ranges) await node.routePods(range);
      return ranges[0];
    },
    createToken: ({ ttlSeconds = 86_400 } = {}) => createToken(admin, ttlSeconds),
    async joinSettings(): Promise<JoinSettings> {
      const { cluster } = parse(await kubectl(["config", "view", "--flatten", "--minify"])).clusters[0];
      const caPem = atob(cluster["certificate-authority-data"]);
      const publicKey = new X509Certificate(caPem).publicKey.export({ type: "spki", format: "der" });
      // The kubeconfig may name the loopback address, which is of no use to another node.
      const address = controlPlane.ip.includes(":") ? `[${controlPlane.ip}]` : controlPlane.ip;
      const endpoint = `${address}:${new URL(cluster.server).port || 443}`;
      return { endpoint, caPem, caHash: `sha256:${Bun.SHA256.hash(publicKey, "hex")}` };
    },
  };
  return admin;
}

async function runPod(admin: Admin, node: string, options: PodOptions): Promise<Pod> {
  const { name = `pod-${randomBytes(3).toString("hex")}`, image = BUSYBOX_IMAGE, args = WEB_SERVER } = options;
  const spec = {
    nodeSelector: { "kubernetes.io/hostname": node },
    terminationGracePeriodSeconds: 0,
    containers: [{ name: "main", image, args }],
    ...options.spec,
  };
  await eventually("the default service account", () => admin.get("serviceaccount", "default"));
  await admin.apply({ apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: name } }, spec });

  const readyAddress = async (): Promise<string> => {
    const { status } = await admin.get("pod", name);
    requireReady(status);
    return status.podIP ?? "";
  };
  const ip = await eventually(`the pod ${name} to run on ${node}`, readyAddress, options.timeoutMs).catch(
    async (error: Error) => {
      throw new Error(`${error.message}\n${await admin.kubectl("events", `--for=pod/${name}`).catch(String)}`);
    },
  );
  return {
    name,
    ip,
    exec: (...argv) => admin.kubectl("exec", name, "--", ...argv),
    logs: () => admin.kubectl("logs", name),
    remove: async () => void (await admin.kubectl("delete", "pod", name, "--ignore-not-found")),
  };
}

async function createToken(admin: Admin, ttlSeconds: number): Promise<string> {
  const id = randomBytes(3).toString("hex");
  const secret = randomBytes(8).toString("hex");
  await admin.apply({
    apiVersion: "v1",
    kind: "Secret",
    type: "bootstrap.kubernetes.io/token",
    metadata: { name: `bootstrap-token-${id}`, namespace: "kube-system" },
    stringData: {
      "token-id": id,
      "token-secret": secret,
      expiration: new Date(Date.now() + ttlSeconds * 1000).toISOString(),
      "usage-bootstrap-authentication": "true",
      "usage-bootstrap-signing": "true",
      "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    },
  });
  await eventually(`cluster-info to be signed for the token ${id}`, async () => {
    const { data } = await admin.get("configmap", "cluster-info", "--namespace=kube-public");
    return `jws-kubeconfig-${id}` in data;
  });
  return `${id}.${secret}`;
}

function requireReady(status: { conditions?: { type: string; status: string }[] }): void {
  const ready = status.conditions?.find((condition) => condition.type === "Ready");
  if (ready?.status !== "True") throw new Error(JSON.stringify(ready ?? status));
}

function nameOf(node: LabNode | string): string {
  return typeof node === "string" ? node : node.name;
}
