import { runCli } from "./cli/program.ts";

// Idle connections and timers must not keep a finished run alive.
const exitCode = await runCli(process.argv.slice(2));
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write("", flushed))),
);
process.exit(exitCode);
