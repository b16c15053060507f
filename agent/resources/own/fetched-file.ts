import { createHash } from "node:crypto";
import { readFile, stat } from "node:fs/promises";
import { fetchBytes } from "../../clients/download/bytes.ts";
import type { Remote } from "../../clients/download/types.ts";
import { ifPresent } from "../../clients/files.ts";
import { MAX_FILE_BYTES } from "../../config/file-content.ts";
import type { FileResource } from "../file.ts";
import { contentFields, fileKind } from "../file.ts";
import type { Claims } from "../originals.ts";
import { claimPaths, restorePaths } from "../originals.ts";
import type { Kind } from "../resource.ts";

/** A file from a URL. With no digest, whatever is at its path is taken to be it. */
export interface FetchedFileResource extends Omit<FileResource, "kind" | "content"> {
  kind: "fetched-file";
  remote: Remote;
}

export const fetchedFileKind: Kind<FetchedFileResource, Claims, Buffer> = {
  async prepare(resource, context) {
    const { remote } = resource;
    return (
      (await present(resource)) ??
      Buffer.from(
        await fetchBytes(
          { ...remote, secureOnly: !remote.digest },
          await context.downloadPolicy(),
          context,
          MAX_FILE_BYTES,
        ),
      )
    );
  },

  async observe(resource, view) {
    const bytes = view.prepared ?? (await present(resource));
    return bytes ? fileKind.observe?.(asFile(resource, bytes), view) : { action: "create", reason: "to be downloaded" };
  },

  claim: ({ path }, { memory }) => claimPaths([path], memory),
  apply: async (resource, context, change) =>
    fileKind.apply?.(asFile(resource, context.prepared as Buffer), context, change),
  remove: restorePaths,
};

async function present({ path, remote: { digest } }: FetchedFileResource): Promise<Buffer | undefined> {
  const bytes = (await ifPresent(stat(path)))?.isFile() ? await readFile(path) : undefined;
  const fits = digest
    ? bytes && createHash(digest.algorithm).update(bytes).digest("hex") === digest.hex
    : bytes?.length;
  return fits ? bytes : undefined;
}

function asFile(resource: FetchedFileResource, bytes: Buffer): FileResource {
  return { ...resource, kind: "file", ...contentFields(bytes) };
}
