import type { Kinds } from "../resource.ts";

export const MACHINE_KINDS: Kinds = {};
