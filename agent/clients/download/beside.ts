/**
 * Where to look for a file next to `url`, whose address `rename` gives. A signature in the query may cover a whole
 * folder, as Azure's does, or one object, as S3's does; so the neighbour is tried with the query, and then without.
 */
export function urlsBeside(url: string, rename: (address: string) => string): string[] {
  const [, address = "", query] = /^([^?#]*)(\?[^#]+)?/.exec(url) ?? [];
  return query ? [rename(address) + query, rename(address)] : [rename(address)];
}
