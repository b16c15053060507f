/** The last line of defence: messages are written without secrets, but they also quote other programs. */

export const MASK = "********";

const known = new Set<string>();

/** Shorter ones would mask ordinary words. */
const SHORTEST_SECRET = 6;

export function hideSecrets(secrets: string[]): void {
  for (const secret of secrets) if (secret.length >= SHORTEST_SECRET) known.add(secret);
}

export function scrub(text: string): string {
  const longestFirst = [...known].sort((a, b) => b.length - a.length);
  return longestFirst
    .reduce((scrubbed, secret) => scrubbed.replaceAll(secret, MASK), text)
    .replace(/\b([a-z0-9]{6})\.(?=[a-z]*\d)[a-z0-9]{16}\b(?![.-]\w)/g, `$1.${MASK}`)
    .replace(/(\w:\/\/[^\s/:@]*):[^\s/]*@/g, `$1:${MASK}@`);
}

/** Scrubs every string in plain data. */
export function scrubbed<T>(data: T): T {
  return JSON.parse(
    JSON.stringify(data, (_key, value: unknown) =>
      typeof value === "string" || typeof value === "bigint" ? scrub(String(value)) : value,
    ),
  );
}
