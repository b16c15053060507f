import { dirname, join } from "node:path";
import { generateKey } from "../../clients/certificates.ts";
import { removeFile, statLink, writeAtomically } from "../../clients/files.ts";
import { KUBELET_CERTIFICATE } from "../../lib/paths.ts";
import { type Kind, type Placement, place, type Resource } from "../resource.ts";

/**
 * The serving certificate of a kubelet whose cluster signs none. Left to itself the kubelet makes one with two RSA
 * keys, which cost its first start a tenth of a second or more.
 */
export interface KubeletSelfSignedResource extends Resource {
  kind: "kubelet-self-signed";
  name: string;
}

export function kubeletSelfSigned(name: string, placement: Placement): KubeletSelfSignedResource {
  return { ...place("kubelet-self-signed", "kubelet's self-signed certificate", placement), name };
}

const CERTIFICATE = join(dirname(KUBELET_CERTIFICATE), "kubelet.crt");
const KEY = join(dirname(KUBELET_CERTIFICATE), "kubelet.key");

export const kubeletSelfSignedKind: Kind<KubeletSelfSignedResource> = {
  observe: async () => ((await statLink(CERTIFICATE)) && (await statLink(KEY)) ? undefined : { action: "create" }),

  async apply({ name }) {
    const [{ selfSignServer }, key] = await Promise.all([import("../../clients/x509.ts"), generateKey("p256")]);
    // A kill must not leave a new key beside an old certificate.
    await removeFile(CERTIFICATE);
    await writeAtomically(KEY, key, 0o600);
    await writeAtomically(CERTIFICATE, await selfSignServer(name, key));
  },
};
