import { join } from "node:path";
import { compile } from "./release/compile.ts";
import { PROJECT } from "./release/source.ts";

await compile(join(PROJECT, "dist/agent"));
console.error("Built dist/agent");
