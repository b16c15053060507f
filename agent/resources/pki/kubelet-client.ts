import { dirname, join } from "node:path";
import type { Pair } from "../../clients/certificates.ts";
import { linkAtomically } from "../../clients/files.ts";
import type { Resource } from "../resource.ts";
import { resolveAuthority } from "./authority.ts";
import { type Credential, surveyCredential } from "./credential.ts";
import { faultOf } from "./faults.ts";
import { readPair, writeSecret } from "./key-file.ts";
import type { Step, Warn } from "./survey.ts";

/** The node's own certificate. The kubelet rotates it, so one that works is left alone, even if another is supplied. */
export interface KubeletClientResource extends Resource, Credential {
  kind: "kubelet-certificate";
  /** A link to a dated file that holds both the certificate and the key. */
  path: string;
}

export async function surveyKubeletClient(resource: KubeletClientResource, warn: Warn): Promise<Step | undefined> {
  const { path } = resource;
  const found = await readPair({ certPath: path, keyPath: path });
  if (!faultOf(found, resource.required, (await resolveAuthority(resource.issuer))?.cert)) return undefined;

  async function write({ cert, key }: Pair): Promise<void> {
    const stamp = new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-");
    const dated = join(dirname(path), `kubelet-client-${stamp}.pem`);
    await writeSecret(dated, cert + key);
    await linkAtomically(path, dated);
  }
  return surveyCredential(resource, { path, found, write }, warn);
}
