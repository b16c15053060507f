import { join } from "node:path";
import { readText } from "../../clients/files.ts";
import { NOTICE } from "../../components/formats/text.ts";
import type { Ledger } from "../../engine/ledger.ts";

/** A later step in an image's build may put its own file over a baked one. That file is then the host's, and not ours. */
export async function forgetReplaced({ entries }: Ledger, root = "/"): Promise<void> {
  const files = [...entries].filter(([, { kind, baked }]) => baked && kind === "file");
  await Promise.all(
    files.map(async ([path]) => {
      if ((await readText(join(root, path)))?.startsWith(NOTICE) === false) entries.delete(path);
    }),
  );
}
