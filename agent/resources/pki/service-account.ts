import { generateKey, type KeyType, publicKeyOf } from "../../clients/certificates.ts";
import { readText, writeAtomically } from "../../clients/files.ts";
import type { Resource } from "../resource.ts";
import { onlyKey, protectSecret, suppliedKey, writeSecret } from "./key-file.ts";
import { type ClusterData, refusal, refuseOverData, type Step } from "./survey.ts";

/** The key pair behind service account tokens, which is never replaced. */
export interface ServiceAccountResource extends Resource, ClusterData {
  kind: "service-account-key";
  keyPath: string;
  publicKeyPath: string;
  keyType: KeyType;
  supplied?: string;
}

const SETTING = "pki.service_account_key";
const RESTORE = `Put it back from a backup or another control plane, or give it as ${SETTING}.`;

export async function surveyServiceAccount(resource: ServiceAccountResource): Promise<Step | undefined> {
  const { keyPath, publicKeyPath, supplied } = resource;
  const [text, published = ""] = await Promise.all([readText(keyPath), readText(publicKeyPath)]);
  const found = text && onlyKey(text);
  const key = supplied ? await suppliedKey(supplied, SETTING) : found;
  // The public file may list earlier keys too, whose tokens are still good.
  const trusted = published.match(/-----BEGIN [A-Z ]*(PUBLIC KEY|CERTIFICATE)-----[^-]+-----END [A-Z ]+-----/g) ?? [];
  const isTrusted = Boolean(key && trusted.some((block) => sameKey(block, key)));

  if (key === "") throw refusal("pki-damaged", `${keyPath} is damaged`, RESTORE);
  if (!key && trusted.length > 0) throw refusal("pki-lost", `${keyPath} is missing beside its public key`, RESTORE);
  if (!key) await refuseOverData(resource, keyPath, RESTORE);
  else if (found ? !sameKey(found, key) : trusted.length > 0 && !isTrusted) {
    const remedy = "It is never replaced, as every pod's token would stop working. Correct the config.";
    throw refusal(
      "pki-replaced",
      `${SETTING} is another key than the one in ${found ? keyPath : publicKeyPath}`,
      remedy,
    );
  }

  if (found && isTrusted) return protectSecret(keyPath);
  return {
    action: found ? "update" : "create",
    reason: found ? `${publicKeyPath} lacks its public key` : supplied ? `from ${SETTING}` : "a new key",
    async run() {
      const signing = key ?? (await generateKey(resource.keyType));
      await writeSecret(keyPath, signing);
      if (!isTrusted) await writeAtomically(publicKeyPath, [...trusted, publicKeyOf(signing)].join("\n"));
    },
  };
}

function sameKey(a: string, b: string): boolean {
  try {
    return publicKeyOf(a) === publicKeyOf(b);
  } catch {
    return false;
  }
}
