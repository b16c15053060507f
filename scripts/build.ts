import { execa } from "execa";

const FLAGS = [
  "--compile",
  // Bytecode, and a chunk for each command, bring start-up from 200 ms to about 15.
  ...["--minify", "--bytecode", "--format=esm", "--splitting", "--sourcemap"],
  // Otherwise the binary would take settings, and run code, from whatever directory root starts it in.
  ...["--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"],
  "--compile-exec-argv=--use-system-ca",
];

await execa(process.execPath, ["build", ...FLAGS, "agent/main.ts", "--outfile=dist/agent"], {
  cwd: `${import.meta.dir}/..`,
  stdout: "ignore",
  stderr: "inherit",
});
console.error("Built dist/agent");
