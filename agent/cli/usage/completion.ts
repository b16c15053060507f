import { Argument, type Command } from "commander";
import type { Define } from "./define.ts";

const SHELLS = ["bash", "zsh", "fish"] as const;
export type Shell = (typeof SHELLS)[number];

export function completionCommand(program: Command, define: Define): void {
  const load = async () => (await import("../commands/completion.ts")).completionOf(program);
  define(program, "completion", load, "print")
    .description("print a script that completes this program's commands in a shell")
    .addArgument(new Argument("<shell>").choices(SHELLS));
}
