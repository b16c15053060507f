import { randomBytes } from "node:crypto";
import { stringify } from "yaml";
import { z } from "zod";
import { readText } from "../../clients/files.ts";
import { loadYaml } from "../../config/yaml.ts";
import { sha256 } from "../../data.ts";
import type { Resource } from "../resource.ts";
import { protectSecret, writeSecret } from "./key-file.ts";
import { type ClusterData, refusal, refuseOverData, type Step, type Warn } from "./survey.ts";

/** The API server's EncryptionConfiguration. No key ever leaves it. */
export interface EncryptionResource extends Resource, ClusterData {
  kind: "encryption-config";
  path: string;
  supplied?: string;
}

const keyed = z.looseObject({ keys: z.array(z.object({ name: z.string(), secret: z.string() })).min(1) }).optional();
const provider = z.looseObject({ secretbox: keyed, aescbc: keyed, aesgcm: keyed });
const rule = z.looseObject({ resources: z.array(z.string()), providers: z.array(provider).min(1) });
const layout = z.looseObject({ kind: z.literal("EncryptionConfiguration"), resources: z.array(rule) });
type Configuration = z.output<typeof layout>;
type Rule = z.output<typeof rule>;

const EMPTY: Configuration = {
  apiVersion: "apiserver.config.k8s.io/v1",
  kind: "EncryptionConfiguration",
  resources: [],
};
const RESTORE = "Put it back from a backup or another control plane";

export function generateEncryptionKey(): string {
  return randomBytes(32).toString("base64");
}

/** Each stored value carries its key's name, so every control plane must arrive at the same one. */
export function encryptionKeyName(secret: string): string {
  return `key-${sha256(secret).slice(0, 12)}`;
}

export async function surveyEncryption(resource: EncryptionResource, warn: Warn): Promise<Step | undefined> {
  const { path, supplied } = resource;
  const text = await readText(path);
  const write = (base: Configuration): Promise<void> =>
    writeSecret(path, stringify(withKey(base, supplied ?? generateEncryptionKey()), { compat: "yaml-1.1" }));

  if (text === undefined) {
    const remedy = `${RESTORE}, or give its key as pki.encryption_key. If Secrets were never encrypted, a new key will do.`;
    if (!supplied) await refuseOverData(resource, path, remedy);
    return { action: "create", reason: supplied ? "from pki.encryption_key" : "a new key", run: () => write(EMPTY) };
  }

  const found = parseConfiguration(text);
  if (!found) throw refusal("pki-damaged", `${path} is damaged`, `${RESTORE}: stored Secrets need the keys in it.`);
  const { secretbox, aescbc, aesgcm } = found.resources.find(coversSecrets)?.providers[0] ?? {};
  if (!supplied || (secretbox ?? aescbc ?? aesgcm)?.keys[0]?.secret === supplied) return protectSecret(path);
  warn("pki.encryption_key has changed: give it to every control plane, then write all Secrets again");
  return {
    action: "update",
    reason: "a new key; the earlier ones are kept for reading",
    irreversible: true,
    run: () => write(found),
  };
}

function parseConfiguration(text: string): Configuration | undefined {
  try {
    return layout.parse(loadYaml(text));
  } catch {
    return undefined;
  }
}

function coversSecrets({ resources }: Rule): boolean {
  return resources.some((name) => ["secrets", "*.", "*.*"].includes(name));
}

/** The first key writes, all read, and identity reads what was stored before there was a key. */
function withKey(configuration: Configuration, secret: string): Configuration {
  const key = { name: encryptionKeyName(secret), secret };
  const rules = configuration.resources;
  const current = rules.find(coversSecrets) ?? { resources: ["secrets"], providers: [] };
  const earlier = current.providers.flatMap(({ secretbox }) => secretbox?.keys ?? []);
  const providers = [
    { secretbox: { keys: [key, ...earlier.filter(({ name }) => name !== key.name)] } },
    ...current.providers.filter(({ secretbox, identity }) => !secretbox && !identity),
    { identity: {} },
  ];
  const all = rules.includes(current) ? rules : [current, ...rules];
  return { ...configuration, resources: all.map((each) => (each === current ? { ...each, providers } : each)) };
}
