import { Command, CommanderError } from "commander";
import { version } from "../../package.json" with { type: "json" };
import { asFailure, Exit } from "../errors.ts";
import { CONFIG_FILE, DROP_IN_DIR } from "../paths.ts";
import { printFailure } from "./output/print.ts";

export interface Options {
  config?: string[];
  json?: boolean;
}

type Handler = (options: never) => Promise<number>;

const EXIT_CODES = `
Exit codes:
  0  done                   5  a service did not come up
  1  a bug in the agent     6  the cluster refused, or was unreachable
  2  bad usage or config    7  another run holds the lock
  3  the host is unfit      8  drift was found
  4  an artifact could not be had`;

export async function runCli(argv: string[]): Promise<number> {
  let exitCode: number = Exit.done;
  const program = new Command("agent")
    .description("Turns this Linux machine into a Kubernetes node.")
    .version(version)
    .addHelpText("after", EXIT_CODES)
    .showHelpAfterError("(see --help)")
    .exitOverride();

  /** Each command is loaded when it is used, which is what keeps start-up short. */
  function command(name: string, description: string, load: () => Promise<Handler>): Command {
    return program
      .command(name)
      .description(description)
      .action(async (options: Options) => {
        try {
          exitCode = await (await load())(options as never);
        } catch (error) {
          const failure = asFailure(error);
          printFailure(failure, options.json);
          exitCode = failure.exit;
        }
      });
  }

  withConfig(
    withJson(
      command(
        "up",
        "make the node match its config, and prove that it works",
        async () => (await import("./commands/up.ts")).up,
      ),
    ),
  )
    .option("--no-wait", "exit 7 if another run holds the lock, instead of waiting for it")
    .option("--adopt", "take over a node that another tool made");
  withConfig(
    withJson(command("plan", "show what up would change", async () => (await import("./commands/plan.ts")).showPlan)),
  ).option("--check", "exit 8 if anything would change");
  withJson(command("status", "show how the last run went", async () => (await import("./commands/status.ts")).status));
  withConfig(
    withJson(
      command(
        "validate",
        "check a config, on any machine",
        async () => (await import("./commands/validate.ts")).validate,
      ),
    ),
  );
  withJson(
    command("schema", "print the config's JSON Schema", async () => (await import("./commands/schema.ts")).schema),
  );

  try {
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? Exit.done : Exit.config;
  }
}

function withJson(command: Command): Command {
  return command.option("--json", "print the result as JSON");
}

function withConfig(command: Command): Command {
  const help = `a file, a URL or - for standard input; may repeat, and later ones win (default: ${CONFIG_FILE} and ${DROP_IN_DIR}/*.toml)`;
  return command.option("-c, --config <source>", help, (source: string, earlier: string[] = []) => [
    ...earlier,
    source,
  ]);
}
