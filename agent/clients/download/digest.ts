export interface Digest {
  algorithm: "sha256" | "sha512" | "sha1";
  hex: string;
}

export const HEX_LENGTH: Record<Digest["algorithm"], number> = { sha1: 40, sha256: 64, sha512: 128 };

/** Reads a digest as people paste it: in either letter case, with or without `sha256:` in front. */
export function parseDigest(algorithm: Digest["algorithm"], text: string): Digest | undefined {
  const hex = text
    .trim()
    .toLowerCase()
    .replace(new RegExp(`^${algorithm}:`), "");
  return hex.length === HEX_LENGTH[algorithm] && /^[0-9a-f]+$/.test(hex) ? { algorithm, hex } : undefined;
}

export function shortDigest(digest: Digest): string {
  return `${digest.algorithm} ${digest.hex.slice(0, 12)}…`;
}

/**
 * Finds the SHA-256 or SHA-512 of a file, known by any of `fileNames`, in a published checksum file: a lone digest,
 * the lines of `sha256sum` with or without `--tag`, or such lines inside a PGP signature. Lines that disagree give none.
 */
export function parseChecksumFile(text: string, fileNames: string[]): Digest | undefined {
  const lines = text.split(/[\r\n]+/).flatMap(parseLine);
  const exact = lines.filter(({ name }) => fileNames.includes(name));
  const inDirectory = lines.filter(({ name }) => fileNames.some((fileName) => name.endsWith(`/${fileName}`)));
  const lone = lines.length === 1 ? lines.filter(({ name }) => name === "" || name === "-") : [];
  const digests = ([exact, inDirectory, lone].find((found) => found.length > 0) ?? []).map(({ digest }) => digest);
  const byAlgorithm = new Map(digests.map(({ algorithm, hex }) => [algorithm, hex]));
  return digests.every(({ algorithm, hex }) => byAlgorithm.get(algorithm) === hex) ? digests[0] : undefined;
}

function parseLine(line: string): { digest: Digest; name: string }[] {
  const match =
    /^(?<hex>[0-9a-f]+)(?:\s+\*?(?<name>.+))?$/i.exec(line.trim()) ??
    /^SHA(?:2-)?(?:256|512) ?\((?<name>.+)\) ?= (?<hex>[0-9a-f]+)$/i.exec(line.trim());
  const { hex = "", name = "" } = match?.groups ?? {};
  const digest = parseDigest("sha256", hex) ?? parseDigest("sha512", hex);
  return digest ? [{ digest, name: name.replace(/^\.\//, "") }] : [];
}
