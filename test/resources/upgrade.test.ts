import { expect, test } from "bun:test";
import { Failure } from "../../agent/errors.ts";
import { mustLeave } from "../../agent/resources/upgrade/drain.ts";
import { checkMove, checkNodes } from "../../agent/resources/upgrade/step.ts";

function refusalOf(check) {
  try {
    check();
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return error.id;
  }
}

test.each([
  ["1.33.4", "1.34.0", true, undefined],
  ["1.34.3", "1.34.0", true, undefined],
  ["1.32.9", "1.34.0", false, "version-skipped"],
  ["1.34.0", "1.33.4", true, "version-irreversible"],
  ["1.34.0", "1.33.4", false, undefined],
])("from %s to %s, where keeping data is %p, is refused as %p", (from, to, keepsData, expected) => {
  expect(refusalOf(() => checkMove("Kubernetes", { from, to }, keepsData))).toBe(expected);
});

test.each([
  ["worker", "v1.31.4", undefined],
  ["worker", "v1.30.9", "version-skew"],
  ["control-plane", "v1.33.4", undefined],
  ["control-plane", "v1.32.3", "version-skew"],
])("an API server of 1.34 beside a %s on %s is refused as %p", (role, kubeletVersion, expected) => {
  const metadata = { name: "n", labels: { [`node-role.kubernetes.io/${role}`]: "" } };
  expect(refusalOf(() => checkNodes([{ metadata, status: { nodeInfo: { kubeletVersion } } }], "1.34.3"))).toBe(
    expected,
  );
});

test("a drain leaves static pods and those of DaemonSets", () => {
  const owned = (kind) => ({ metadata: { ownerReferences: [{ kind, controller: true }] } });
  const mirror = { metadata: { annotations: { "kubernetes.io/config.mirror": "x" } } };
  expect([owned("ReplicaSet"), { metadata: {} }, owned("DaemonSet"), mirror].map(mustLeave)).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
