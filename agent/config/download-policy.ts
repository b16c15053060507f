import type { DownloadPolicy } from "../clients/download/types.ts";
import type { HttpSettings } from "../clients/http.ts";
import type { ProxySettings } from "../clients/proxy.ts";
import { readReferenced } from "./referenced.ts";
import type { Config } from "./schema/index.ts";

export function proxySettings({ proxy }: Pick<Config, "proxy">): ProxySettings | undefined {
  const https = proxy.https ?? proxy.http;
  return https ? { http: proxy.http, https, noProxy: proxy.no_proxy } : undefined;
}

export async function httpSettings(config: Pick<Config, "proxy" | "download">): Promise<HttpSettings> {
  const extraCas = await Promise.all(config.download.ca.map((pem) => readReferenced(pem, "download.ca")));
  return { proxy: proxySettings(config), extraCas, stallMs: config.download.stall_timeout };
}

export async function downloadPolicy(config: Config): Promise<DownloadPolicy> {
  return { http: await httpSettings(config), deadlineMs: config.download.deadline, graceMs: config.download.grace };
}
