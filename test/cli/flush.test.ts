import { expect, test } from "bun:test";

function schemaInto(sink) {
  const script = `set -o pipefail; "$0" "$1" schema ${sink}`;
  const command = ["bash", "-c", script, process.execPath, `${import.meta.dir}/../../agent/main.ts`];
  const { exitCode, stdout, stderr } = Bun.spawnSync(command);
  return { exitCode, stdout: stdout.toString(), stderr: stderr.toString() };
}

test("output that is larger than a pipe reaches a slow reader whole", () => {
  const { stdout } = schemaInto("| { read -rn1 first; sleep 0.3; printf %s $first; cat; }");
  expect(stdout.length).toBeGreaterThan(65_536);
  expect(JSON.parse(stdout).properties).toHaveProperty("join");
});

test("a reader that stops early is no fault", () => {
  expect(schemaInto("| head -c1")).toEqual({ exitCode: 0, stdout: "{", stderr: "" });
});

test("output to a full disk is a failure", () => {
  expect(schemaInto(">/dev/full")).toEqual({
    exitCode: 3,
    stdout: "",
    stderr: expect.stringMatching(/^✗ the output could not be written: ENOSPC.*\n$/),
  });
});
