import { X509Certificate } from "node:crypto";
import { certificatesIn, isIssuedBy, publicKeyHash } from "../../clients/certificates.ts";
import { readText, removeFile } from "../../clients/files.ts";
import { connectKube, type Kube, type KubeAccess, refusedWith } from "../../clients/kube.ts";
import type { ApiServer, ClusterFacts } from "../../facts/cluster.ts";
import { caHashes } from "../../facts/rotation.ts";
import { Exit, Failure } from "../../lib/errors.ts";
import { CLUSTER_CA } from "../../lib/paths.ts";
import { Retryable, until } from "../../lib/retry.ts";
import type { View } from "../resource.ts";
import { type Context, type Kind, place, type Resource } from "../resource.ts";
import { readRolloutIfAllowed } from "../rollout/stored.ts";
import { checkNameIsFree, checkSkew, type Machine } from "./admission.ts";
import { bootstrapAccess, type JoinSettings, unusable } from "./bootstrap-access.ts";
import { awaitSettings, guessSettings, readSettings, readVersion } from "./cluster-settings.ts";
import { discoverCa, pinned, tokenRejected } from "./discovery.ts";
import { type CloudAccess, machineProver } from "./machine-proof.ts";
import {
  type Credential,
  connectAsNode,
  installNodeCertificate,
  isFromOtherCa,
  type NodeCertificate,
  readNodeCertificate,
  viaBalancer,
  whyUnusable,
} from "./node-certificate.ts";
import { PENDING_KEY, requestNodeCertificate } from "./request.ts";

/** The node holds a certificate that its cluster accepts, and knows that cluster's facts. */
export interface MembershipResource extends Resource {
  kind: "membership";
  name: string;
  machine: Machine;
  join: JoinSettings;
  versions: Record<string, string>;
  /** Set if the node joins by machine identity. */
  cloud?: CloudAccess;
}

export function membership(fields: Omit<MembershipResource, keyof Resource>): MembershipResource {
  return { ...place("membership", "cluster membership", { leaves: { paths: ["/var/lib/kubelet/pki"] } }), ...fields };
}

type Renewal = { credential: Credential; reason: string } | null;
type JoinContext = Context<unknown, Renewal>;

const REFRESH_TIMEOUT_MS = 2000;

export const membershipKind: Kind<MembershipResource, unknown, Renewal> = {
  async prepare(resource, context) {
    const certificate = await readNodeCertificate();
    const api = await knownApi(resource.join, context.facts);
    if (certificate && api && isIssuedBy(certificate.parsed, api.ca))
      checkSameCluster(resource.join, api.ca, context.facts.retiredCas);

    let reason = whyUnusable(certificate, resource.name, api?.ca);
    if (certificate && api && !reason) reason = await refresh(resource, api, certificate, context);
    if (reason) return { credential: await bootstrap(resource, reason, context), reason };
    return certificate && isFromOtherCa(certificate.parsed, context.facts) ? reissue(resource, context) : null;
  },

  async observe({ name, join }, { prepared, facts }) {
    const reason =
      prepared === undefined
        ? whyUnusable(await readNodeCertificate(), name, (await knownApi(join, facts))?.ca)
        : prepared?.reason;
    return reason ? { action: "create", reason } : undefined;
  },

  async apply(_resource, { prepared }) {
    if (prepared) await installNodeCertificate(prepared.credential);
  },

  waitUntilReady: () => removeFile(PENDING_KEY),

  forStorage: ({ join: { token: _token, client_key: _key, kubeconfig: _kubeconfig, ...join }, ...resource }) => ({
    ...resource,
    join,
  }),
};

/** The stored API server or, on a node that is being adopted, the one that its files and the config name. */
async function knownApi(join: JoinSettings, { api }: ClusterFacts): Promise<ApiServer | undefined> {
  const server = join.endpoint ?? api?.server;
  const ca = api?.ca ?? (await readText(CLUSTER_CA));
  return server && ca ? { ...api, server, ca } : undefined;
}

export function checkSameCluster(
  { ca_hash: pins = [], ca = "" }: JoinSettings,
  joinedCa: string,
  retired: string[] = [],
): void {
  const wanted = [...pins, ...certificatesIn(ca).map(publicKeyHash)];
  const joined = certificatesIn(joinedCa).map(publicKeyHash);
  if (wanted.length === 0 || [...joined, ...retired].some((hash) => wanted.includes(hash))) return;
  throw new Failure(Exit.config, {
    id: "joined-another-cluster",
    summary: "this node has joined a cluster with another CA than the one under [join]",
    evidence: [`it joined        ${joined.join(", ")}`, `the config says  ${wanted.join(", ")}`],
    remedy: "Nothing was changed. Correct the config. To move the node to that cluster, run `agent reset` first.",
  });
}

/** Updates the stored facts if the API answers. Gives a reason to bootstrap again, if there is one. */
async function refresh(
  resource: MembershipResource,
  api: ApiServer,
  { cert, key }: NodeCertificate,
  context: JoinContext,
): Promise<string | undefined> {
  const { version: storedVersion, settings: storedSettings, api: storedApi } = context.facts;
  await using kube = connectKube(
    { ...(storedApi?.server === api.server ? await viaBalancer(api) : api), cert, key },
    context.signal,
    REFRESH_TIMEOUT_MS,
  );
  const read = async (): Promise<void> => {
    const [version, settings] = await Promise.all([
      readVersion(kube),
      storedSettings
        ? readSettings(kube, storedSettings)
        : awaitSettings(kube, undefined, context, resource.join.timeout),
    ]);
    checkSkew(resource.versions, version);
    await context.learn({ api, version, settings: settings ?? (await guessSettings(kube, storedSettings)) });
  };
  try {
    // A new endpoint must answer before the kubelet is pointed at it.
    const canDoWithout = storedVersion && storedSettings && storedApi?.server === api.server;
    await (canDoWithout ? read() : until(context, resource.join.timeout, read));
    return undefined;
  } catch (error) {
    if (refusedWith(error, 401)) return "the cluster no longer accepts the node's certificate";
    if (
      !(error instanceof Retryable) ||
      error.retryForMs === 0 ||
      !storedVersion ||
      !storedSettings ||
      storedApi?.server !== api.server
    )
      throw error;
    checkSkew(resource.versions, storedVersion);
    context.warn(`${error.message}; going on with what it said last`);
    return undefined;
  }
}

/** For a rotation. The node asks as itself, as its kubelet does for a renewal. */
async function reissue({ name, machine, join }: MembershipResource, context: JoinContext): Promise<Renewal> {
  await using kube = await connectAsNode(context);
  const credential = await requestNodeCertificate(kube, { name, machine }, context, join.timeout);
  if (!isFromOtherCa(new X509Certificate(credential.cert), context.facts))
    return { credential, reason: "for the rotation" };
  throw new Failure(Exit.cluster, {
    id: "certificate-from-other-ca",
    summary: "the cluster signed this node's certificate with the CA that should no longer sign",
    remedy: "Run `agent up` on each control plane.",
  });
}

async function bootstrap(resource: MembershipResource, reason: string, context: JoinContext): Promise<Credential> {
  const { name, machine, join, cloud } = resource;
  const retrying = <T>(attempt: () => Promise<T>): Promise<T> => until(context, join.timeout, attempt);
  const given = await bootstrapAccess(join, context.facts.api?.server);
  if (!given) {
    const remedy = "Put a fresh token, or another way to join, under [join], and run again.";
    throw new Failure(Exit.cluster, {
      id: "join-credential-missing",
      summary: `${reason}, and the config has nothing to join with`,
      remedy,
    });
  }

  // The library that signs the request loads while the cluster answers.
  import("../../clients/x509.ts").catch(() => undefined);
  const api = {
    server: given.server,
    serverName: given.serverName,
    ca: await retrying(() => trustedCa(given, join, context)),
  };
  const stored = context.facts.api?.ca === api.ca ? context.facts.settings : undefined;
  await using kube = connectKube({ ...given, ...api }, context.signal);
  const prove = cloud && machineProver(kube, cloud, join, context);
  const [version, nameChecked] = await retrying(() =>
    Promise.all([readVersion(kube), checkNameIsFree(kube, name, machine)]).catch((error) =>
      Promise.reject(refusedWith(error, 401) && given.token ? tokenRejected(given.token) : error),
    ),
  );
  checkSkew(resource.versions, version);
  if (given.ca) await retrying(() => refuseRetiredCa(kube, api.ca));
  const settings = await awaitSettings(kube, stored, context, join.timeout);
  await context.learn({ api, version, ...(settings && { settings }) });

  const credential = await requestNodeCertificate(kube, { name, machine, prove }, context, join.timeout);
  // The node's own credential may read what the bootstrap token could not.
  await using asNode: Kube = connectKube({ ...api, ...credential }, context.signal);
  if (!nameChecked) await retrying(() => checkNameIsFree(asNode, name, machine));
  if (!settings) {
    const published = await awaitSettings(asNode, stored, context, join.timeout);
    await context.learn({ settings: published ?? (await retrying(() => guessSettings(asNode, stored))) });
  }
  return credential;
}

/** The API server can still be verified by a CA that was replaced, but it signs nothing with that. */
async function refuseRetiredCa(kube: Kube, ca: string): Promise<void> {
  const { retiredCas } = await readRolloutIfAllowed(kube);
  if (!caHashes(ca).every((hash) => retiredCas.includes(hash))) return;
  throw new Failure(Exit.cluster, {
    id: "cluster-ca-mismatch",
    summary: "the CA under [join] has been replaced",
    remedy: "Take the new settings from `agent token create` on a control plane.",
  });
}

export async function trustedCa(
  access: KubeAccess,
  { ca_hash: pins = [] }: JoinSettings,
  context: Pick<View, "facts" | "signal">,
): Promise<string> {
  const { ca, token, server } = access;
  const { api, retiredCas = [] } = context.facts;
  // The user-data of a node that has been through a rotation still names the old CA.
  const named = [...pins, ...caHashes(ca)];
  if (api && named.length > 0 && named.every((hash) => retiredCas.includes(hash))) return api.ca;
  if (ca && pins.length > 0) pinned(ca, pins, server);
  if (ca) return ca;
  if (token && pins.length > 0) return discoverCa({ ...access, token }, pins, context.signal);
  if (context.facts.api) return context.facts.api.ca;
  throw unusable("there is no CA to verify the cluster with; set join.ca or join.ca_hash");
}
