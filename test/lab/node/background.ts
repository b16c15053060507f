import { execa } from "execa";
import { HOST_PATH, type Result, run, signalIfAlive } from "../command.ts";
import { eventually, eventuallyPasses } from "../eventually.ts";

export interface Background {
  /** stdout and stderr so far, as they came. */
  output(): string;
  waitFor(text: string | RegExp, timeoutMs?: number): Promise<void>;
  /** Signals the program itself, not its children, and waits for it to end. Default: SIGTERM. */
  kill(signal?: NodeJS.Signals): Promise<Result>;
  exited: Promise<Result>;
}

/** Takes an nsenter command line. */
export function startInBackground([program = "", ...args]: string[], input = ""): Background {
  const nsenter = execa(program, args, { input, env: { PATH: HOST_PATH }, reject: false });
  let output = "";
  let ended = false;
  for (const stream of [nsenter.stdout, nsenter.stderr]) {
    const decoder = new TextDecoder();
    stream.on("data", (chunk: Uint8Array) => {
      output += decoder.decode(chunk, { stream: true });
    });
  }
  const exited = nsenter.then(({ exitCode, stdout, stderr }): Result => {
    ended = true;
    return { exitCode: exitCode ?? -1, stdout, stderr };
  });

  return {
    exited,
    output: () => output,
    async waitFor(text: string | RegExp, timeoutMs?: number): Promise<void> {
      const seen = (): boolean => (typeof text === "string" ? output.includes(text) : output.search(text) >= 0);
      const check = (): void => {
        if (!seen() && !ended) throw new Error(output);
      };
      await eventuallyPasses(`the output ${text}`, check, timeoutMs);
      if (!seen()) throw new Error(`The program ended without printing ${text}:\n${output}`);
    },
    async kill(signal: NodeJS.Signals = "SIGTERM"): Promise<Result> {
      // nsenter forks to enter the node's PID namespace, and passes no signal on.
      const child = await eventually(
        "the program to start",
        async () => ended || (await run(["ps", "-o", "pid=", "--ppid", String(nsenter.pid)])).stdout,
      );
      if (child !== true) signalIfAlive(Number(child), signal);
      return exited;
    },
  };
}
