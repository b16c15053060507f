import { mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { imageConfig, sha256Of } from "../build/images.ts";
import type { Parts } from "../build/parts.ts";
import { daemonArgv, must, run, signalIfAlive } from "../command.ts";
import { eventually } from "../eventually.ts";
import { ARCH, GATEWAY_IP, LIVE_DIR } from "../layout.ts";
import { onGateway } from "../network.ts";
import { CA_FILE, CERT_FILE, KEY_FILE } from "./tls.ts";

export interface RegistryOptions {
  /** Serve HTTPS under the lab's CA. */
  tls?: boolean;
  /** `user:password`, which every request must then carry. */
  credentials?: string;
}

export interface Registry extends AsyncDisposable {
  /** `address:port` */
  host: string;
  url: string;
  /** The image's name below any registry, for pulling it through this one as a mirror. */
  repository: string;
  /** `host/repository`: busybox with one more layer, which no node has. */
  image: string;
  /** The registry's own log, with a line for each request. */
  log(): Promise<string>;
  /** Pushes a file as an artifact, as oras would. Gives `repository@digest`. */
  pushFile(path: string): Promise<string>;
  stop(): Promise<void>;
}

type Curl = (...args: string[]) => Promise<string>;

const NAME = "lab/pulled";
const TAG = "1";
let nextPort = 5000;

export async function startRegistry(parts: Parts, { tls, credentials }: RegistryOptions = {}): Promise<Registry> {
  const directory = await mkdtemp(join(LIVE_DIR, "registry-"));
  const host = `${GATEWAY_IP}:${nextPort++}`;
  const url = `${tls ? "https" : "http"}://${host}`;
  const config = {
    version: "0.1",
    storage: { filesystem: { rootdirectory: join(directory, "data") } },
    http: { addr: host, ...(tls && { tls: { certificate: CERT_FILE, key: KEY_FILE } }) },
    ...(credentials && { auth: { htpasswd: { realm: "lab", path: await writePasswords(directory, credentials) } } }),
  };
  await writeFile(join(directory, "config.json"), JSON.stringify(config));

  const log = join(directory, "log");
  const serve = [...debianProgram(parts, "docker-registry"), "serve", join(directory, "config.json")];
  let pid: number | undefined = Number(await must(onGateway(daemonArgv(serve, log))));
  const login = credentials ? ["--user", credentials] : [];
  const curl: Curl = (...args) => must(onGateway(["curl", "-fsS", "--cacert", CA_FILE, ...login, ...args]));
  await eventually(`the registry (see ${log})`, () => curl(`${url}/v2/`), 20_000);
  await pushImage(curl, url, parts, directory);

  const stop = async (): Promise<void> => {
    if (pid === undefined) return;
    signalIfAlive(pid, "SIGKILL");
    pid = undefined;
    const refused = async (): Promise<boolean> => (await run(onGateway(["curl", url]))).exitCode === 7;
    await eventually("the registry to stop", refused);
  };
  const repository = `${NAME}:${TAG}`;
  const image = `${host}/${repository}`;
  const pushFile = (path: string): Promise<string> => pushArtifact(curl, url, path, directory);
  return {
    host,
    url,
    repository,
    image,
    pushFile,
    log: () => readFile(log, "utf8"),
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

/** With its own release's loader and libraries, as the host's may be older. */
function debianProgram({ trixie }: Parts, name: string): string[] {
  const [machine, loader] = ARCH === "amd64" ? ["x86_64", "x86-64.so.2"] : ["aarch64", "aarch64.so.1"];
  const libraries = join(trixie.root, `usr/lib/${machine}-linux-gnu`);
  return [join(libraries, `ld-linux-${loader}`), "--library-path", libraries, join(trixie.root, "usr/bin", name)];
}

async function writePasswords(directory: string, credentials: string): Promise<string> {
  const [user, ...password] = credentials.split(":");
  const file = join(directory, "htpasswd");
  await writeFile(file, `${user}:${await Bun.password.hash(password.join(":"), { algorithm: "bcrypt", cost: 4 })}\n`);
  return file;
}

async function pushImage(curl: Curl, url: string, parts: Parts, work: string): Promise<void> {
  const pushBlob = (name: string, type: string): Promise<Descriptor> => pushBlobFile(curl, url, join(work, name), type);
  await must(["tar", "-C", work, "-xf", join(parts.images, "busybox.tar"), "layer.tar"]);
  await writeFile(join(work, "pulled"), "from the registry\n");
  await must(["tar", "-C", work, "-cf", join(work, "extra.tar"), "pulled"]);
  const layers = [await pushBlob("layer.tar", "layer.v1.tar"), await pushBlob("extra.tar", "layer.v1.tar")];
  const digests = layers.map((layer) => layer.digest);
  await writeFile(join(work, "image.json"), imageConfig(["/bin/busybox"], digests));

  await pushManifest(curl, url, TAG, await pushBlob("image.json", "config.v1+json"), layers);
}

async function pushArtifact(curl: Curl, url: string, path: string, work: string): Promise<string> {
  await writeFile(join(work, "empty.json"), "{}");
  const config = await pushBlobFile(curl, url, join(work, "empty.json"), "config.v1+json");
  return `${NAME}@${await pushManifest(curl, url, "file", config, [await pushBlobFile(curl, url, path, "layer.v1.tar")])}`;
}

interface Descriptor {
  mediaType: string;
  digest: string;
  size: number;
}

async function pushBlobFile(curl: Curl, url: string, file: string, type: string): Promise<Descriptor> {
  const digest = `sha256:${await sha256Of(file)}`;
  const headers = await curl("--include", "-X", "POST", `${url}/v2/${NAME}/blobs/uploads/`);
  await curl("--upload-file", file, `${headers.match(/^location: (\S+)/im)?.[1]}&digest=${digest}`);
  return { mediaType: `application/vnd.oci.image.${type}`, digest, size: Bun.file(file).size };
}

async function pushManifest(
  curl: Curl,
  url: string,
  tag: string,
  config: Descriptor,
  layers: Descriptor[],
): Promise<string> {
  const mediaType = "application/vnd.oci.image.manifest.v1+json";
  const manifest = JSON.stringify({ schemaVersion: 2, mediaType, config, layers });
  await curl(
    "-X",
    "PUT",
    "--header",
    `Content-Type: ${mediaType}`,
    "--data-binary",
    manifest,
    `${url}/v2/${NAME}/manifests/${tag}`,
  );
  return `sha256:${Bun.SHA256.hash(manifest, "hex")}`;
}
