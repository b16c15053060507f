import { writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { statLink, writeAtomically } from "../../clients/files.ts";
import { Exit, errorMessage, Failure } from "../../errors.ts";

/** Writes the file that the user named with `option`. */
export async function writeOutput(
  option: string,
  path: string,
  content: string | Uint8Array,
  mode: number,
): Promise<void> {
  try {
    // A rename would replace a device or a link to one, such as /dev/stdout.
    const existing = await statLink(path);
    await (existing && !existing.isFile()
      ? writeFile(path, content, { mode })
      : writeAtomically(resolve(path), content, mode));
  } catch (error) {
    throw new Failure(Exit.config, {
      id: "output-unwritable",
      summary: `${path} cannot be written`,
      evidence: [errorMessage(error)],
      remedy: `Give ${option} another path. If the disk is full, /run may have room.`,
    });
  }
}
