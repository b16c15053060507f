import { dirname, join } from "node:path";
import { certificatesIn, expiryOf, generateKey } from "../../clients/certificates.ts";
import { linkAtomically, readText, writeAtomically } from "../../clients/files.ts";
import { KUBELET_CERTIFICATE } from "../../paths.ts";
import { type Kind, place, type Resource } from "../resource.ts";

/**
 * The kubelet has some serving certificate. While it waits for one from the cluster it would serve with none, and logs
 * and exec would fail. It replaces this self-signed one as soon as it can, because the subject is not its own.
 */
export function servingPlaceholder(): Resource {
  return place("serving-placeholder", "kubelet's first serving certificate");
}

const DIRECTORY = dirname(KUBELET_CERTIFICATE);
const CURRENT = join(DIRECTORY, "kubelet-server-current.pem");

export const servingPlaceholderKind: Kind = {
  async observe() {
    const [certificate] = certificatesIn((await readText(CURRENT)) ?? "");
    return certificate && expiryOf(certificate) > new Date() ? undefined : { action: "create" };
  },

  async apply() {
    const [{ createAuthority }, key] = await Promise.all([import("../../clients/x509.ts"), generateKey("p256")]);
    const path = join(DIRECTORY, "kubelet-server-placeholder.pem");
    await writeAtomically(path, (await createAuthority("kubelet placeholder", key)) + key, 0o600);
    await linkAtomically(CURRENT, path);
  },
};
