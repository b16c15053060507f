import type { Digest } from "./digest.ts";

export function isOci(url: string): boolean {
  return /^oci(\+http)?:/i.test(url);
}

/** `api` is the repository's own part of the registry's API, with any login in it. */
export function parseOci(url: string): { api: string; digest: Digest } | undefined {
  const [, plain, host, repository, hex = ""] =
    /^oci(\+http)?:\/\/([^/]+)\/([a-z0-9][a-z0-9._/-]*)(?::[\w.-]+)?@sha256:([0-9a-f]{64})$/i.exec(url) ?? [];
  const server = host?.replace(/(^|@)docker\.io$/, "$1registry-1.docker.io");
  return host
    ? {
        api: `${plain ? "http" : "https"}://${server}/v2/${repository}`,
        digest: { algorithm: "sha256", hex: hex.toLowerCase() },
      }
    : undefined;
}
