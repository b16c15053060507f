import { randomInt } from "node:crypto";
import { certificatesIn, publicKeyHash } from "../../clients/certificates.ts";
import { connectKube, type Kube, refusedWith } from "../../clients/kube.ts";
import { parseKubeconfig } from "../../config/kubeconfig.ts";
import { duration } from "../../config/schema/values.ts";
import { Exit, Failure } from "../../errors.ts";
import { SECRETS, storeToken, TOKEN_TYPE, tokenPath } from "../../resources/cluster/token.ts";
import { CLUSTER_INFO } from "../../resources/join/discovery.ts";
import { readAdminAccess } from "../../resources/pki/access.ts";
import { requireRoot } from "../load.ts";
import { printable, printJson, printResult } from "../output/print.ts";
import type { Options } from "../program.ts";

async function connect(): Promise<Kube> {
  requireRoot("token");
  return connectKube(await readAdminAccess(), new AbortController().signal);
}

export async function createToken(options: Options & { ttl: string; description: string }): Promise<number> {
  const ttl = duration.safeParse(options.ttl);
  if (!ttl.success)
    throw new Failure(Exit.config, { id: "usage", summary: `--ttl: expected ${ttl.error.issues[0]?.message}` });
  await using kube = await connect();
  const info = await kube.send<{ data: { kubeconfig: string } }>("GET", CLUSTER_INFO);
  const { server, ca = "" } = parseKubeconfig(info.data.kubeconfig);
  const token = `${randomText(6)}.${randomText(16)}`;
  // As for kubeadm, 0 is for ever.
  const expires = await storeToken(kube, token, ttl.data || Number.POSITIVE_INFINITY, options.description);

  const endpoint = server.replace("https://", "");
  const caHash = certificatesIn(ca).map(publicKeyHash)[0];
  const trust = (await showsClusterInfo()) ? `ca_hash = "${caHash}"` : `ca = """\n${ca}"""`;
  const lifetime = expires ? `expires at ${expires}` : "never expires";
  const userData = `#node-agent\n# The token ${lifetime}.\n[join]\nendpoint = "${endpoint}"\ntoken = "${token}"\n${trust}`;
  // This is the one place where a secret is meant to be printed.
  printResult(
    options.json
      ? JSON.stringify({ token, endpoint, caHash, expires: expires ?? null, userData: `${userData}\n` }, null, 2)
      : userData,
  );
  if (!options.json && !process.stdout.isTTY) process.stderr.write(`The token ${token.slice(0, 6)} ${lifetime}.\n`);
  return Exit.done;
}

export async function listTokens({ json }: Options): Promise<number> {
  await using kube = await connect();
  const { items } = await kube.send<{ items: { data?: Record<string, string> }[] }>(
    "GET",
    `${SECRETS}?fieldSelector=type=${TOKEN_TYPE}`,
  );
  const tokens = items.map(({ data = {} }) => {
    const field = (name: string): string => Buffer.from(data[name] ?? "", "base64").toString();
    return { id: field("token-id"), expires: field("expiration") || null, description: field("description") };
  });
  const rows = tokens.map(({ id, expires, description }) =>
    `${id}  ${(expires ?? "never").padEnd(20)}  ${description}`.trimEnd(),
  );
  if (json) printJson({ tokens });
  else
    printResult(
      rows.length > 0
        ? printable([`ID      ${"EXPIRES".padEnd(20)}  DESCRIPTION`, ...rows].join("\n"))
        : "There are no tokens.",
    );
  return Exit.done;
}

export async function deleteToken({ json }: Options, token: string): Promise<number> {
  const id = /^([a-z0-9]{6})(\.[a-z0-9]{16})?$/.exec(token.toLowerCase())?.[1];
  const remedy = "`agent token list` shows the ids.";
  if (!id)
    throw new Failure(Exit.config, { id: "usage", summary: "expected a token's id: 6 letters or digits", remedy });
  await using kube = await connect();
  if (!(await kube.get(tokenPath(id))))
    throw new Failure(Exit.config, { id: "token-unknown", summary: `there is no token ${id}`, remedy });
  await kube.send("DELETE", tokenPath(id));
  if (json) printJson({ deleted: id });
  else printResult(`Deleted the token ${id}.`);
  return Exit.done;
}

/** A hash is of use only where a stranger may fetch the CA. */
async function showsClusterInfo(): Promise<boolean> {
  const { server, ca } = await readAdminAccess();
  await using anonymous = connectKube({ server, ca }, new AbortController().signal);
  return await anonymous
    .get(CLUSTER_INFO)
    .then(Boolean, (error) => (refusedWith(error, 401, 403) ? false : Promise.reject(error)));
}

function randomText(length: number): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join("");
}
