import { type Problem, refuse } from "../problems.ts";
import type { Config } from "../schema/index.ts";

const RESERVED = /^(.*\.)?(kubernetes|k8s)\.io\//;
const OPEN_TO_KUBELETS = [
  /^(.*\.)?(kubelet|node)\.kubernetes\.io\//,
  /^kubernetes\.io\/(hostname|os|arch)$/,
  /^beta\.kubernetes\.io\/(os|arch|instance-type)$/,
  /^(topology|failure-domain\.beta)\.kubernetes\.io\/(zone|region)$/,
];

export function kubeletMaySet(label: string): boolean {
  return !RESERVED.test(label) || OPEN_TO_KUBELETS.some((pattern) => pattern.test(label));
}

export function labelRules({ node }: Config): Problem[] {
  const reserved = Object.entries(node.labels).filter(([key]) => !kubeletMaySet(key));
  const taints = node.taints.map(({ key, effect }) => `${key}:${effect}`);
  const repeats = (index: number): boolean => taints.indexOf(taints[index] ?? "") < index;
  return [
    ...reserved.map(([key, value]) =>
      refuse(
        ["node", "labels", key],
        `a kubelet may not set this label; use node.kubernetes.io/ or your own prefix, or have an admin run: kubectl label node NAME ${key}=${value}`,
      ),
    ),
    ...[...node.taints.keys()]
      .filter(repeats)
      .map((index) =>
        refuse(["node", "taints", index], "expected each key once for an effect, but an earlier taint has both"),
      ),
  ];
}
