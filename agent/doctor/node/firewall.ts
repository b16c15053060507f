import type { Family } from "../../cidr.ts";
import { unique } from "../../data.ts";
import { parseIptables } from "../../facts/firewall/iptables.ts";
import type { NftItem } from "../../facts/firewall/nftables.ts";
import { parseNftTable } from "../../facts/firewall/nftables.ts";
import type { FirewallTable, Packet } from "../../facts/firewall/rules.ts";
import { droppedBy } from "../../facts/firewall/rules.ts";
import type { Exam } from "../exam.ts";
import { asRoot, fact } from "../exam.ts";

export interface IptablesDump {
  tool: string;
  family: Family;
  saved: string;
}

/** The filter table of each backend that has one. */
export const iptablesDumps = fact(async (exam): Promise<IptablesDump[]> => {
  asRoot(exam);
  const { probe, signal } = exam;
  const dumps = ([4, 6] as const).flatMap((family) => {
    const [program, names] = family === 4 ? ["iptables", "ip_tables_names"] : ["ip6tables", "ip6_tables_names"];
    const split = [`${program}-nft`, `${program}-legacy`].filter((tool) => probe.findProgram(`${tool}-save`));
    return (split.length > 0 ? split : [program]).map(async (tool) => {
      // Asking the legacy backend for a table would create it.
      if (!tool.endsWith("-nft") && !(await probe.read(`/proc/net/${names}`))?.includes("filter")) return [];
      const { ok, stdout } = await probe.run(`${tool}-save`, ["-t", "filter"], signal);
      return ok ? [{ tool, family, saved: stdout }] : [];
    });
  });
  return (await Promise.all(dumps)).flat();
});

const firewallTables = fact(async (exam): Promise<FirewallTable[]> => {
  const list = async (...what: string[]): Promise<NftItem[]> => {
    const { ok, stdout } = await exam.probe.run("nft", ["--json", "list", ...what], exam.signal);
    return ok ? JSON.parse(stdout).nftables : [];
  };
  const [dumps, chains] = await Promise.all([iptablesDumps(exam), exam.probe.findProgram("nft") ? list("chains") : []]);
  const isOthers = ({ family, table, name }: NonNullable<NftItem["chain"]>): boolean =>
    table === "kube-proxy" || (family !== "inet" && /^(INPUT|FORWARD|OUTPUT)$/.test(name));
  const native = chains.flatMap(({ chain }) =>
    chain?.type === "filter" && /^(input|forward|output)$/.test(chain.hook ?? "") && !isOthers(chain)
      ? [`${chain.family} ${chain.table}`]
      : [],
  );
  const tables = await Promise.all(unique(native).map((table) => list("table", ...table.split(" "))));
  return [...dumps.map(({ saved, tool, family }) => parseIptables(saved, tool, family)), ...tables.map(parseNftTable)];
});

export async function firewallDrop(exam: Exam, packet: Packet): Promise<{ tool: string; rule: string } | undefined> {
  return (await firewallTables(exam)).flatMap((table) => {
    const rule = droppedBy(table, packet);
    return rule ? [{ tool: table.tool, rule }] : [];
  })[0];
}
