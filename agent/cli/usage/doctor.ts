import type { Command } from "commander";
import type { Define } from "./define.ts";

export function doctorCommand(_program: Command, _define: Define): void {}
