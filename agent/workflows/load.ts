import { type ConfigDocument, parseDocument } from "../config/document.ts";
import type { ConfigSource } from "../config/envelopes/unwrap.ts";
import { secretsIn } from "../config/secrets.ts";
import { type Ledger, openLedger } from "../engine/ledger.ts";
import { type ClusterFacts, readClusterFacts } from "../facts/cluster.ts";
import { readAdoption } from "../facts/kubeadm/adoption.ts";
import type { KubeadmNode } from "../facts/kubeadm/node.ts";
import { type Pins, type Survey, surveyNode } from "../facts/survey.ts";
import type { Gathered } from "../facts/user-data/gather.ts";
import { requireConfig } from "../facts/user-data/gather.ts";
import { unique } from "../lib/data.ts";
import { STATE_DIR } from "../lib/paths.ts";
import type { Waiter } from "../lib/retry.ts";
import { hideSecrets } from "../lib/secrets.ts";
import { dataDirectoryOf, readDataVersions } from "../resources/etcd/versions.ts";
import { readNodeCertificate } from "../resources/join/node-certificate.ts";
import { refuseOtherRole } from "./up/role.ts";

export interface LoadedNode {
  survey: Survey;
  ledger: Ledger<Pins>;
  facts: ClusterFacts;
  /** The config has files or hooks, which may yet change what the survey saw. */
  tentative: boolean;
}

export interface LoadOptions {
  waitForAddress: boolean;
  adopt?: boolean;
  early?: boolean;
  /** The node to adopt, before the adoption has a journal. */
  kubeadm?: KubeadmNode;
}

export function loadDocument(sources: ConfigSource[]): ConfigDocument {
  const document = parseDocument(sources);
  hideSecrets(secretsIn(document.data));
  return document;
}

export async function loadNode(
  gathered: Gathered,
  waiter: Waiter,
  { waitForAddress, adopt = false, early, kubeadm }: LoadOptions,
): Promise<LoadedNode> {
  requireConfig(gathered);
  const document = loadDocument(gathered.sources);
  const tentative = early === true && ["files", "archives", "hooks"].some((key) => key in document.data);
  const [ledger, facts, certificate, adoption] = await Promise.all([
    openLedger<Pins>(STATE_DIR),
    readClusterFacts(),
    readNodeCertificate(),
    readAdoption(),
  ]);
  const takeover = ledger.pins ? undefined : (kubeadm ?? adoption?.kubeadm);
  await refuseOtherRole(document, ledger, facts);
  const survey = await surveyNode(
    document,
    {
      pins: ledger.pins,
      facts,
      joined: certificate !== undefined,
      adopting: adopt || takeover !== undefined,
      cloud: gathered.cloud,
      early: tentative,
    },
    waiter,
    waitForAddress,
  );
  survey.takeover = takeover;
  survey.warnings.push(...gathered.warnings);
  survey.metadata = gathered.remembered.metadata;
  survey.secretFiles = unique(
    gathered.sources.flatMap((source) =>
      source.file && secretsIn(parseDocument([source]).data).length > 0 ? [source.file] : [],
    ),
  );
  const isNew = !ledger.pins && survey.config.role !== "worker";
  const dataVersions = isNew ? await readDataVersions(dataDirectoryOf(survey.config)) : undefined;
  return { survey, ledger, facts: { ...facts, dataVersions }, tentative };
}
