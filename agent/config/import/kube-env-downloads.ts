import { SERVER_ARCHIVE } from "../programs.ts";
import { isSupported, SUPPORTED_RANGE } from "../versions.ts";
import type { Fields } from "./draft.ts";
import { commaSeparated } from "./words.ts";

const ALGORITHMS: Record<number, string> = { 40: "sha1", 64: "sha256", 128: "sha512" };
/** Where the manifests say that their images are. The first two no longer get releases. */
const USUAL_REGISTRIES = ["gcr.io/google_containers", "k8s.gcr.io", "registry.k8s.io"];

/** Programs that come from their usual place: the keys of the version and the digest. */
const PINNED = {
  crictl: ["CRICTL_VERSION", "CRICTL_TAR_HASH"],
  "cni-plugins": ["CNI_VERSION", "CNI_HASH"],
  "node-problem-detector": ["NODE_PROBLEM_DETECTOR_VERSION", "NODE_PROBLEM_DETECTOR_TAR_HASH"],
} as const;
const TARBALLS = ["SERVER_BINARY_TAR", "KUBE_MANIFESTS_TAR"].flatMap((stem) => [`${stem}_URL`, `${stem}_HASH`]);

/** Without a vendor's suffix, which names no upstream release. */
export function versionInUrl(urls: unknown): string | undefined {
  return /\/v(\d{1,4}\.\d{1,4}\.\d{1,4})([-+%][^/]*)?\//.exec(typeof urls === "string" ? urls : "")?.[1];
}

export function importDownloads(env: Fields, released: string | undefined): void {
  const registry = env.text("KUBE_ADDON_REGISTRY")?.replace(/\/$/, "");
  const moved = registry !== undefined && !USUAL_REGISTRIES.includes(registry);
  if (moved) env.set("KUBE_ADDON_REGISTRY", "kubernetes.image_repository", registry);
  const pluginDigest = env.keys().includes("EXEC_AUTH_PLUGIN_HASH") ? "EXEC_AUTH_PLUGIN_HASH" : "EXEC_AUTH_PLUGIN_SHA1";
  download(env, "artifacts.gke-exec-auth-plugin", "EXEC_AUTH_PLUGIN_URL", pluginDigest);

  const wanted = env.draft.setting.version;
  if (released && released !== wanted) {
    const reason = isSupported(released)
      ? `for Kubernetes ${released}, but kubernetes.version is ${wanted}`
      : `for Kubernetes ${released}, and the agent runs ${SUPPORTED_RANGE}; the node gets ${wanted ?? "the default version"}`;
    env.discard([...TARBALLS, ...Object.values(PINNED).flat()], reason);
    return;
  }
  env.set("SERVER_BINARY_TAR_URL", "kubernetes.version", released);
  download(env, `artifacts.${SERVER_ARCHIVE}`, "SERVER_BINARY_TAR_URL", "SERVER_BINARY_TAR_HASH");
  const [manifests, key] = ["archives.kube-manifests", "KUBE_MANIFESTS_TAR_URL"];
  if (download(env, manifests, key, "KUBE_MANIFESTS_TAR_HASH")) {
    env.set(key, `${manifests}.directory`, "/home/kubernetes/kube-manifests");
    if (moved) env.set(key, `${manifests}.replace`, Object.fromEntries(USUAL_REGISTRIES.map((old) => [old, registry])));
  }
  for (const [program, [versionKey, digestKey]] of Object.entries(PINNED)) {
    const version = env.text(versionKey);
    env.set(versionKey, `artifacts.${program}.version`, version?.replace(/^v/, ""));
    if (version) digest(env, `artifacts.${program}`, digestKey);
    else env.discard([digestKey], "it is the digest of a version that is not named");
  }
}

function download(env: Fields, table: string, urlKey: string, digestKey: string): boolean {
  const urls = commaSeparated(env.text(urlKey));
  if (urls.length === 0) return false;
  env.set(urlKey, `${table}.urls`, urls);
  if (digest(env, table, digestKey)) return true;
  const beside = urls.filter((url) => /^(https|file):/.test(url)).map((url) => url.replace(/\?|$/, ".sha1$&"));
  if (beside.length === 0) env.refuse(digestKey, "missing, and a .sha1 file is trusted only over https");
  env.set(urlKey, `${table}.checksum_urls`, beside);
  return true;
}

function digest(env: Fields, table: string, key: string): boolean {
  const hex = env.text(key);
  if (hex === undefined) return false;
  const algorithm = ALGORITHMS[hex.length] ?? env.refuse(key, "expected a SHA-1, SHA-256 or SHA-512 in hex");
  env.set(key, `${table}.${algorithm}`, hex);
  return true;
}
