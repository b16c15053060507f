import type { LookupFunction } from "node:net";
import type { Dispatcher } from "undici/index.js";
import { percentDecoded } from "../lib/bytes.ts";
import { errorCode, errorMessage } from "../lib/errors.ts";
import { untilAborted } from "../lib/time.ts";
import { type ProxySettings, proxyFor } from "./proxy.ts";

export interface HttpSettings {
  proxy?: ProxySettings;
  /** PEM certificates to trust beside the system's roots. */
  extraCas?: string[];
  /** `ca` replaces the roots. None of this applies to the connection to a proxy. */
  tls?: { ca?: string; cert?: string; key?: string; servername?: string; insecure?: boolean };
  /** The longest silence while connecting, awaiting headers or reading a body. 0 and Infinity mean no limit. */
  stallMs?: number;
  /** An IPv6 address to connect to, whatever name the URL has. Unlike a URL, it may have a zone. */
  dial?: string;
}

export interface HttpRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  signal?: AbortSignal;
}

export interface HttpResponse {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  body: Dispatcher.ResponseData["body"];
}

export interface Http {
  /** Follows no redirect and decodes no body. An abort rejects with the signal's reason. */
  request(url: string | URL, options?: HttpRequest): Promise<HttpResponse>;
  close(): Promise<void>;
}

export interface NetworkError {
  kind:
    | "dns"
    | "refused"
    | "unreachable"
    | "timeout"
    | "cut"
    | "tls-untrusted"
    | "tls-name"
    | "tls-time"
    | "proxy"
    | "other";
  text: string;
  proxyStatus?: number;
}

const DEFAULT_STALL_MS = 30_000;

export function createHttp(settings: HttpSettings = {}): Http {
  const dispatchers = new Map<string | undefined, Promise<Dispatcher>>();
  const closing = new AbortController();

  async function send(url: URL, options: HttpRequest): Promise<HttpResponse> {
    const proxy = proxyFor(url, settings.proxy);
    const dispatcher = dispatchers.get(proxy) ?? createDispatcher(settings, proxy, closing.signal);
    dispatchers.set(proxy, dispatcher);
    try {
      const target = { origin: url.origin, path: url.pathname + url.search, method: options.method ?? "GET" };
      const { statusCode, headers, body } = await (await dispatcher).request({ ...options, ...target });
      // A body that nobody is reading yet may be cut. Its reader still gets the error; the process must not die of it.
      body.on("error", () => {});
      return { status: statusCode, headers, body };
    } catch (error) {
      throw proxy ? blameProxy(error, proxy) : error;
    }
  }

  return {
    // undici alone would not notice an abort until it had connected.
    request: async (url, options = {}) => untilAborted(send(new URL(url), options), options.signal),
    async close(): Promise<void> {
      await Promise.allSettled([...dispatchers.values()].map(async (dispatcher) => (await dispatcher).destroy()));
      closing.abort();
    },
  };
}

async function createDispatcher(
  settings: HttpSettings,
  proxy: string | undefined,
  signal: AbortSignal,
): Promise<Dispatcher> {
  const { Agent, Pool, ProxyAgent } = await import("undici/index.js");
  const { stallMs = DEFAULT_STALL_MS, tls = {} } = settings;
  const timeout = Number.isFinite(stallMs) ? Math.ceil(stallMs) : 0;
  const limits = { headersTimeout: timeout, bodyTimeout: timeout, allowH2: false };
  // `signal` ends sockets that are still connecting. `rejectUnauthorized` overrules NODE_TLS_REJECT_UNAUTHORIZED.
  const common = {
    ca: await trustedRoots(settings.extraCas),
    rejectUnauthorized: true,
    allowH2: false,
    timeout,
    signal,
  };
  // With no list at all, the system's roots would be loaded, which takes as long as a join's other TLS together.
  const { ca = tls.insecure ? [] : common.ca, cert, key, servername } = tls;
  const connect = { ...common, ca, cert, key, servername, rejectUnauthorized: !tls.insecure };
  const { dial } = settings;
  const lookup: LookupFunction = (_name, { all }, done) =>
    all ? done(null, [{ address: dial ?? "", family: 6 }]) : done(null, dial ?? "", 6);
  if (!proxy) return new Agent({ ...limits, connect: dial ? { ...connect, lookup } : connect });
  return new ProxyAgent({
    ...limits,
    uri: new URL(proxy).origin,
    token: basicAuthorization(new URL(proxy)),
    requestTls: connect,
    proxyTls: common,
    factory: (origin, options) => new Pool(origin, { ...options, ...limits }),
    clientFactory: (origin, options) => new Pool(origin, { ...options, ...limits }),
  });
}

async function trustedRoots(extraCas: string[] = []): Promise<string[] | undefined> {
  if (extraCas.length === 0) return undefined;
  const { getCACertificates } = await import("node:tls");
  return [...new Set([...getCACertificates("default"), ...getCACertificates("system"), ...extraCas])];
}

export function basicAuthorization(url: URL): string | undefined {
  if (!url.username && !url.password) return undefined;
  return `Basic ${percentDecoded(`${url.username}:${url.password}`).toString("base64")}`;
}

class ProxyError extends Error {
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

/** Behind a proxy the only name we resolve, and the only host we dial, is the proxy's. */
function blameProxy(error: unknown, proxy: string): unknown {
  const url = URL.parse(proxy);
  if (!url || !/^https?:$/.test(url.protocol)) return new ProxyError("the proxy's address is not an http or https URL");
  const name = `the proxy ${url.host}`;
  const status = Number(/^Proxy .*\((\d{3})\)/.exec(errorMessage(error))?.[1]);
  if (status === 407) return new ProxyError(`${name} wants a valid user and password (407)`, status);
  if (status) return new ProxyError(`${name} would not connect to the host (${status})`, status);
  if (errorCode(error) === "UND_ERR_PRX_CONN") return new ProxyError(`${name} closed the connection`);
  const { kind, text } = describeNetworkError(error);
  const dialling = ["dns", "refused", "unreachable"].includes(kind) || errorCode(error) === "UND_ERR_CONNECT_TIMEOUT";
  return dialling ? new ProxyError(`${name} cannot be reached: ${text}`) : error;
}

const NETWORK_ERRORS: [code: RegExp, kind: NetworkError["kind"], text: string][] = [
  [/^(DNS_|EAI_)|^E(NOTFOUND|NODATA|SERVFAIL|REFUSED|TIMEOUT)$/, "dns", "the name does not resolve"],
  [/^ECONNREFUSED$/, "refused", "the connection was refused"],
  [/^E((NET|HOST)(UNREACH|DOWN)|ADDRNOTAVAIL)$/, "unreachable", "there is no route to the host"],
  [/^(ETIMEDOUT|UND_ERR_CONNECT_TIMEOUT)$/, "timeout", "the connection timed out"],
  [/^UND_ERR_HEADERS_TIMEOUT$/, "timeout", "it accepted the connection but did not answer"],
  [/^UND_ERR_BODY_TIMEOUT$/, "timeout", "the transfer stalled"],
  [
    /^(ECONNRESET|ECONNABORTED|EPIPE|UND_ERR_SOCKET|UND_ERR_RES_CONTENT_LENGTH_MISMATCH)$/,
    "cut",
    "the connection was cut",
  ],
  [/^CERT_HAS_EXPIRED$/, "tls-time", "its certificate has expired, or this machine's clock is ahead"],
  [/^CERT_NOT_YET_VALID$/, "tls-time", "its certificate is not valid yet, or this machine's clock is behind"],
  [
    /^(ERR_TLS_CERT_ALTNAME_INVALID|HOSTNAME_MISMATCH|UND_ERR_PRX_TLS)$/,
    "tls-name",
    "its certificate is for another name",
  ],
  [
    /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY)|^CERT_(UNTRUSTED|REJECTED|SIGNATURE_FAILURE)$|^INVALID_(CA|PURPOSE)$/,
    "tls-untrusted",
    "its certificate is not signed by a trusted CA",
  ],
  [/WRONG_VERSION_NUMBER/, "other", "it does not speak TLS on that port"],
];

export function describeNetworkError(error: unknown): NetworkError {
  if (error instanceof ProxyError) return { kind: "proxy", text: error.message, proxyStatus: error.status };
  const code = errorCode(error) ?? "";
  // The resolver reports a dead DNS server with the codes of any other dead server.
  const lookup = (error as { syscall?: string } | undefined)?.syscall === "getaddrinfo";
  const known = NETWORK_ERRORS.find(([pattern, kind]) => (lookup ? kind === "dns" : pattern.test(code)));
  if (known) return { kind: known[1], text: known[2] };
  if (error instanceof Error && error.name === "TimeoutError")
    return { kind: "timeout", text: "it did not answer in time" };
  const inner = error instanceof AggregateError ? error.errors[0] : error instanceof Error ? error.cause : undefined;
  return inner ? describeNetworkError(inner) : { kind: "other", text: errorMessage(error).split("\n")[0] || code };
}
