import { fingerprint } from "../data.ts";
import type { Resource } from "../resources/resource.ts";
import { buildGraph, type Graph, reachable } from "./graph.ts";

/** The work that the scheduler puts in order. */
export interface Work {
  prepare(resource: Resource, signal: AbortSignal): Promise<void>;
  /** `awaitTurn` is to be called before a restart: it resolves when the resource's `restartAfter` are done. */
  activate(resource: Resource, signal: AbortSignal, awaitTurn: () => Promise<void>): Promise<void>;
  /** If given, nothing activates until everything is prepared and this has run. */
  beforeActivating?(signal: AbortSignal): Promise<void>;
}

interface Task {
  resource: Resource;
  hash: string;
  state: "new" | "preparing" | "prepared" | "activating" | "done";
  /** Set when the phase in progress is already out of date: the state to go back to when it ends. */
  redo?: "new" | "prepared";
  controller?: AbortController;
  /** While its restart waits: the resources that may go ahead, since its program is still running. */
  turn?: { ahead: Set<string>; begin(): void };
}

/** Starts each resource the moment its needs are met, in a graph that may be replaced while it runs. */
export class Scheduler {
  graph: Graph = buildGraph([]);
  private readonly tasks = new Map<string, Task>();
  private readonly awaitingTurn = new Set<Task>();
  private readonly stop = new AbortController();
  private readonly signal: AbortSignal;
  private readonly work: Work;
  private gate: "closed" | "opening" | "open";
  private preparing = 0;
  private running = 0;
  private idle?: () => void;

  constructor(work: Work, signal: AbortSignal) {
    this.work = work;
    this.signal = AbortSignal.any([signal, this.stop.signal]);
    this.gate = work.beforeActivating ? "closed" : "open";
  }

  /** Rejects with the first failure, once all other work has stopped. */
  async run(resources: Resource[]): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.idle = resolve;
    this.replace(resources);
    if (this.running > 0) await promise;
    this.signal.throwIfAborted();
    const stuck = [...this.tasks.values()].filter((task) => task.state !== "done");
    if (stuck.length > 0)
      throw new Error(`nothing can bring about ${stuck.map((task) => task.resource.id).join(", ")}`);
  }

  /** Whatever differs from before is done again, and whatever needs it is looked at again. */
  replace(resources: Resource[]): void {
    this.graph = buildGraph(resources);
    for (const [id, task] of this.tasks) {
      if (this.graph.resources.has(id)) continue;
      this.rewind(task, "new");
      this.tasks.delete(id);
    }
    const changed: string[] = [];
    for (const [id, resource] of this.graph.resources) {
      const hash = fingerprint(resource);
      const task = this.tasks.get(id);
      if (task?.hash === hash) continue;
      changed.push(id);
      if (task) this.rewind(Object.assign(task, { resource, hash }), "new");
      else this.tasks.set(id, { resource, hash, state: "new" });
    }
    for (const id of reachable(changed, (from) => this.graph.dependents.get(from))) {
      const task = this.tasks.get(id);
      if (task?.state === "activating" || task?.state === "done") this.rewind(task, "prepared");
    }
    this.advance(this.tasks.keys());
  }

  private rewind(task: Task, to: "new" | "prepared"): void {
    if (task.state !== "preparing" && task.state !== "activating") {
      task.state = to;
      return;
    }
    if (task.redo !== "new") task.redo = to;
    // An outdated download or wait might never end; a restart that has not begun must not use old inputs.
    if (to === "new" || task.turn) task.controller?.abort();
  }

  private advance(ids: Iterable<string>): void {
    if (this.signal.aborted) return;
    for (const id of ids) {
      const task = this.tasks.get(id);
      if (task?.state === "new" && !task.resource.provisional) this.begin(task, "preparing");
      else if (task?.state === "prepared" && this.gate === "open" && this.needsMet(task))
        this.begin(task, "activating");
    }
    for (const task of this.awaitingTurn) {
      if (task.resource.restartAfter?.every((id) => (this.tasks.get(id)?.state ?? "done") === "done"))
        task.turn?.begin();
    }
    if (this.gate === "closed" && this.preparing === 0) this.openGate();
  }

  private needsMet({ resource }: Task): boolean {
    return resource.needs.every((id) => {
      const need = this.tasks.get(id);
      return need?.state === "done" || need?.turn?.ahead.has(resource.id);
    });
  }

  private begin(task: Task, phase: "preparing" | "activating"): void {
    const { resource } = task;
    task.state = phase;
    task.controller = new AbortController();
    const signal = AbortSignal.any([this.signal, task.controller.signal]);
    if (phase === "preparing") this.preparing++;

    this.track(async () => {
      try {
        if (phase === "preparing") await this.work.prepare(resource, signal);
        else await this.work.activate(resource, signal, () => this.awaitTurn(task, signal));
      } catch (error) {
        if (!task.controller?.signal.aborted) throw error;
      }
      if (phase === "preparing") this.preparing--;
      task.state = task.redo ?? (phase === "preparing" ? "prepared" : "done");
      task.redo = undefined;
      this.advance([resource.id, ...(this.graph.dependents.get(resource.id) ?? [])]);
    });
  }

  private async awaitTurn(task: Task, signal: AbortSignal): Promise<void> {
    const { id, restartAfter = [] } = task.resource;
    if (restartAfter.length === 0) return;
    signal.throwIfAborted();
    const { promise, resolve } = Promise.withResolvers<void>();
    signal.addEventListener("abort", () => resolve(), { once: true });
    task.turn = { ahead: reachable(restartAfter, (from) => this.graph.resources.get(from)?.needs), begin: resolve };
    this.awaitingTurn.add(task);
    this.advance(this.graph.dependents.get(id) ?? []);
    await promise;
    this.awaitingTurn.delete(task);
    task.turn = undefined;
    signal.throwIfAborted();
  }

  private openGate(): void {
    this.gate = "opening";
    this.track(async () => {
      await this.work.beforeActivating?.(this.signal);
      this.gate = "open";
      this.advance(this.tasks.keys());
    });
  }

  private track(job: () => Promise<void>): void {
    this.running++;
    // A job begins on a later tick, so that it cannot change the graph under the loop that started it.
    Promise.resolve()
      .then(job)
      .catch((error: unknown) => this.stop.abort(error))
      .finally(() => {
        if (--this.running === 0) this.idle?.();
      });
  }
}
