import { expect, test } from "bun:test";
import { ALL_CHECKS } from "../../agent/doctor/checks/index.ts";
import { DOCTOR_PAGE, withFindings } from "../../scripts/doctor-reference.ts";

test("the manual's table of findings is current; `make docs` rewrites it", async () => {
  const page = await Bun.file(DOCTOR_PAGE).text();
  expect(withFindings(page)).toBe(page);
  for (const { id } of ALL_CHECKS) expect(page.split(`\n| \`${id}\` |`)).toHaveLength(2);
});
