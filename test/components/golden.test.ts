// After a change to a component: UPDATE_GOLDEN=1 bun test test/components/golden.test.ts, then read the diff.
import { expect, test } from "bun:test";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";
import { buildGraph } from "../../agent/engine/graph.ts";
import { CASES, CASES_DIR, filesOfCase, renderCase } from "../support/render.ts";

/** Each file under its own path, and in resources.yaml all else about each resource. */
function outputOf(name) {
  const resources = renderCase(name).map(({ id, ...resource }) => {
    if (resource.kind !== "file") return [id, resource];
    return [id, { ...resource, path: undefined, content: undefined, mode: resource.mode.toString(8) }];
  });
  const listing = stringify(Object.fromEntries(resources), { aliasDuplicateObjects: false, lineWidth: 0 });
  return { ...filesOfCase(name), "/resources.yaml": listing };
}

test.each(CASES)("%s renders its expected files, in a sound graph", async (name) => {
  expect(() => buildGraph(renderCase(name))).not.toThrow();
  const cwd = join(CASES_DIR, name, "expected");
  const output = outputOf(name);
  if (process.env.UPDATE_GOLDEN === "1") {
    rmSync(cwd, { recursive: true, force: true });
    for (const [path, content] of Object.entries(output)) await Bun.write(join(cwd, path), content);
  }
  const paths = [...new Bun.Glob("**").scanSync({ cwd, dot: true })].map((path) => `/${path}`);
  expect(Object.keys(output).sort()).toEqual(paths.sort());
  for (const path of paths) expect(output[path], path).toBe(readFileSync(join(cwd, path), "utf8"));
});
