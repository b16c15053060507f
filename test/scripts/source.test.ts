import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { execa } from "execa";
import { commitOf } from "../../scripts/release/source.ts";
import { tempDirectory } from "../support/directory.ts";

async function checkout() {
  const cwd = tempDirectory({ "unpacked/file": "one" });
  const git = (...args) => execa("git", args, { cwd, env: { GIT_CONFIG_GLOBAL: "/dev/null" } });
  await git("init");
  await git("add", ".");
  await git("-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-m", "First");
  return { cwd, hash: (await git("rev-parse", "HEAD")).stdout.slice(0, 12) };
}

test("a checkout is named by its commit, and marked once it differs", async () => {
  const { cwd, hash } = await checkout();
  expect((await commitOf(cwd)).name).toBe(hash);
  writeFileSync(`${cwd}/unpacked/file`, "two");
  expect((await commitOf(cwd)).name).toBe(`${hash}-dirty`);
});

test("a tree with no .git has no commit, even inside another checkout", async () => {
  expect(await commitOf(`${(await checkout()).cwd}/unpacked`)).toBeUndefined();
});

test("a .git that git cannot read gives no commit", async () => {
  expect(await commitOf(tempDirectory({ ".git": "gitdir: gone" }))).toBeUndefined();
});
