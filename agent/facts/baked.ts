import type { Digest } from "../clients/download/digest.ts";
import { readStored } from "../clients/stored.ts";
import type { Arch } from "../config/catalog.ts";
import { STATE_DIR } from "../paths.ts";

/** What `agent bake` put into this image. It holds nothing secret. */
export interface Baked {
  version: number;
  arch: Arch;
  kubernetes: string;
  /** `urls` are for fetching a damaged one again. */
  artifacts: Record<string, { version?: string; digest: Digest; urls: string[] }>;
  /** The names of the images that came from each tar, by its digest. */
  images: Record<string, string[]>;
}

export const BAKED_FILE = `${STATE_DIR}/baked.json`;
export const BAKED_FORMAT = 1;

export function readBaked(path = BAKED_FILE): Promise<Baked | undefined> {
  return readStored(path, BAKED_FORMAT);
}

export function bakedImageKey({ hex }: Digest, member: string | undefined): string {
  return member ? `${hex}/${member}` : hex;
}
