// Runs commands through qemu-guest-agent, which needs no network and is no login.
import { on, once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { type CommandOptions, type Result, withCleanEnv } from "../command.ts";

export type GuestRun = (argv: string[], options?: CommandOptions) => Promise<Result>;

interface Status {
  exited: boolean;
  exitcode?: number;
  "out-data"?: string;
  "err-data"?: string;
}

const GREETING_TIMEOUT_MS = 10_000;
const ANSWER_TIMEOUT_MS = 60_000;
/** Makes the guest agent drop half a request that an earlier connection left. */
const RESET_PARSER = Buffer.from([0xff]);

/** The function that it gives throws while the guest does not answer. */
export function guestRunner(socketPath: string): GuestRun {
  // qemu serves one connection at a time.
  let queue: Promise<unknown> = Promise.resolve();
  function ask<T>(command: string, parameters: object): Promise<T> {
    const answer = queue.then(() => exchange<T>(socketPath, command, parameters));
    queue = answer.catch(() => undefined);
    return answer;
  }

  return async (argv, { env, input, timeoutMs } = {}) => {
    const limit = timeoutMs === undefined ? [] : ["timeout", "--signal=KILL", `${timeoutMs / 1000}`];
    const [path, ...arg] = [...limit, ...withCleanEnv(argv, env)];
    const stdin = input ? { "input-data": Buffer.from(input).toString("base64") } : {};
    const { pid } = await ask<{ pid: number }>("guest-exec", { path, arg, "capture-output": true, ...stdin });
    for (let pauseMs = 50; ; pauseMs = Math.min(pauseMs * 2, 1000)) {
      await Bun.sleep(pauseMs);
      const status = await ask<Status>("guest-exec-status", { pid });
      if (!status.exited) continue;
      return {
        exitCode: status.exitcode ?? -1,
        stdout: textOf(status["out-data"]),
        stderr: textOf(status["err-data"]),
      };
    }
  };
}

async function exchange<T>(socketPath: string, command: string, parameters: object): Promise<T> {
  const socket = connect(socketPath);
  const giveUp = (): void => void socket.destroy(new Error(`The guest did not answer ${command}.`));
  let timer = setTimeout(giveUp, GREETING_TIMEOUT_MS);
  const send = (execute: string, parameters: object, id: string): void =>
    void socket.write(`${JSON.stringify({ execute, arguments: parameters, id })}\n`);
  try {
    await once(socket, "connect");
    const lines = on(createInterface({ input: socket }), "line", { close: ["close"] });
    const [greeting, request] = [crypto.randomUUID(), crypto.randomUUID()];
    // The command waits for the greeting's answer, or a guest that is still booting might run it long afterwards.
    socket.write(RESET_PARSER);
    send("guest-ping", {}, greeting);
    for await (const [line] of lines) {
      if (line.includes(greeting)) {
        clearTimeout(timer);
        timer = setTimeout(giveUp, ANSWER_TIMEOUT_MS);
        send(command, parameters, request);
      } else if (line.includes(request)) {
        const answer = JSON.parse(line);
        if (answer.error) throw new Error(`The guest refused ${command}: ${answer.error.desc}`);
        return answer.return;
      }
    }
    throw new Error(`The VM stopped during ${command}.`);
  } finally {
    clearTimeout(timer);
    socket.destroy();
  }
}

function textOf(base64 = ""): string {
  return Buffer.from(base64, "base64").toString().replace(/\n$/, "");
}
