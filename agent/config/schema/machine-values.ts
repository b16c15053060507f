import { absolutePath, integer, text } from "./values.ts";

/** The NAME of a table such as `[disks.NAME]`. It may become part of a file's name. */
export const entryName = text(
  "a name of at most 64 letters, digits, hyphens and underscores",
  /^[a-z0-9][\w-]{0,63}$/i,
);

/** A path that means the same in a unit file, in /etc/passwd and on a command line. */
export const plainPath = absolutePath.refine(
  (path) => /^[\w/.+@-]{1,200}$/.test(path) && !path.split("/").includes("."),
  "a path of at most 200 letters, digits and . _ + @ - only",
);

export const portNumber = integer(1, 65535);
