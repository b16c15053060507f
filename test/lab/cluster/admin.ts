import { randomBytes, X509Certificate } from "node:crypto";
import { parse } from "yaml";
import { stdoutOf } from "../command.ts";
import { eventually, eventuallyPasses } from "../eventually.ts";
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
  /** Waits until `kubectl wait --for=CONDITION` holds for an object, which need not exist yet, and gives the object. */
  // biome-ignore lint/suspicious/noExplicitAny: as for `get`.
  waitFor(object: string[], condition: string, timeoutMs?: number): Promise<any>;
  /** Has the scheduler put a pod on the node, and waits until it is ready. */
  runPod(node: Pick<LabNode, "name"> | string, options?: PodOptions): Promise<Pod>;
  waitForReady(node: LabNode | string, timeoutMs?: number): Promise<void>;
  /** Waits for the Node's pod ranges, routes them on the gateway and gives the first. */
  routePods(node: Pick<LabNode, "name" | "routePods">, nodeName?: string): Promise<string>;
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
    waitFor(object: string[], condition: string, timeoutMs?: number): Promise<unknown> {
      // One watch costs far less than a kubectl for each look.
      const watch = ["wait", ...object, `--for=${condition}`, "--timeout=10s", "--output=json"];
      const met = async (): Promise<unknown> => JSON.parse(await kubectl(watch));
      return eventually(`${condition} on ${object.join(" ")}`, met, timeoutMs).catch(async (error: Error) => {
        throw new Error(`${error.message}\n${await kubectl(["describe", ...object]).catch(String)}`);
      });
    },
    async waitForReady(node: LabNode | string, timeoutMs?: number): Promise<void> {
      await admin.waitFor(["node", nameOf(node)], "condition=Ready", timeoutMs);
    },
    async routePods(node: Pick<LabNode, "name" | "routePods">, nodeName = node.name): Promise<string> {
      const { spec } = await admin.waitFor(["node", nodeName], "jsonpath={.spec.podCIDR}");
      const ranges: [string, ...string[]] = spec.podCIDRs;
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
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { name, labels: { app: name } }, spec };
  // A new cluster refuses pods until it has made the default service account.
  await eventuallyPasses(`the pod ${name} to be accepted`, () => admin.apply(pod));
  const { status } = await admin.waitFor(["pod", name], "condition=Ready", options.timeoutMs);
  return {
    name,
    ip: status.podIP,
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
  await admin.waitFor(
    ["configmap", "cluster-info", "--namespace=kube-public"],
    `jsonpath={.data.jws-kubeconfig-${id}}`,
  );
  return `${id}.${secret}`;
}

function nameOf(node: Pick<LabNode, "name"> | string): string {
  return typeof node === "string" ? node : node.name;
}
