import { gunzipSync } from "node:zlib";
import { formatBytes } from "../format.ts";
import { hasDigest } from "./rules/artifacts.ts";
import type { OwnFile } from "./schema/own.ts";

export const MAX_FILE_BYTES = 16e6;

/** The bytes of a file whose content is in the config. Throws a plain error that completes "expected …". */
export function contentOf({ content = "", encoding }: Pick<OwnFile, "content" | "encoding">): Buffer {
  if (encoding === "text") return Buffer.from(content);
  const compact = content.replace(/\s+/g, "");
  if (!/^[A-Za-z0-9+/]*={0,2}$/.test(compact) || compact.length % 4 === 1) throw new Error("base64");
  const bytes = Buffer.from(compact, "base64");
  try {
    return encoding === "base64" ? bytes : gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES });
  } catch {
    throw new Error(`whole gzip data, of at most ${formatBytes(MAX_FILE_BYTES)} once gunzipped`);
  }
}

export function isSecretFile(file: OwnFile): boolean {
  return (
    file.secret ??
    (file.urls ? Boolean(file.headers) || !hasDigest(file) : contentOf(file).includes("PRIVATE KEY-----"))
  );
}
