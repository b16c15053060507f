import { expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { fakeMachine, note, service } from "../support/engine.ts";

const node = (a, b = "b") => [note("a", a), note("b", b), service("one", ["a"]), service("two", ["b"])];

async function machineWith(resources) {
  const machine = fakeMachine();
  await machine.up(resources);
  return machine;
}

/** False if the power was cut. Any other error is thrown. */
function finishes(run) {
  return run.then(
    () => true,
    (error) => (error.message === "power cut" ? false : Promise.reject(error)),
  );
}

test("a second run does nothing, and a change restarts only what reads it", async () => {
  const machine = await machineWith(node("1"));
  expect(await machine.up(node("1"))).toEqual([]);
  expect(await machine.up(node("2"))).toEqual(["update a", "restart one"]);
});

test("repairing a hand-edited input restarts its service, which may have read the edit", async () => {
  const machine = await machineWith(node("1"));
  machine.notes.a = "edited";
  expect(await machine.up(node("1"))).toEqual(["update a", "restart one"]);
});

test("an input that was changed by hand to just what is now wanted still restarts its service", async () => {
  const machine = await machineWith(node("1"));
  machine.notes.a = "2";
  expect(await machine.up(node("2"))).toEqual(["restart one"]);
});

test("a new node activates what it can while a download is still going", async () => {
  const machine = fakeMachine();
  machine.onPrepare = async (id) => {
    while (id === "b" && !machine.services.one) await Bun.sleep(1);
  };
  expect(await machine.up(node("1"))).toEqual(["create a", "start one", "create b", "start two"]);
});

test("a working node is left whole when anything cannot be prepared", async () => {
  const machine = await machineWith([...node("1"), note("old", "x")]);
  machine.onPrepare = (id) => id === "b" && Bun.sleep(20).then(() => Promise.reject(new Error("no mirror")));
  await expect(machine.up(node("2", "2"))).rejects.toThrow("no mirror");
  expect(machine.notes).toEqual({ a: "1", b: "b", old: "x" });
});

const unit = (...contents) => {
  const inputs = contents.map((content, index) => note(`in${index}`, content));
  return [
    ...inputs,
    service(
      "unit",
      inputs.map(({ id }) => id),
    ),
  ];
};
const restartByItself = (machine) => {
  machine.services.unit = Object.values(machine.notes);
};

test.each([
  ["a change", { during: ["2"], after: ["2"] }],
  ["a change that is then taken back", { during: ["2"], after: ["1"] }],
  ["a repair", { edit: "edited", during: ["1"], after: ["1"] }],
  ["a removal", { before: ["1", "x"], during: ["1"], after: ["1"] }],
  [
    "a removal that is taken back after a reboot",
    { before: ["1", "x"], during: ["1"], reboot: true, after: ["1", "x"] },
  ],
  [
    "several removals that are taken back after a reboot",
    { before: ["1", "x", "y", "z"], during: ["1"], reboot: true, after: ["1", "x", "y", "z"] },
  ],
])("an owed restart survives a power cut at every point of %s", async (_what, story) => {
  let cutAfter = 0;
  for (let finished = false; !finished; cutAfter++) {
    const machine = await machineWith(unit(...(story.before ?? ["1"])));
    if (story.edit) machine.notes.in0 = story.edit;
    restartByItself(machine);
    finished = await finishes(machine.up(unit(...story.during), { cutAfter }));
    if (story.reboot) restartByItself(machine);
    await machine.up(unit(...story.after));
    expect([cutAfter, machine.services.unit, Object.values(machine.notes)]).toEqual([
      cutAfter,
      story.after,
      story.after,
    ]);
  }
  expect(cutAfter).toBeGreaterThan(5);
});

test("a restart comes after its restartAfter, which at the first start comes after it", async () => {
  const stack = (version) => [
    note("binary", version),
    service("kubelet", ["binary"], { restartAfter: ["api"] }),
    note("api", version, { needs: ["kubelet"] }),
  ];
  const machine = fakeMachine();
  expect(await machine.up(stack("1"))).toEqual(["create binary", "start kubelet", "create api"]);
  expect(await machine.up(stack("2"))).toEqual(["update binary", "update api", "restart kubelet"]);
});

test("orphans go first and in reverse order, unless their kind goes last or is kept", async () => {
  const machine = await machineWith([
    service("unit", ["file"]),
    note("file", "x", { needs: ["base"] }),
    note("base", "x"),
    note("ca", "x", { kind: "kept" }),
    note("image", "x", { kind: "late" }),
  ]);
  const expected = ["remove unit", "remove file", "remove base", "create new", "remove image"];
  expect(await machine.plan([note("new", "x")])).toEqual(expected);
  expect(await machine.up([note("new", "x")])).toEqual(expected);
  expect(machine.notes).toEqual({ ca: "x", new: "x" });
  expect(Object.keys(JSON.parse(readFileSync(`${machine.directory}/ledger.json`)).entries)).toEqual(["new"]);
});

const learning = ({ version }) => [
  note("join", "x", { teaches: { version: "1.34.3" } }),
  note("config", version, { provisional: !version }),
  service("kubelet", ["config"]),
  ...(version ? [note("extra", "x", { needs: ["kubelet"] })] : []),
];

test("a fact that is learnt is stored, settles what was provisional and grows the graph", async () => {
  const machine = fakeMachine();
  expect(await machine.up(learning)).toEqual(["create join", "create config", "start kubelet", "create extra"]);
  expect([machine.facts, machine.services.kubelet]).toEqual([{ version: "1.34.3" }, ["1.34.3"]]);
});

test("a fact that is refused is neither stored nor used", async () => {
  const machine = fakeMachine();
  await expect(machine.up(learning, { validateFacts: () => Promise.reject(new Error("skew")) })).rejects.toThrow(
    "skew",
  );
  expect([machine.facts, machine.notes]).toEqual([{}, { join: "x" }]);
});

test("plan names exactly what converge then does, and writes nothing", async () => {
  const ids = ["a", "b", "c"];
  const configs = fc
    .tuple(
      fc.dictionary(fc.constantFrom(...ids), fc.constantFrom("1", "2")),
      fc.array(fc.subarray(ids), { maxLength: 2 }),
    )
    .map(([notes, services]) => [
      ...Object.entries(notes).map(([id, content]) => note(id, content)),
      ...services.map((inputs, index) =>
        service(
          `s${index}`,
          inputs.filter((id) => id in notes),
        ),
      ),
    ]);
  const machine = fakeMachine();
  const state = () => {
    const files = readdirSync(machine.directory).filter((name) => name !== "generations");
    return JSON.stringify([machine, files.map((name) => readFileSync(`${machine.directory}/${name}`, "utf8"))]);
  };
  for (const [resources, edited] of fc.sample(fc.tuple(configs, fc.subarray(ids)), { seed: 1, numRuns: 25 })) {
    for (const id of edited) if (id in machine.notes) machine.notes[id] = "2";
    const before = state();
    const planned = await machine.plan(resources);
    expect(state()).toBe(before);
    expect((await machine.up(resources)).sort()).toEqual(planned.sort());
    expect(await machine.plan(resources)).toEqual([]);
  }
});

test("what a kind noted before the first action outlasts a power cut, and is handed back after its files", async () => {
  const resources = [note("file", "ours"), service("sshd", ["file"], { kind: "borrowed" })];
  let cutAfter = 0;
  for (let finished = false; !finished; cutAfter++) {
    const machine = fakeMachine();
    machine.notes.file = "theirs";
    finished = await finishes(machine.up(resources, { cutAfter }));
    await machine.up(resources);
    expect(await machine.plan([])).toEqual(["remove file", "remove sshd"]);
    expect(await machine.up([])).toEqual(["remove file", "give back sshd as theirs"]);
  }
  expect(cutAfter).toBeGreaterThan(5);
});

test("a resource that changes its kind is removed as what it last was", async () => {
  const machine = await machineWith([note("a", "1", { kind: "kept" }), note("b", "1")]);
  await machine.up([note("a", "1"), note("b", "1", { kind: "kept" })]);
  expect(await machine.up([])).toEqual(["remove a"]);
});

test("a new kind inherits the state of the last, unless that one never removes", async () => {
  const machine = await machineWith([note("ca", "1", { kind: "kept" }), note("plain", "1", { kind: "late" })]);
  const inherited = {};
  machine.onClaim = (id, state) => Object.assign(inherited, { [id]: state });
  await machine.up([note("ca", "2"), note("plain", "2")]);
  expect(inherited).toStrictEqual({ ca: undefined, plain: "plain" });
});

test("a first run keeps what a bake installed, and removes what only another cluster needs at its end", async () => {
  const machine = fakeMachine();
  await machine.bake([note("a", "1"), note("spare", "s")], ["spare"]);
  expect(await machine.plan(node("1"))).toEqual(["create b", "start one", "start two", "remove spare"]);
  expect(await machine.plan([note("a", "1", { provisional: true })])).toEqual([]);
  // It does not wait for every download, as it would with something to remove first.
  machine.onPrepare = async (id) => {
    while (id === "b" && !machine.services.one) await Bun.sleep(1);
  };
  expect(await machine.up(node("1"))).toEqual(["start one", "create b", "start two", "remove spare"]);
  expect(await machine.up(node("1"))).toEqual([]);
});

test("what a bake installed for another config is removed before anything starts", async () => {
  const machine = fakeMachine();
  await machine.bake([note("a", "1"), note("b", "b"), note("other", "o")], []);
  expect(await machine.up(node("1"))).toEqual(["remove other", "start one", "start two"]);
});

test("a download waits for those that come first, but not for one that cannot begin yet", async () => {
  const machine = fakeMachine();
  const events = [];
  machine.onPrepare = async (id) => {
    events.push(`begin ${id}`);
    await Bun.sleep(1);
    events.push(`end ${id}`);
  };
  await machine.up((facts) => [
    note("late", "", { prepareAfter: ["urgent", "unknown"], teaches: { version: "1" } }),
    note("urgent", ""),
    note("unknown", "", { provisional: !facts.version }),
  ]);
  expect(events).toEqual(["urgent", "late", "unknown"].flatMap((id) => [`begin ${id}`, `end ${id}`]));
});
