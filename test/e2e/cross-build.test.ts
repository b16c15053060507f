import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { execa } from "execa";
import { version } from "../../package.json" with { type: "json" };
import { FOREIGN, FOREIGN_BUN } from "../../scripts/release/architectures.ts";
import { compile } from "../../scripts/release/compile.ts";
import { emulatorPackages, launcherOf } from "../../scripts/release/launch.ts";
import { commitOf, PROJECT } from "../../scripts/release/source.ts";
import { WORKER } from "../support/config.ts";
import { tempDirectory } from "../support/directory.ts";

test.skipIf(!existsSync(FOREIGN_BUN) || !launcherOf(FOREIGN_BUN, FOREIGN))(
  `the ${FOREIGN} binary names its commit and checks configs (needs make cross-deps, ${emulatorPackages(FOREIGN)})`,
  async () => {
    const binary = `${tempDirectory()}/agent`;
    await compile(binary, FOREIGN);
    const [qemu, ...prefix] = launcherOf(binary, FOREIGN);
    const agent = (args, input = "") => execa(qemu, [...prefix, ...args], { input, reject: false });

    const commit = (await commitOf(PROJECT))?.name ?? "unknown";
    expect(await agent(["--version"])).toMatchObject({ exitCode: 0, stdout: `${version} (commit ${commit})` });
    expect(await agent(["validate", "-c", "-"], WORKER)).toMatchObject({
      exitCode: 0,
      stdout: "✓ valid worker config: standard input",
    });
    const refused = await agent(["validate", "-c", "-"], `${WORKER}[network]\nmtu = 1\n`);
    expect(refused.exitCode).toBe(2);
    expect(refused.stderr).toContain("network.mtu: expected");
  },
);
