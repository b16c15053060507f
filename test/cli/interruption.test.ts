import { expect, test } from "bun:test";
import { tempDirectory } from "../support/directory.ts";

test("a command that is stopped in mid-download says so, and does not call it a bug", async () => {
  const asked = Promise.withResolvers();
  const stall = () => {
    asked.resolve();
    return new Response(new ReadableStream());
  };
  const mirror = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: stall });
  const cwd = tempDirectory({ "a.toml": `download.mirror = "${mirror.url}"` });
  const main = `${import.meta.dir}/../../agent/main.ts`;
  const agent = Bun.spawn([process.execPath, main, "bundle", "out.tar", "--no-pull", "--json", "-c", "a.toml"], {
    cwd,
    stderr: "ignore",
  });
  await Promise.race([asked.promise, agent.exited]);
  agent.kill("SIGTERM");
  const exit = await agent.exited;
  await mirror.stop(true);
  expect([exit, await agent.stdout.json()]).toMatchObject([
    143,
    { outcome: "interrupted", cause: { id: "interrupted", remedy: "Run `agent bundle` again to finish." } },
  ]);
}, 60_000);
