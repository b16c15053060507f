import { randomInt } from "node:crypto";
import { connectKube, type Kube, refusedWith } from "../../clients/kube.ts";
import { until } from "../../clients/patience.ts";
import { sha256 } from "../../data.ts";
import { readAdminAccess } from "../pki/access.ts";
import { type Kind, type Placement, place, type Resource } from "../resource.ts";

export const BOOTSTRAP_GROUP = "system:bootstrappers:kubeadm:default-node-token";
export const TOKEN_TYPE = "bootstrap.kubernetes.io/token";
export const SECRETS = "/api/v1/namespaces/kube-system/secrets";

export function newToken(): string {
  const word = (length: number): string => Array.from({ length }, () => randomInt(36).toString(36)).join("");
  return `${word(6)}.${word(16)}`;
}

export function tokenPath(token: string): string {
  return `${SECRETS}/bootstrap-token-${token.slice(0, 6)}`;
}

/** Stores a token as kubeadm would, and gives its expiry. */
export async function storeToken(
  kube: Kube,
  token: string,
  ttlMs: number,
  description: string,
): Promise<string | undefined> {
  const [id, secret] = token.split(".");
  const expiration = Number.isFinite(ttlMs)
    ? new Date(Date.now() + ttlMs).toISOString().replace(/\.\d+/, "")
    : undefined;
  const stringData = {
    "token-id": id,
    "token-secret": secret,
    description,
    expiration,
    "usage-bootstrap-authentication": "true",
    "usage-bootstrap-signing": "true",
    "auth-extra-groups": BOOTSTRAP_GROUP,
  };
  const object = { metadata: { name: `bootstrap-token-${id}` }, type: TOKEN_TYPE, stringData };
  await kube
    .send("POST", SECRETS, object)
    .catch((error) => (refusedWith(error, 409) ? kube.send("PUT", tokenPath(token), object) : Promise.reject(error)));
  return expiration;
}

/** The config's token has been stored once. If it then expires or is deleted, it stays gone. */
export interface TokenResource extends Resource {
  kind: "bootstrap-token";
  token: string;
  ttlMs: number;
}

export function bootstrapToken(token: string, ttlMs: number, placement: Placement): TokenResource {
  return { ...place("bootstrap-token", `bootstrap token ${token.slice(0, 6)}`, placement), token, ttlMs };
}

const TIMEOUT_MS = 60_000;

export const tokenKind: Kind<TokenResource, { id: string; stored: string }> = {
  observe: async (resource, { memory }) => (memory?.stored === hashOf(resource) ? undefined : { action: "create" }),

  async apply(resource, context) {
    await using kube = connectKube(await readAdminAccess(), context.signal);
    await until(context, TIMEOUT_MS, () =>
      storeToken(kube, resource.token, resource.ttlMs, "From control_plane.token"),
    );
    await context.remember({ id: resource.token.slice(0, 6), stored: hashOf(resource) });
  },

  async remove({ id }, context) {
    await using kube = connectKube(await readAdminAccess(), context.signal);
    await until(context, TIMEOUT_MS, async () => (await kube.get(tokenPath(id))) && kube.send("DELETE", tokenPath(id)));
  },
  removeLast: true,
  forStorage: (resource) => ({ ...resource, token: resource.token.slice(0, 6) }),
};

function hashOf({ token, ttlMs }: TokenResource): string {
  return sha256(`${token} ${ttlMs}`);
}
