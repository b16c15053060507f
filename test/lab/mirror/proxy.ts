import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export interface ProxyOptions {
  /** 127.0.0.1 by default. */
  host?: string;
  /** A free one by default. */
  port?: number;
  /** `user:password`, which every request must then carry. */
  credentials?: string;
  /** Names that only the proxy can resolve, and their addresses. When given, it refuses every other host with 403. */
  hosts?: Record<string, string>;
}

export interface ProxyRequest {
  method: string;
  /** A URL, or `host:port` for CONNECT. */
  target: string;
  /** False if the proxy refused it. */
  allowed: boolean;
}

export interface ForwardProxy {
  url: string;
  requests(): ProxyRequest[];
  close(): Promise<void>;
}

/** A forward proxy for plain requests and CONNECT, one to a connection. */
export async function startProxy(options: ProxyOptions = {}): Promise<ForwardProxy> {
  const { host = "127.0.0.1", port = 0 } = options;
  const log: ProxyRequest[] = [];
  const clients = new Set<Socket>();
  const server = createServer((client) => {
    clients.add(client.on("close", () => clients.delete(client)).on("error", () => client.destroy()));
    let received = "";
    client.on("data", function collect(chunk: Buffer): void {
      received += chunk.toString("latin1");
      const end = received.indexOf("\r\n\r\n");
      if (end < 0) return;
      client.off("data", collect).pause();
      log.push(forward(client, received.slice(0, end), received.slice(end + 4), options));
    });
  });
  await once(server.listen(port, host), "listening");
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    requests: () => structuredClone(log),
    async close(): Promise<void> {
      for (const client of clients) client.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

function forward(client: Socket, head: string, rest: string, { credentials, hosts }: ProxyOptions): ProxyRequest {
  const [requestLine = "", ...headers] = head.split("\r\n");
  const [method = "", target = ""] = requestLine.split(" ");
  const refuse = (status: string): ProxyRequest => {
    client.end(`HTTP/1.1 ${status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n`);
    return { method, target, allowed: false };
  };
  const token = /^proxy-authorization: *Basic (\S+)/im.exec(head)?.[1] ?? "";
  if (credentials && Buffer.from(token, "base64").toString() !== credentials) {
    return refuse('407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="proxy"');
  }
  const url = URL.parse(method === "CONNECT" ? `http://${target}` : target);
  if (!url) return refuse("400 Bad Request");
  const address = hosts ? hosts[url.hostname] : url.hostname.replace(/^\[|\]$/g, "");
  if (!address) return refuse("403 Forbidden");

  const upstream = connect(Number(url.port || 80), address);
  let connected = false;
  upstream.on("error", () => (connected ? client.destroy() : refuse("502 Bad Gateway")));
  client.on("close", () => upstream.destroy());
  upstream.on("connect", () => {
    connected = true;
    if (method === "CONNECT") client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    else {
      const passed = headers.filter((header) => !/^(proxy-[^:]*|connection):/i.test(header));
      const lines = [`${method} ${url.pathname}${url.search} HTTP/1.1`, ...passed, "Connection: close"];
      upstream.write(`${lines.join("\r\n")}\r\n\r\n`, "latin1");
    }
    upstream.write(rest, "latin1");
    client.pipe(upstream).pipe(client);
  });
  return { method, target, allowed: true };
}
