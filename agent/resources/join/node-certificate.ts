import type { X509Certificate } from "node:crypto";
import { dirname, join } from "node:path";
import {
  certificatesIn,
  commonName,
  expiryOf,
  isIssuedBy,
  matchesKey,
  privateKeyIn,
  publicKeyHash,
} from "../../clients/certificates.ts";
import { linkAtomically, readText, writeAtomically } from "../../clients/files.ts";
import { connectKube, type Kube } from "../../clients/kube.ts";
import type { ApiServer, ClusterFacts } from "../../facts/cluster.ts";
import { Exit } from "../../lib/errors.ts";
import { KUBELET_CERTIFICATE, KUBELET_KUBECONFIG } from "../../lib/paths.ts";
import { Retryable } from "../../lib/retry.ts";
import { readKubeconfig } from "../pki/kubeconfig.ts";
import type { View } from "../resource.ts";

export interface Credential {
  cert: string;
  key: string;
}

export interface NodeCertificate extends Credential {
  parsed: X509Certificate;
}

/** The kubelet's current certificate, which it rotates by itself. */
export async function readNodeCertificate(): Promise<NodeCertificate | undefined> {
  const pem = (await readText(KUBELET_CERTIFICATE)) ?? "";
  const chain = certificatesIn(pem);
  const key = privateKeyIn(pem);
  return chain[0] && key && matchesKey(chain[0], key) ? { parsed: chain[0], cert: chain.join(""), key } : undefined;
}

/** During a rotation, whether a certificate has yet to be issued again. */
export function isFromOtherCa(certificate: X509Certificate, { api, issuingCa }: ClusterFacts): boolean {
  const issuer = certificatesIn(api?.ca ?? "").find((ca) => publicKeyHash(ca) === issuingCa);
  return issuer !== undefined && !certificate.verify(issuer.publicKey);
}

/** Empty if the node has no certificate. */
export async function ownNodeName(): Promise<string> {
  const certificate = await readNodeCertificate();
  return (certificate && commonName(certificate.parsed)?.replace("system:node:", "")) ?? "";
}

export function whyUnusable(
  certificate: NodeCertificate | undefined,
  name: string,
  ca: string | undefined,
): string | undefined {
  if (!certificate) return "the node has no certificate";
  const { parsed } = certificate;
  if (!ca || !isIssuedBy(parsed, ca)) return "the node's certificate is not from this cluster's CA";
  if (commonName(parsed) !== `system:node:${name}`) return `the node's certificate is for ${commonName(parsed)}`;
  return expiryOf(parsed) < new Date() ? `the node's certificate expired on ${parsed.validTo}` : undefined;
}

/** The kubelet's rotation needs a link. The file is not dated as its own are, so a kill leaves no stray key. */
export async function installNodeCertificate({ cert, key }: Credential, link = KUBELET_CERTIFICATE): Promise<void> {
  const path = join(dirname(link), "kubelet-client-issued.pem");
  await writeAtomically(path, `${cert.trim()}\n${key.trim()}\n`, 0o600);
  await linkAtomically(link, path);
}

export async function connectAsNode(
  { facts, signal }: Pick<View, "facts" | "signal">,
  timeoutMs?: number,
): Promise<Kube> {
  const certificate = await readNodeCertificate();
  if (!certificate || !facts.api) {
    throw new Retryable(
      Exit.cluster,
      { id: "not-joined", summary: "the node has no certificate", remedy: "Run `agent up` again." },
      0,
    );
  }
  return connectKube(
    { ...(await viaBalancer(facts.api)), cert: certificate.cert, key: certificate.key },
    signal,
    timeoutMs,
  );
}

/** Where the kubelet goes through a local balancer, so does the agent: the endpoint that it joined by may be gone. */
export async function viaBalancer(api: ApiServer): Promise<ApiServer> {
  const local = "https://127.0.0.1:";
  if (!(await readText(KUBELET_KUBECONFIG))?.includes(local)) return api;
  const { server, serverName } = (await readKubeconfig(KUBELET_KUBECONFIG)) ?? {};
  return server?.startsWith(local) && serverName ? { ...api, server, serverName } : api;
}
