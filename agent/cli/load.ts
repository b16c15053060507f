import type { Waiter } from "../clients/patience.ts";
import { type ConfigDocument, parseDocument } from "../config/document.ts";
import { secretsIn } from "../config/secrets.ts";
import type { ConfigSource } from "../config/sources.ts";
import { type Ledger, openLedger } from "../engine/ledger.ts";
import { Exit, Failure } from "../errors.ts";
import { type ClusterFacts, readClusterFacts } from "../facts/cluster.ts";
import { type Pins, type Survey, surveyNode } from "../facts/survey.ts";
import { STATE_DIR } from "../paths.ts";
import { readNodeCertificate } from "../resources/join/node-certificate.ts";
import { hideSecrets } from "./output/secrets.ts";

/** What `up` and `plan` both start from. */
export interface LoadedNode {
  survey: Survey;
  ledger: Ledger<Pins>;
  facts: ClusterFacts;
}

export function loadDocument(sources: ConfigSource[]): ConfigDocument {
  const document = parseDocument(sources);
  hideSecrets(secretsIn(document.data));
  return document;
}

export async function loadNode(
  sources: ConfigSource[],
  waiter: Waiter,
  { patient, adopt = false }: { patient: boolean; adopt?: boolean },
): Promise<LoadedNode> {
  const document = loadDocument(sources);
  const [ledger, facts, certificate] = await Promise.all([
    openLedger<Pins>(STATE_DIR),
    readClusterFacts(),
    readNodeCertificate(),
  ]);
  const survey = await surveyNode(
    document,
    { pins: ledger.pins, facts, joined: certificate !== undefined, adopting: adopt },
    waiter,
    patient,
  );
  return { survey, ledger, facts };
}

export function requireRoot(command: string): void {
  if (process.geteuid?.() === 0) return;
  throw new Failure(Exit.host, { id: "not-root", summary: `agent ${command} needs root`, remedy: "Run it with sudo." });
}
