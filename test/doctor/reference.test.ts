import { expect, test } from "bun:test";
import { ALL_CHECKS } from "../../agent/doctor/checks/index.ts";
import { DOCTOR_PAGE, withFindings } from "../../scripts/doctor-reference.ts";

test("the manual's table of findings is current; `make docs` rewrites it", async () => {
  const page = await Bun.file(DOCTOR_PAGE).text();
  expect(withFindings(page)).toBe(page);
  for (const { id } of ALL_CHECKS) expect(page.split(`\n| \`${id}\` |`)).toHaveLength(2);
});

test("each finding that the manual gives for a known cause is one that a fault test expects", async () => {
  const causes = (await Bun.file(DOCTOR_PAGE).text()).split(/^## /m).find((part) => part.startsWith("Known causes"));
  const ids = causes.match(/^\|.*/gm).flatMap((row) => row.split("|")[4].match(/(?<=`)[a-z0-9-]+(?=`)/g) ?? []);
  const files = [...new Bun.Glob("{faults,vm}/*.ts").scanSync({ cwd: `${import.meta.dir}/..`, absolute: true })];
  const expected = (await Promise.all(files.map((file) => Bun.file(file).text()))).join("").match(/finds: .*/g);
  expect(ids.length).toBeGreaterThan(50);
  expect(ids.filter((id) => !expected.some((line) => line.includes(`"${id}"`)))).toEqual([]);
});
