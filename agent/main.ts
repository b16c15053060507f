import { flushOutput } from "./cli/output/flush.ts";
import { runCli } from "./cli/program.ts";

// Idle connections and timers must not keep a finished run alive.
process.exit(await flushOutput(() => runCli(process.argv.slice(2))));
