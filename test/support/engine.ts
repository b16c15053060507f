import { converge } from "../../agent/engine/converge.ts";
import { openLedger } from "../../agent/engine/ledger.ts";
import { plan } from "../../agent/engine/plan.ts";
import { Progress } from "../../agent/engine/progress.ts";
import { tempDirectory } from "./directory.ts";

export const note = (id, content, more = {}) => ({ kind: "note", id, needs: [], content, ...more });
export const service = (id, inputs, more = {}) => ({ kind: "service", id, needs: inputs, restartOn: inputs, ...more });

/** A machine in memory, with a real ledger. Notes are its files; a service reads its inputs when it starts. */
export function fakeMachine() {
  const note = {
    prepare: async ({ id }, context) => machine.onPrepare?.(id, context),
    observe: async ({ id, content }) =>
      machine.notes[id] === content ? undefined : { action: id in machine.notes ? "update" : "create" },
    claim: async ({ id }, { state }) => {
      machine.onClaim?.(id, state);
      return id;
    },
    apply: ({ id, content }, _context, { action }) => act(`${action} ${id}`, () => (machine.notes[id] = content)),
    waitUntilReady: async ({ teaches }, { learn }) => teaches && learn(teaches),
    remove: (id) => act(`remove ${id}`, () => delete machine.notes[id]),
    restartKey: ({ content }) => content,
  };
  const service = {
    async observe({ id }, { changedInputs }) {
      if (!machine.services[id]) return { action: "start" };
      return changedInputs.length > 0 ? { action: "restart" } : undefined;
    },
    claim: async ({ id }) => id,
    apply: ({ id, restartOn }, _context, { action }) =>
      act(`${action} ${id}`, () => (machine.services[id] = restartOn.map((input) => machine.notes[input]))),
    remove: (id) => act(`remove ${id}`, () => delete machine.services[id]),
  };
  const gate = {
    async guard({ id }) {
      await machine.onGuard?.();
      log.push(`enter ${id}`);
      return { [Symbol.asyncDispose]: async () => log.push(`leave ${id}`) };
    },
  };
  /** A service that the machine may have had running on a note of its own. */
  const borrowed = {
    ...service,
    note: async ({ id, restartOn }, { state }) => state ?? { id, found: machine.notes[restartOn[0]] },
    claim: undefined,
    removeLate: ({ found }) => found !== undefined,
    remove: ({ id, found }) => act(`give back ${id} as ${found}`, () => undefined),
  };
  const kinds = {
    note,
    service,
    gate,
    borrowed,
    kept: { ...note, remove: undefined },
    late: { ...note, removeLast: true },
  };
  const signal = new AbortController().signal;
  let log = [];
  let stepsLeft = Infinity;

  /** A power cut: from this step on, nothing more reaches the machine or its disk. */
  function step() {
    if (stepsLeft-- <= 0) throw new Error("power cut");
  }

  async function act(line, change) {
    step();
    change();
    log.push(line);
  }

  const machine = {
    directory: tempDirectory(),
    notes: {},
    services: {},
    facts: {},
    /** Gives the actions taken, in order. `render` is a list, or a function of the facts. */
    async up(render, { cutAfter = Infinity, validateFacts = async () => {} } = {}) {
      [log, stepsLeft] = [[], cutAfter];
      const ledger = await openLedger(machine.directory);
      const resources = await converge({
        kinds,
        signal,
        validateFacts,
        ledger: { ...ledger, save: async () => step() ?? ledger.save() },
        progress: new Progress(String),
        facts: machine.facts,
        storeFacts: async (facts) => Object.assign(machine, { facts }),
        render: Array.isArray(render) ? () => render : render,
      });
      step();
      await ledger.recordSuccess(resources, {});
      return log;
    },
    async bake(resources, optional) {
      const ledger = await openLedger(machine.directory);
      const run = { kinds, signal, ledger, progress: new Progress(String), facts: {}, render: () => resources };
      await converge({ ...run, partial: true, image: { root: "/", optional } });
    },
    async plan(resources) {
      const changes = await plan(resources, { kinds, signal, facts: {}, ledger: await openLedger(machine.directory) });
      return changes.map(({ action, id }) => `${action} ${id}`);
    },
  };
  return machine;
}
