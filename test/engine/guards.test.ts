import { expect, test } from "bun:test";
import { fakeMachine, note, service } from "../support/engine.ts";

const node = (content) => [
  { kind: "gate", id: "turn", needs: [] },
  note("config", content),
  service("daemon", ["config"], { needs: ["config", "turn"], guards: ["turn"] }),
];

test("a guard is held from before an input changes to the end of the run, and only on a node that has worked", async () => {
  const machine = fakeMachine();
  expect(await machine.up(node("a"))).toEqual(["create config", "start daemon"]);
  expect(await machine.up(node("a"))).toEqual([]);
  expect(await machine.up(node("b"))).toEqual(["enter turn", "update config", "restart daemon", "leave turn"]);
});

test("a guard that refuses leaves the node as it was", async () => {
  const machine = fakeMachine();
  await machine.up(node("a"));
  machine.onGuard = () => Promise.reject(new Error("no quorum"));
  await expect(machine.up(node("b"))).rejects.toThrow("no quorum");
  expect([machine.notes, machine.services]).toEqual([{ config: "a" }, { daemon: ["a"] }]);
});

test("a removal waits for its guard too", async () => {
  const machine = fakeMachine();
  await machine.up(node("a"));
  expect(await machine.up(node("a").slice(0, 2))).toEqual(["enter turn", "remove daemon", "leave turn"]);
});
