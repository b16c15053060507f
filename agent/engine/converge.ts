import type { ClusterFacts } from "../facts/cluster.ts";
import { coalesce } from "../lib/coalesce.ts";
import { fingerprint } from "../lib/data.ts";
import { allOf, untilAborted } from "../lib/time.ts";
import type { Context, Kinds, Resource } from "../resources/resource.ts";
import { buildGraph } from "./graph.ts";
import { Guards, guardsOf } from "./guards.ts";
import { changedInputs, inputStamps, isRemovedLast, kindOf, orphans } from "./inputs.ts";
import type { Entry, Ledger } from "./ledger.ts";
import type { Progress } from "./progress.ts";
import { type AwaitRestartOrder, Scheduler } from "./scheduler.ts";

export interface ConvergeOptions extends Pick<Context, "downloadPolicy" | "signal"> {
  kinds: Kinds;
  ledger: Ledger;
  progress: Progress;
  facts: ClusterFacts;
  validateFacts(facts: ClusterFacts): Promise<void>;
  storeFacts(facts: ClusterFacts): Promise<void>;
  render(facts: ClusterFacts): Resource[];
  /** The graph is only a part of the node, so what it lacks has not left. */
  partial?: boolean;
  /** It ends once all is validated, and the downloads are in. */
  onlyDownloads?: boolean;
  /** Given for a bake: where the image is mounted, and the resources that only some clusters need. */
  image?: { root: string; optional: string[] };
  /** Given if what they hold must last beyond this call. */
  guards?: Guards;
}

/** Brings every resource about and removes what is no longer wanted. Gives the final graph, fit for storage. */
export async function converge(run: ConvergeOptions): Promise<Resource[]> {
  const { kinds, ledger, progress } = run;
  const prepared = new Map<string, unknown>();
  await using ownGuards = new Guards();
  let facts = run.facts;
  const storeFacts = coalesce(() => run.storeFacts(facts));
  progress.passes++;
  const first = render();

  await Promise.all(
    first.map((resource) => kindOf(kinds, resource).validate?.(resource, contextFor(resource, run.signal))),
  );
  if (run.onlyDownloads) {
    const downloads = first.filter((resource) => kindOf(kinds, resource).downloads && !resource.provisional);
    await allOf(downloads.map((resource) => prepare(resource, run.signal)));
    return [];
  }
  await Promise.all(first.map(note));

  // On a working node, or one with resources to remove, nothing changes until everything is prepared.
  const careful =
    !run.partial && (ledger.generations.length > 0 || !orphans(buildGraph(first), ledger).every(isOptional));
  const beforeActivating = careful ? (signal: AbortSignal) => removeOrphans("first", signal) : undefined;
  const scheduler = new Scheduler({ prepare, activate, beforeActivating }, run.signal);
  try {
    await scheduler.run(first);
    if (!run.partial) await removeOrphans("last", run.signal);
  } finally {
    await ledger.save().catch(() => undefined);
  }
  return [...scheduler.graph.resources.values()].map(
    (resource) => kindOf(kinds, resource).forStorage?.(resource) ?? resource,
  );

  /** A bake's time means nothing to the machines that boot from its image. */
  function now(): number | undefined {
    return run.image ? undefined : Date.now();
  }

  function isOptional(id: string): boolean {
    return ledger.entries.get(id)?.baked === "optional";
  }

  function render(): Resource[] {
    const resources = run.render(facts);
    progress.expect(resources, !run.partial);
    return resources;
  }

  /** The kind's note is saved before the first action. */
  async function note(resource: Resource): Promise<void> {
    const state = await kindOf(kinds, resource).note?.(resource, contextFor(resource, run.signal));
    if (state !== undefined) entryOf(resource).state = state;
  }

  async function prepare(resource: Resource, signal: AbortSignal, after?: string): Promise<void> {
    const kind = kindOf(kinds, resource);
    if (!kind.prepare) return progress.timeline.skip(resource.id, after);
    const stage = async (): Promise<unknown> => kind.prepare?.(resource, contextFor(resource, signal));
    prepared.set(resource.id, await progress.during(resource.id, signal, stage, { after, endsAs: "pending" }));
  }

  function activate(
    resource: Resource,
    signal: AbortSignal,
    awaitRestartOrder: AwaitRestartOrder,
    after?: string,
  ): Promise<void> {
    const bringAbout = async (): Promise<void> => {
      const kind = kindOf(kinds, resource);
      const former = ledger.entries.get(resource.id);
      // A path that passes from a kind that never removes, such as a CA, counts as the host's own.
      if (former && kind.remove && !kindOf(kinds, former).remove) former.state = undefined;
      const earlier = run.partial ? former?.startedWith : undefined;
      const stamps = { ...earlier, ...inputStamps(resource, scheduler.graph, ledger, kinds) };
      const context = contextFor(resource, signal, stamps);
      const change = await kind.observe?.(resource, context);
      if (change?.action === "restart") await progress.timeline.standAside(resource.id, awaitRestartOrder);
      if (change && !change.onlyChecks && ledger.generations.length > 0) await enterGuards(resource, signal);

      const state = kind.claim ? await kind.claim(resource, context) : context.state;
      const { needs, leaves, guards } = resource;
      const entry = Object.assign(entryOf(resource), { kind: resource.kind, needs, leaves, guards, state });
      entry.baked = run.image && (run.image.optional.includes(resource.id) ? "optional" : "needed");
      if (change) {
        signal.throwIfAborted();
        progress.acting(resource.id, change);
        entry.intent = change.action;
        entry.revision++;
        if (!change.onlyChecks && !run.image) ledger.markChanged();
        entry.changedAtMs = now();
        await ledger.save();
        await kind.apply?.(resource, context, change);
        entry.changedAtMs = now();
      }
      entry.intent = undefined;
      entry.startedWith = resource.restartOn && stamps;
      // Losing this record would cost a needless restart; any other is made again by the next run.
      if (change && resource.restartOn) await ledger.save();
      await kind.waitUntilReady?.(resource, context);
    };
    return progress.during(resource.id, signal, bringAbout, { after });
  }

  async function enterGuards(resource: Resource, signal: AbortSignal): Promise<void> {
    for (const guard of guardsOf(resource, scheduler.graph)) {
      const entering = (run.guards ?? ownGuards).enter(guard.id, (lasting) => {
        const enter = async (): Promise<AsyncDisposable | undefined> =>
          kindOf(kinds, guard).guard?.(guard, contextFor(guard, lasting));
        return progress.during(guard.id, lasting, enter, { after: resource.id });
      });
      await progress.timeline.standAside(resource.id, () => untilAborted(entering, signal).then(() => guard.id));
    }
  }

  async function removeOrphans(stage: "first" | "last", signal: AbortSignal): Promise<void> {
    let savedFor: string | undefined;
    for (const id of orphans(scheduler.graph, ledger)) {
      const entry = ledger.entries.get(id) as Entry;
      const kind = kindOf(kinds, entry);
      if (isRemovedLast(kinds, entry) && stage === "first") continue;
      // If it returns, its revisions restart at one, and must not match an old stamp.
      for (const { startedWith } of ledger.entries.values()) if (startedWith?.[id]) startedWith[id] = "removed";
      if (kind.remove && entry.state !== undefined) {
        await progress.during(id, signal, async () => {
          if (ledger.generations.length > 0) await enterGuards({ id, ...entry }, signal);
          progress.acting(id, { action: "remove" });
          entry.intent = "remove";
          ledger.markChanged();
          // Removals are repeatable, so those of one kind share a save. One save each would take quadratic time.
          if (savedFor !== entry.kind) await ledger.save();
          savedFor = entry.kind;
          await kind.remove?.(entry.state, contextFor({ id, ...entry }, signal));
        });
      }
      ledger.entries.delete(id);
    }
    await ledger.save();
  }

  async function learn(news: ClusterFacts, source: string): Promise<void> {
    const [before, learnt] = [facts, { ...facts, ...news }];
    if (fingerprint(learnt) === fingerprint(facts)) return;
    // Facts that are refused are not stored, or they would stop every later run at its start.
    await run.validateFacts(learnt);
    // Another resource may have learnt something meanwhile.
    facts = facts === before ? learnt : { ...facts, ...news };
    scheduler.replace(render(), source);
    await storeFacts();
  }

  function entryOf({ id, kind, needs }: Resource): Entry {
    const entry = ledger.entries.get(id) ?? { kind, revision: 0, needs };
    ledger.entries.set(id, entry);
    return entry;
  }

  function contextFor(resource: Resource, signal: AbortSignal, stamps?: Record<string, string>): Context {
    const { id } = resource;
    return {
      signal,
      root: run.image?.root,
      get facts() {
        return facts;
      },
      get state() {
        return ledger.entries.get(id)?.state;
      },
      prepared: prepared.get(id),
      changedInputs: stamps ? changedInputs(stamps, ledger.entries.get(id)?.startedWith) : [],
      inputStamps: stamps ?? {},
      inputsChangedAtMs: Math.max(
        0,
        ...(resource.restartOn ?? []).map((input) => ledger.entries.get(input)?.changedAtMs ?? 0),
      ),
      downloadPolicy: run.downloadPolicy,
      learn: (news) => learn(news, id),
      remember(state) {
        entryOf(resource).state = state;
        return ledger.save();
      },
      progress: (bytes, total) => progress.transferred(id, bytes, total),
      waiting: (reason) => progress.waiting(id, reason),
      warn: (message) => progress.warn(message),
      log: (line) => progress.note(line),
    };
  }
}
