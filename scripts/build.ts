import { rm } from "node:fs/promises";
import { execa } from "execa";

const FLAGS = [
  "--compile",
  // Bytecode, and a chunk for each command, bring start-up from 200 ms to about 15.
  ...["--minify", "--bytecode", "--format=esm", "--splitting", "--sourcemap"],
  // Otherwise the binary would take settings, and run code, from whatever directory root starts it in.
  ...["--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"],
  "--compile-exec-argv=--use-system-ca",
];

const root = `${import.meta.dir}/..`;
await execa(process.execPath, ["build", ...FLAGS, "agent/main.ts", "--outfile=dist/agent"], {
  cwd: root,
  stdout: "ignore",
  stderr: "inherit",
});
// The binary holds its own source maps.
for await (const map of new Bun.Glob("dist/*.map").scan({ cwd: root, absolute: true })) await rm(map);
console.error("Built dist/agent");
