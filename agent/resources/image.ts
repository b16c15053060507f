import { createReadStream } from "node:fs";
import { open, stat } from "node:fs/promises";
import { join } from "node:path";
import { compose } from "node:stream";
import { createGunzip } from "node:zlib";
import { connectCri } from "../clients/cri.ts";
import { openStore, type Source } from "../clients/download/store.ts";
import { ifPresent } from "../clients/files.ts";
import { type Outcome, run } from "../clients/process.ts";
import { Exit, Failure } from "../errors.ts";
import { STORE_DIR } from "../paths.ts";
import { type Kind, type Placement, place, type Resource } from "./resource.ts";

/** The images of one tar are in containerd, and pinned against the kubelet's garbage collection. */
export interface ImageResource extends Resource {
  kind: "image";
  /** A path on the node, or a download. */
  tar: string | Source;
  ctr: string;
  criSocket: string;
}

export function image(name: string, fields: Omit<ImageResource, keyof Resource>, placement: Placement): ImageResource {
  return { ...place("image", `image ${name}`, placement), ...fields };
}

interface Imported extends Pick<ImageResource, "ctr" | "criSocket"> {
  identity: string;
  names: string[];
}

const PIN_LABEL = "io.cri-containerd.pinned";
const IMPORT_TIMEOUT_MS = 3_600_000;
const store = openStore(STORE_DIR);

export const imageKind: Kind<ImageResource, Imported, string> = {
  async prepare({ id, tar }, context) {
    if (typeof tar !== "string")
      return join((await store.fetch(tar, await context.downloadPolicy(), context)).directory, tar.name);
    // Once it is imported, the tar may be deleted to save space.
    if (context.memory || (await ifPresent(stat(tar)))?.isFile()) return tar;
    throw new Failure(Exit.artifact, {
      id: "image-missing",
      summary: `${id}: there is no file ${tar}`,
      remedy: "Check its path under [runtime.images].",
    });
  },

  async observe(resource, { memory, signal }) {
    if (!memory || ((await identityOf(resource)) ?? memory.identity) !== memory.identity) return { action: "install" };
    const images = await connectCri(resource.criSocket, signal)
      .images()
      .catch(() => undefined);
    const lost = memory.names.find(
      (name) => images && !images.some(({ names, pinned }) => pinned && names.includes(name)),
    );
    return lost ? { action: "install", reason: `${lost} is gone, or no longer pinned` } : undefined;
  },

  async apply(resource, { prepared: path = "", memory, remember, signal }) {
    const { id, ctr, criSocket } = resource;
    const ensure = (outcome: Outcome): string => {
      if (outcome.ok) return outcome.stdout;
      const remedy =
        "It must be an image archive for this architecture, as `docker save` or `ctr images export` writes.";
      throw new Failure(Exit.artifact, {
        id: "image-import-failed",
        summary: `${id}: containerd could not import ${path}`,
        evidence: outcome.stderr.split("\n").slice(-3),
        remedy,
      });
    };
    // --local keeps 2.x to the same output as 1.7, in which names are not cut short.
    const input = (await isGzip(path)) ? compose(createReadStream(path), createGunzip()) : undefined;
    const args = [...imagesCommand(resource), "import", "--local", input ? "-" : path];
    const output = ensure(await run(ctr, args, { input, signal, timeoutMs: IMPORT_TIMEOUT_MS }));
    const names = [...output.matchAll(/^unpacking (\S+) /gm)].map(([, name]) => name as string);
    if (names.length === 0) ensure({ ok: false, exitCode: 0, stdout: "", stderr: "the archive names no image" });

    for (const name of names)
      ensure(await run(ctr, [...imagesCommand(resource), "label", name, `${PIN_LABEL}=pinned`], { signal }));
    await unpin({ ctr, criSocket, names: memory?.names.filter((name) => !names.includes(name)) ?? [] }, signal);
    await remember({ ctr, criSocket, names, identity: (await identityOf(resource)) ?? "" });
  },

  // Pods may still use the images, so they are left to the garbage collector.
  remove: (imported, { signal }) => unpin(imported, signal),
  removeLast: true,
};

function imagesCommand({ criSocket }: Pick<ImageResource, "criSocket">): string[] {
  return [`--address=${criSocket}`, "--namespace=k8s.io", "images"];
}

async function unpin(imported: Omit<Imported, "identity">, signal: AbortSignal): Promise<void> {
  for (const name of imported.names)
    await run(imported.ctr, [...imagesCommand(imported), "label", name, `${PIN_LABEL}=`], { signal });
}

/** `undefined` where it cannot be known without the file. */
async function identityOf({ tar }: ImageResource): Promise<string | undefined> {
  if (typeof tar !== "string") return (tar.digest ?? (await store.find(tar))?.digest)?.hex ?? "";
  const found = await ifPresent(stat(tar));
  return found && `${tar} ${found.size} ${found.mtimeMs}`;
}

async function isGzip(path: string): Promise<boolean> {
  await using handle = await ifPresent(open(path));
  return (await handle?.read(Buffer.alloc(2), 0, 2, 0))?.buffer.toString("hex") === "1f8b";
}
