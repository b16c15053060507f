import fc from "fast-check";

/** `make qualify` sets it, and so runs every case of what is long by nature. */
export const QUALIFYING = Boolean(process.env.QUALIFY);
export const SEED = Number(process.env.SEED || 1);

/** One case, which the seed chooses. */
export function oneOf<Case>(cases: Case[]): Case {
  return fc.sample(fc.noBias(fc.constantFrom(...cases)), { seed: SEED, numRuns: 1 })[0];
}

/** Every case in `make qualify`, and one in any other run. */
export function sample<Case>(cases: Case[]): Case[] {
  return QUALIFYING ? cases : [oneOf(cases)];
}
