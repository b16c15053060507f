import type { Command } from "commander";
import type { Define } from "./define.ts";

export function etcdCommands(program: Command, define: Define): void {
  const etcd = program.command("etcd").description("manage etcd, on one of its members");
  const members = (): Promise<typeof import("../commands/etcd-members.ts")> => import("../commands/etcd-members.ts");
  define(etcd, "members", members, "showMembers").description("list the members, and how each is doing");
  define(etcd, "remove <member>", members, "remove").description(
    "take out a member, by name or id, unless that would lose the quorum",
  );
}
