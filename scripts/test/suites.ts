import { PROJECT } from "../../test/lab/layout.ts";

export interface Suite {
  /** Globs below test/. */
  files: string[];
  /** The time that one test may take. Only a suite that uses the lab has it. */
  labTimeoutMs?: number;
  env?: Record<string, string>;
}

const ON_NODES_MS = 300_000;
const ON_VMS_MS = 1_800_000;
const LAB_FOLDERS = /^\.\/test\/(e2e|operations|faults|vm|defaults)\//;
const IN_FULL = { QUALIFY: "1" };

export const SUITES: Record<string, Suite> = {
  unit: { files: ["**/*"] },
  // lab.test.ts stops the lab, and would take the shared cluster with it at any later point.
  e2e: { files: ["e2e/lab", "e2e/*"], labTimeoutMs: ON_NODES_MS },
  operations: { files: ["operations/*"], labTimeoutMs: ON_NODES_MS },
  faults: { files: ["faults/*"], labTimeoutMs: ON_NODES_MS },
  vm: { files: ["vm/*"], labTimeoutMs: ON_VMS_MS },

  // Those of `make qualify`. The suites above run a sample of each.
  defaults: { files: ["defaults/*"], labTimeoutMs: ON_VMS_MS },
  versions: { files: ["operations/versions"], labTimeoutMs: ON_NODES_MS, env: IN_FULL },
  "power-cuts": { files: ["vm/*"], labTimeoutMs: ON_VMS_MS, env: IN_FULL },
  kills: { files: ["faults/kills"], labTimeoutMs: ON_NODES_MS, env: IN_FULL },
  fuzz: { files: ["fuzz/*"], env: { FUZZ_SECONDS: process.env.FUZZ_SECONDS || "30" } },
};

export function filesOf({ files, labTimeoutMs }: Suite): string[] {
  const found = files.flatMap((glob) => [...new Bun.Glob(`test/${glob}.test.ts`).scanSync(PROJECT)].sort());
  return [...new Set(found)].map((file) => `./${file}`).filter((file) => labTimeoutMs || !LAB_FOLDERS.test(file));
}
