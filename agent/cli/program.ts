import { Command, CommanderError } from "commander";
import { version } from "../../package.json" with { type: "json" };
import { asFailure, Exit } from "../errors.ts";
import { CONFIG_FILE, DROP_IN_DIR } from "../paths.ts";
import { printFailure } from "./output/print.ts";

export interface Options {
  config?: string[];
  json?: boolean;
}

type Handler = (options: never, ...args: string[]) => Promise<number>;

/** Adds a command whose module is loaded only when it is used, which is what keeps start-up short. */
type Define = <Name extends string>(
  parent: Command,
  usage: string,
  load: () => Promise<Record<Name, Handler>>,
  handler: Name,
) => Command;

const EXIT_CODES = `
Exit codes:
  0  done                   5  a service did not come up
  1  a bug in the agent     6  the cluster refused, or was unreachable
  2  bad usage or config    7  another run holds the lock
  3  the host is unfit      8  drift was found
  4  an artifact could not be had`;

const CONFIG_OPTION = [
  "-c, --config <source>",
  `a file, a URL or - for standard input; may repeat, and later ones win (default: ${CONFIG_FILE} and ${DROP_IN_DIR}/*.toml)`,
  (source: string, earlier: string[] = []): string[] => [...earlier, source],
] as const;

export async function runCli(argv: string[]): Promise<number> {
  let exitCode: number = Exit.done;
  const program = new Command("agent")
    .description("Turns this Linux machine into a Kubernetes node.")
    .version(version)
    .addHelpText("after", EXIT_CODES)
    .showHelpAfterError("(see --help)")
    .exitOverride();

  const define: Define = (parent, usage, load, handler) => {
    const command = parent.command(usage).option("--json", "print the result as JSON");
    return command.action(async () => {
      const options = command.opts<Options>();
      try {
        exitCode = await (await load())[handler](options as never, ...command.args);
      } catch (error) {
        const failure = asFailure(error);
        printFailure(failure, options.json);
        exitCode = failure.exit;
      }
    });
  };
  nodeCommands(program, define);
  clusterCommands(program, define);

  try {
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? Exit.done : Exit.config;
  }
}

function nodeCommands(program: Command, define: Define): void {
  define(program, "up", () => import("./commands/up.ts"), "up")
    .description("make the node match its config, and prove that it works")
    .option(...CONFIG_OPTION)
    .option("--no-wait", "exit 7 if another run holds the lock, instead of waiting for it")
    .option("--adopt", "take over a node, or etcd data, that another tool made");
  define(program, "plan", () => import("./commands/plan.ts"), "showPlan")
    .description("show what up would change")
    .option(...CONFIG_OPTION)
    .option("--check", "exit 8 if anything would change")
    .option("--adopt", "show what up --adopt would change");
  define(program, "status", () => import("./commands/status.ts"), "status").description("show how the last run went");
  define(program, "validate", () => import("./commands/validate.ts"), "validate")
    .description("check a config, on any machine")
    .option(...CONFIG_OPTION);
  define(program, "schema", () => import("./commands/schema.ts"), "schema").description(
    "print the config's JSON Schema",
  );
}

function clusterCommands(program: Command, define: Define): void {
  define(program, "secrets", () => import("./commands/secrets.ts"), "secrets")
    .description("generate a cluster's CAs, keys and token in advance, on any machine")
    .option("--out <directory>", "write a file for each role there, instead of printing")
    .option("--key-type <type>", "p256 or rsa", "p256");

  const token = program.command("token").description("manage bootstrap tokens, on a control plane");
  const tokenCommands = (): Promise<typeof import("./commands/token.ts")> => import("./commands/token.ts");
  define(token, "create", tokenCommands, "createToken")
    .description("print the complete user-data for a new worker")
    .option("--ttl <duration>", 'how long it lasts, such as 2h, 365d or "forever"', "24h")
    .option("--description <text>", "what it is for", "");
  define(token, "list", tokenCommands, "listTokens").description("list the tokens, without their secrets");
  define(token, "delete <id>", tokenCommands, "deleteToken").description("delete a token");

  const certs = program.command("certs").description("manage certificates, on a control plane");
  define(certs, "approve", () => import("./commands/approve.ts"), "approve").description(
    "approve kubelets' requests for serving certificates of their own; a timer runs this",
  );
}
