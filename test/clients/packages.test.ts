import { expect, test } from "bun:test";
import { parseDpkgStatus } from "../../agent/clients/packages/apt.ts";
import { parseVersionLocks } from "../../agent/clients/packages/dnf.ts";

test("a package that is removed or half configured is not installed, and one that is held is", () => {
  const states = [
    "install ok installed",
    "hold ok installed",
    "deinstall ok config-files",
    "install ok half-configured",
  ];
  const stanza = (status) =>
    `Package: a\nStatus: ${status}\nVersion: 1:2-3\nProvides: b (= 1), c\nDescription: x\n Version: 9`;
  const entries = parseDpkgStatus(states.map(stanza).join("\n\n"));
  expect(entries.map(({ installed }) => installed)).toEqual([true, true, false, false]);
  expect(entries[1]).toEqual({ name: "a", version: "1:2-3", provides: ["b", "c"], installed: true, held: true });
});

test("reads the version locks of dnf 4 and of dnf 5", () => {
  const list = "# Added lock on Fri Jan 1 10:00:00 2027\ndocker-ce-3:27.5.1-1.el9.*\n!jq-0:1.6-17.el9.*\n";
  const table = 'version = "1.0"\n\n[[packages]]\nname = "WALinuxAgent"\n\n[[packages.conditions]]\nkey = "evr"\n';
  expect(parseVersionLocks(list, table)).toEqual(["docker-ce", "WALinuxAgent"]);
});
