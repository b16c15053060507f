import { readFileSync } from "node:fs";
import { rename } from "node:fs/promises";
import { basename, join } from "node:path";
import type { CloudMockOptions } from "../clouds.ts";
import { daemonArgv, must } from "../command.ts";
import { eventually } from "../eventually.ts";
import { GATEWAY_IP, LIVE_DIR, RUN_DIR } from "../layout.ts";
import type { ProxyOptions, ProxyRequest } from "../mirror/proxy.ts";
import type { Fault, MirrorRequest } from "../mirror/server.ts";
import { onGateway } from "../network.ts";
import type { Order } from "./daemon.ts";
import { CERT_FILE, KEY_FILE } from "./tls.ts";

export interface LabMirror {
  url: string;
  /** The same files, under the lab's CA. */
  httpsUrl: string;
  /** Applies to HTTP and HTTPS, each of which counts its own `times`. */
  misbehave(fault: Fault): Promise<void>;
  behave(): Promise<void>;
  /** Since the last start: those over HTTP, then those over HTTPS. */
  requests(): Promise<MirrorRequest[]>;
  /** The name of each file that was asked for from its start. How many ranges follow depends on the machine's speed. */
  downloads(): Promise<string[]>;
  /** Adds or replaces a file, and gives its HTTP URL. */
  publish(path: string, content: string | Uint8Array): Promise<string>;
  stop(): Promise<void>;
  /** Starts afresh, with no faults and no requests, whether or not it was stopped. */
  start(): Promise<void>;
}

export interface LabProxy extends AsyncDisposable {
  /** Without the credentials. */
  url: string;
  requests(): Promise<ProxyRequest[]>;
  stop(): Promise<void>;
}

export type LabProxyOptions = Pick<ProxyOptions, "credentials" | "hosts">;

export const MIRROR_ROOT = join(LIVE_DIR, "mirror");
const SOCKET = join(RUN_DIR, "gateway.sock");
const PORTS = { http: 8000, https: 8443 };

export async function startDaemon(): Promise<void> {
  const log = join(LIVE_DIR, "gateway.log");
  await must(onGateway(daemonArgv([process.execPath, join(import.meta.dir, "daemon.ts"), SOCKET], log)));
  await eventually(`the gateway's daemon (see ${log})`, () => fetch("http://localhost/", { unix: SOCKET }), 20_000);
}

export const mirror = mirrorOn(PORTS);
let otherMirrors = 0;

/** The same files on other ports, for tests that stop or watch a mirror while others download. */
export async function startOtherMirror(): Promise<LabMirror> {
  otherMirrors++;
  const other = mirrorOn({ http: PORTS.http + otherMirrors, https: PORTS.https + otherMirrors });
  await other.start();
  return other;
}

function mirrorOn({ http, https }: typeof PORTS): LabMirror {
  const url = `http://${GATEWAY_IP}:${http}`;
  const orderBoth = <T>(method: string, argument?: unknown): Promise<T[]> =>
    Promise.all([http, https].map((port) => order<T>({ service: `mirror-${port}`, method, argument })));
  const listen = (port: number, tls?: object): Promise<void> =>
    order({ service: `mirror-${port}`, method: "startMirror", argument: { root: MIRROR_ROOT, host: "::", port, tls } });
  const requests = async (): Promise<MirrorRequest[]> => (await orderBoth<MirrorRequest[]>("requests")).flat();
  return {
    url,
    httpsUrl: `https://${GATEWAY_IP}:${https}`,
    misbehave: async (fault) => void (await orderBoth("misbehave", fault)),
    behave: async () => void (await orderBoth("behave")),
    requests,
    downloads: async () => (await requests()).filter(({ headers }) => !headers.range).map(({ path }) => basename(path)),
    async publish(path: string, content: string | Uint8Array): Promise<string> {
      const file = join(MIRROR_ROOT, path);
      // What is there may be a hard link into the cache, or be in the middle of a download.
      const staged = `${file}.${crypto.randomUUID()}`;
      await Bun.write(staged, content);
      await rename(staged, file);
      return `${url}${join("/", path)}`;
    },
    stop: async () => void (await orderBoth("close")),
    async start(): Promise<void> {
      await listen(http);
      await listen(https, { cert: readFileSync(CERT_FILE, "utf8"), key: readFileSync(KEY_FILE, "utf8") });
    },
  };
}

export async function startLabProxy(options: LabProxyOptions = {}): Promise<LabProxy> {
  const service = `proxy-${crypto.randomUUID()}`;
  const url = await order<string>({ service, method: "startProxy", argument: { ...options, host: GATEWAY_IP } });
  const stop = (): Promise<void> => order({ service, method: "close" });
  return { url, requests: () => order({ service, method: "requests" }), stop, [Symbol.asyncDispose]: stop };
}

export interface LabCloud {
  url: string;
  requests(): Promise<string[]>;
  stop(): Promise<void>;
}

export async function startLabCloud(options: CloudMockOptions): Promise<LabCloud> {
  const service = `cloud-${crypto.randomUUID()}`;
  const url = await order<string>({ service, method: "startCloud", argument: { ...options, host: GATEWAY_IP } });
  return {
    url,
    requests: () => order({ service, method: "requests" }),
    stop: () => order({ service, method: "close" }),
  };
}

export interface LabVerifiers {
  url: string;
  /** The root of the certificate that signs for Azure's mock. */
  azureRoot: string;
  stop(): Promise<void>;
}

export async function startLabVerifiers(): Promise<LabVerifiers> {
  const service = `verifiers-${crypto.randomUUID()}`;
  const tls = { cert: readFileSync(CERT_FILE, "utf8"), key: readFileSync(KEY_FILE, "utf8") };
  const url = await order<string>({ service, method: "startVerifiers", argument: { host: GATEWAY_IP, tls } });
  return {
    url,
    azureRoot: await order({ service, method: "azureRoot" }),
    stop: () => order({ service, method: "close" }),
  };
}

async function order<T>(message: Order): Promise<T> {
  const request = { unix: SOCKET, method: "POST", body: JSON.stringify(message), keepalive: false };
  const response = await fetch("http://localhost/", request);
  if (!response.ok) throw new Error(`The gateway failed at ${message.method}: ${await response.text()}`);
  return ((await response.json()) as { result: T }).result;
}
