import type { DownloadPolicy } from "../../clients/download/types.ts";
import { renderNode } from "../../components/node.ts";
import { type NodeSpec, specOf } from "../../components/spec.ts";
import { downloadPolicy } from "../../config/download-policy.ts";
import type { ConvergeOptions } from "../../engine/converge.ts";
import { converge } from "../../engine/converge.ts";
import type { Ledger } from "../../engine/ledger.ts";
import type { ClusterFacts } from "../../facts/cluster.ts";
import { storeClusterFacts } from "../../facts/cluster.ts";
import type { Survey } from "../../facts/survey.ts";
import { KINDS } from "../../resources/kinds.ts";
import type { Resource } from "../../resources/resource.ts";
import type { LoadedNode } from "../load.ts";
import type { ApplyOptions, Run } from "../run.ts";
import { describeNode } from "./survey.ts";

export type Renderer = (facts: ClusterFacts) => [NodeSpec, Resource[]];

/** Renders once for each set of facts, which are first checked and then applied. */
export function rendererFor(survey: Survey): Renderer {
  const renders = new WeakMap<ClusterFacts, [NodeSpec, Resource[]]>();
  return (facts) => {
    const known = renders.get(facts);
    if (known) return known;
    const node = specOf(survey, facts);
    const rendered: [NodeSpec, Resource[]] = [node, renderNode(node)];
    renders.set(facts, rendered);
    return rendered;
  };
}

/** Brings the whole node about. The components render again whenever a resource learns something of the cluster. */
export async function convergeNode(
  { ledger, facts }: LoadedNode,
  render: Renderer,
  validate: (node: NodeSpec, resources: Resource[]) => Promise<void>,
  { guards, amend }: ApplyOptions,
  { progress, signal }: Run,
): Promise<{ node: NodeSpec; resources: Resource[] }> {
  let [node] = render(facts);
  const resources = await converge({
    kinds: KINDS,
    ledger,
    progress,
    signal,
    facts,
    guards,
    validateFacts: (learnt) => validate(...render(learnt)),
    storeFacts: storeClusterFacts,
    render(learnt) {
      const [spec, rendered] = render(learnt);
      node = spec;
      describeNode(node, progress);
      return amend ? rendered.map(amend) : rendered;
    },
    downloadPolicy: () => downloadPolicy(node.config),
  });
  return { node, resources };
}

export async function convergePart(
  resources: Resource[],
  node: NodeSpec,
  ledger: Ledger,
  { progress, signal }: Run,
  options: Pick<ConvergeOptions, "onlyDownloads" | "image"> = {},
): Promise<void> {
  const nothing = async (): Promise<void> => undefined;
  const policy = (): Promise<DownloadPolicy> => downloadPolicy(node.config);
  await converge({
    kinds: KINDS,
    ledger,
    progress,
    signal,
    facts: node.facts,
    validateFacts: nothing,
    storeFacts: nothing,
    render: () => resources,
    downloadPolicy: policy,
    partial: true,
    ...options,
  });
}
