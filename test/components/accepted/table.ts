import kubelet from "../../../agent/config/import/kubelet-options.json" with { type: "json" };
import { minorNumber } from "../../../agent/config/versions.ts";
import { mapValues } from "../../../agent/data.ts";

const grouped = Bun.YAML.parse(await Bun.file(`${import.meta.dir}/table.yaml`).text());

function rangesByName(groups) {
  return Object.fromEntries(
    Object.entries(groups).flatMap(([range, names]) =>
      names.split(" ").map((name) => [name, range.split("-").map(minorNumber)]),
    ),
  );
}

/** For each section, such as "kubelet flag", each name's first and last minor. */
export const TABLE = {
  "kubelet flag": kubelet.flags,
  "Kubernetes gate": kubelet.gates,
  ...mapValues(grouped, rangesByName),
};

/** `version` is etcd's for a section of etcd's, and otherwise Kubernetes'. */
export function accepts(section, name, version) {
  const [first, last] = TABLE[section]?.[name] ?? [];
  return first <= minorNumber(version) && minorNumber(version) <= last;
}
