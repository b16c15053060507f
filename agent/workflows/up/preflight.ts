import { dataVersionsOf } from "../../components/etcd/data-versions.ts";
import { doubtsOf, expectationsOf } from "../../components/host/expectations.ts";
import { refuseUnfitNetwork } from "../../components/network/fit.ts";
import { renderNode } from "../../components/node.ts";
import { usesImagesOwn, versionOf } from "../../components/programs/install.ts";
import type { NodeSpec } from "../../components/spec.ts";
import { formatKey } from "../../config/problems.ts";
import { programRules } from "../../config/rules/programs.ts";
import { containerdProblem, minorOf } from "../../config/versions.ts";
import { type Finding, preflight } from "../../doctor/preflight.ts";
import { fingerprint } from "../../lib/data.ts";
import { Exit, Failure } from "../../lib/errors.ts";
import { count } from "../../lib/format.ts";
import type { Resource } from "../../resources/resource.ts";
import type { LoadedNode } from "../load.ts";
import { isAgentsNode } from "../reset/policy.ts";

/**
 * Gives a check of the host against the node's spec. It is repeated as the cluster's facts change that spec. `mayPass`
 * tells the findings that a step to come may still put right.
 */
export function hostValidator(
  warn: (message: string) => void,
  mayPass: (id: string) => boolean = () => false,
): (node: NodeSpec, resources?: Resource[]) => Promise<void> {
  let validated: string | undefined;
  return async (node, resources) => {
    refuseUnknownOptions(node);
    refuseUnfitNetwork(node);
    for (const doubt of doubtsOf(node)) warn(doubt);
    const expectations = expectationsOf(node, resources ?? renderNode(node));
    const wanted = fingerprint({ ...expectations, freeBytes: undefined, version: node.version });
    if (wanted === validated) return;

    if (!mayPass("containerd-too-old")) refuseOldContainerd(node);
    const choseResolver = node.config.kubelet.config.resolvConf !== undefined;
    const findings = (await preflight(expectations, node.host)).filter(
      ({ id }) => !(choseResolver && id.startsWith("resolver-")),
    );
    for (const { severity, summary, remedy } of findings) if (severity === "warning") warn(`${summary}. ${remedy}`);
    const errors = findings.filter(({ id, severity }) => severity === "error" && !mayPass(id));
    if (errors.length > 0) throw unfit(errors);
    validated = wanted;
  };
}

/** With no version in the config, these are known only once the cluster, the image or the data has named one. */
function refuseUnknownOptions(node: NodeSpec): void {
  const { config, version, cite } = node;
  const { etcd } = dataVersionsOf(node);
  const problems = programRules(config, version, etcd).filter(({ severity }) => severity === "error");
  const [first] = problems;
  if (!first) return;
  throw new Failure(Exit.config, {
    id: "config-invalid",
    summary: `${formatKey(first.path)} does not suit ${first.path[0] === "etcd" ? `etcd ${etcd}` : `Kubernetes ${version}`}`,
    evidence: problems.map(({ path, message }) => `${cite(path)}: ${message}`),
    remedy: "Correct the config.",
  });
}

/** The image's own, or one that is pinned or baked, may be older than the config's rules can see. */
function refuseOldContainerd(node: NodeSpec): void {
  const { config, version, installed } = node;
  if (config.role === "etcd" || config.runtime.kind !== "containerd" || !version) return;
  const path = usesImagesOwn(node, "containerd") ? installed.programs.containerd : undefined;
  const found = path ? installed.containerdVersion : versionOf(node, "containerd");
  const problem = found && containerdProblem(found, version);
  if (!problem) return;
  throw new Failure(Exit.host, {
    id: "containerd-too-old",
    summary: problem,
    remedy: `Set artifacts.containerd.version = "${minorOf(version).programs.containerd}"${path ? `, or upgrade ${path}` : ""}.`,
  });
}

function unfit(errors: Finding[]): Failure {
  const [only] = errors;
  if (only && errors.length === 1) return new Failure(Exit.host, only);
  return new Failure(Exit.host, {
    id: "host-unfit",
    summary: `this host has ${count(errors.length, "problem")}: ${errors.map(({ id }) => id).join(", ")}`,
    evidence: errors.flatMap(({ summary, evidence, remedy }) => [
      summary,
      ...evidence.map((line) => `  seen  ${line}`),
      `  fix   ${remedy}`,
    ]),
    remedy: "Fix these, then run again.",
  });
}

export function foreignNode({ survey, ledger }: LoadedNode): Failure | undefined {
  const { nodeFiles } = survey.installed;
  if (nodeFiles.length === 0 || survey.takeover || isAgentsNode(ledger)) return undefined;
  return new Failure(Exit.host, {
    id: "foreign-node",
    summary: "another tool has made this machine a node",
    evidence: nodeFiles.map((path) => `${path} exists, and the agent did not write it`),
    remedy:
      "Nothing was changed. `agent plan --adopt` shows what `agent up --adopt` would do; it keeps a copy of each file that it replaces.",
  });
}
