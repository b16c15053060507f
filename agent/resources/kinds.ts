import { artifactKind } from "./artifact.ts";
import { fileKind } from "./file.ts";
import { healthKind } from "./health.ts";
import { imageKind } from "./image.ts";
import { membershipKind } from "./join/membership.ts";
import { moduleKind, swapOffKind, sysctlKind } from "./kernel.ts";
import { proofKind } from "./node/proof.ts";
import { proxyAccessKind } from "./node/proxy-access.ts";
import { readinessKind } from "./node/readiness.ts";
import { registrationKind } from "./node/registration.ts";
import type { Kinds } from "./resource.ts";
import { daemonReloadKind, unitKind } from "./unit.ts";

/** The ledger stores these names, so none is ever renamed or dropped. */
export const KINDS: Kinds = {
  artifact: artifactKind,
  "daemon-reload": daemonReloadKind,
  file: fileKind,
  health: healthKind,
  image: imageKind,
  membership: membershipKind,
  module: moduleKind,
  proof: proofKind,
  "proxy-access": proxyAccessKind,
  readiness: readinessKind,
  registration: registrationKind,
  "swap-off": swapOffKind,
  sysctl: sysctlKind,
  unit: unitKind,
};
