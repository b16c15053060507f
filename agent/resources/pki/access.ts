import type { Profile } from "../../clients/certificates.ts";
import type { KubeAccess } from "../../clients/kube.ts";
import { Exit, Failure } from "../../errors.ts";
import { faultOf } from "./faults.ts";
import { readPair } from "./key-file.ts";
import { readKubeconfig } from "./kubeconfig.ts";
import { kubeconfigPath, pairPaths } from "./layout.ts";

/** How the agent talks to the API on a control plane: by the first of these kubeconfigs that is valid. */
export async function readAdminAccess(paths = ["super-admin", "admin"].map(kubeconfigPath)): Promise<KubeAccess> {
  const evidence: string[] = [];
  for (const path of paths) {
    const access = await readKubeconfig(path);
    const fault = faultOf(access ?? {}, {}, access?.ca);
    if (access && !fault) return access;
    evidence.push(`${path} ${fault}`);
  }
  throw new Failure(Exit.host, {
    id: "admin-access-missing",
    summary: "this node has no valid admin credential",
    evidence,
    remedy: "Run this on a control plane, after `agent up`.",
  });
}

export async function hasClusterCaKey(ca = pairPaths("ca")): Promise<boolean> {
  return Boolean((await readPair(ca)).key);
}

/**
 * A certificate from the cluster's CA for a request's public key, or `undefined` if the CA's key is not on the node.
 * It says what `profile` says: the subject and names in the request are not looked at.
 */
export async function signRequest(
  request: string,
  profile: Profile,
  ca = pairPaths("ca"),
): Promise<string | undefined> {
  const { cert, key } = await readPair(ca);
  if (!cert || !key) return undefined;
  const { issue, requestedKey } = await import("../../clients/x509.ts");
  const publicKey = await requestedKey(request);
  if (publicKey) return issue(profile, publicKey, { cert, key });
  throw new Failure(Exit.cluster, {
    id: "request-invalid",
    summary: `the certificate request for ${profile.commonName} is damaged, or not signed with its own key`,
    remedy: "Have its sender make a new one.",
  });
}
