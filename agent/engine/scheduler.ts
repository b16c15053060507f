import { fingerprint, reachable } from "../lib/data.ts";
import type { Resource } from "../resources/resource.ts";
import { buildGraph, type Graph } from "./graph.ts";

/** Resolves when a resource's `restartAfter` are done, with the id of the one that it waited for last. */
export type AwaitRestartOrder = () => Promise<string | undefined>;

export interface Work {
  prepare(resource: Resource, signal: AbortSignal, after?: string): Promise<void>;
  activate(
    resource: Resource,
    signal: AbortSignal,
    awaitRestartOrder: AwaitRestartOrder,
    after?: string,
  ): Promise<void>;
  /** If given, nothing activates while anything is still to be prepared, nor before this has run. */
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
  pendingRestart?: { ahead: Set<string>; begin(after?: string): void };
  /** Its dependents may have gone ahead while the old program still ran. */
  overtaken?: boolean;
}

/** Starts each resource the moment its needs are met, in a graph that may be replaced while it runs. */
export class Scheduler {
  graph: Graph = buildGraph([]);
  private readonly tasks = new Map<string, Task>();
  private readonly stop = new AbortController();
  private readonly signal: AbortSignal;
  private readonly work: Work;
  private gate: "closed" | "opening" | "open";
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
    if (this.unfinished().length > 0) throw this.stuck();
  }

  /** Whatever differs from before is done again, and whatever needs it is looked at again. */
  replace(resources: Resource[], after?: string): void {
    this.graph = buildGraph(resources);
    for (const [id, task] of this.tasks) {
      if (this.graph.resources.has(id)) continue;
      // Work in progress stays on record until it has stopped, in case the resource comes back.
      this.rewind(Object.assign(task, { hash: "" }), "new");
      if (!task.redo) this.tasks.delete(id);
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
    this.lookAgain(changed);
    this.advance(after);
  }

  private lookAgain(ids: string[]): void {
    for (const id of reachable(ids, (from) => this.graph.dependents.get(from))) {
      const task = this.tasks.get(id);
      if (task?.state === "activating" || task?.state === "done") this.rewind(task, "prepared");
    }
  }

  private rewind(task: Task, to: "new" | "prepared"): void {
    if (task.state !== "preparing" && task.state !== "activating") {
      task.state = to;
      return;
    }
    if (task.redo !== "new") task.redo = to;
    // An outdated download or wait might never end; a restart that has not begun must not use old inputs.
    if (to === "new" || task.pendingRestart) task.controller?.abort();
  }

  private advance(after?: string): void {
    if (this.signal.aborted) return;
    const tasks = this.unfinished();
    const isDue = (task?: Task): boolean => task?.state === "new" && !task.resource.provisional;
    // Where nothing activates before all is prepared, an order would gain nothing.
    const comesFirst = (id: string): boolean =>
      !this.work.beforeActivating && (isDue(this.tasks.get(id)) || this.tasks.get(id)?.state === "preparing");
    for (const task of tasks)
      if (isDue(task) && !task.resource.prepareAfter?.some(comesFirst)) this.begin(task, "preparing", after);
    if (this.work.beforeActivating && tasks.some(({ state, redo }) => state === "preparing" || redo === "new")) return;
    if (this.gate === "closed") this.openGate();
    if (this.gate !== "open") return;

    for (const task of tasks) {
      if (task.state === "prepared" && this.needsMet(task)) this.begin(task, "activating", after);
      else if (task.resource.restartAfter?.every((id) => (this.tasks.get(id)?.state ?? "done") === "done"))
        task.pendingRestart?.begin(after);
    }
  }

  private needsMet({ resource }: Task): boolean {
    return resource.needs.every((id) => {
      const need = this.tasks.get(id);
      return need?.state === "done" || need?.pendingRestart?.ahead.has(resource.id);
    });
  }

  private begin(task: Task, phase: "preparing" | "activating", after?: string): void {
    const { resource } = task;
    task.state = phase;
    task.controller = new AbortController();
    const signal = AbortSignal.any([this.signal, task.controller.signal]);

    this.track(async () => {
      try {
        if (phase === "preparing") await this.work.prepare(resource, signal, after);
        else await this.work.activate(resource, signal, () => this.awaitRestartOrder(task, signal), after);
      } catch (error) {
        if (!task.controller?.signal.aborted) throw error;
      }
      task.state = task.redo ?? (phase === "preparing" ? "prepared" : "done");
      task.redo = undefined;
      if (!this.graph.resources.has(resource.id)) this.tasks.delete(resource.id);
      if (task.state === "done" && task.overtaken) {
        task.overtaken = false;
        this.lookAgain(this.graph.dependents.get(resource.id) ?? []);
      }
      this.advance(resource.id);
    });
  }

  private async awaitRestartOrder(task: Task, signal: AbortSignal): Promise<string | undefined> {
    const { restartAfter = [] } = task.resource;
    if (task.redo) task.controller?.abort();
    signal.throwIfAborted();
    if (restartAfter.length === 0) return undefined;

    const { promise, resolve } = Promise.withResolvers<string | undefined>();
    const begin = (after?: string): void => {
      task.pendingRestart = undefined;
      resolve(after);
    };
    const giveUp = (): void => begin();
    const awaited = (id: string): string[] => {
      const resource = this.graph.resources.get(id);
      return [...(resource?.needs ?? []), ...(resource?.restartAfter ?? [])];
    };
    signal.addEventListener("abort", giveUp, { once: true });
    task.pendingRestart = { ahead: reachable(restartAfter, awaited), begin };
    task.overtaken = true;
    this.advance(task.resource.id);
    this.stopIfStalled();
    const after = await promise;
    signal.removeEventListener("abort", giveUp);
    signal.throwIfAborted();
    return after;
  }

  /** If only restarts are left, and each waits for another, none can begin. */
  private stopIfStalled(): void {
    if (this.unfinished().filter(({ pendingRestart }) => pendingRestart).length === this.running)
      this.stop.abort(this.stuck());
  }

  private unfinished(): Task[] {
    return [...this.tasks.values()].filter(({ state }) => state !== "done");
  }

  private stuck(): Error {
    const ids = this.unfinished().map(({ resource }) => resource.id);
    return new Error(`nothing can bring about ${ids.join(", ")}`);
  }

  private openGate(): void {
    this.gate = "opening";
    this.track(async () => {
      await this.work.beforeActivating?.(this.signal);
      this.gate = "open";
      this.advance();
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
        else this.stopIfStalled();
      });
  }
}
