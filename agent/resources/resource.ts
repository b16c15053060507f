import type { DownloadPolicy } from "../clients/download/types.ts";
import type { ClusterFacts } from "../facts/cluster.ts";

/** One thing that must be true of the node, as plain data. Its kind adds the fields that say what. */
export interface Resource {
  kind: string;
  /** Unique. The ledger stores it and scripts read it, so it never changes. */
  id: string;
  /** What people see it called. Default: its id. */
  title?: string;
  /** The line of `up`'s output that it counts towards. Without one, a change gets a line of its own. */
  phase?: Phase;
  needs: string[];
  /** Needs whose change makes this one start over. */
  restartOn?: string[];
  /** Resources to wait for before a restart, though not before a first start. They may themselves need this one. */
  restartAfter?: string[];
  /** Resources that are wanted sooner. Its `prepare` waits while one of theirs runs. */
  prepareAfter?: string[];
  /** Needs whose `guard` is entered before this resource, or any of `restartOn`, changes on a node that has worked. */
  guards?: string[];
  /** Rests on a cluster fact that is not known yet, so it is neither prepared nor applied. */
  provisional?: boolean;
  /** What its program creates by itself, recorded so that it can be cleaned up. */
  leaves?: Leftovers;
}

/** The titles of the phases. They run side by side, as far as their resources' needs allow. */
export const PHASES = {
  programs: "Programs",
  host: "Host",
  runtime: "Container runtime",
  etcd: "etcd",
  "control-plane": "Control plane",
  join: "Cluster credentials",
  kubelet: "Kubelet",
  network: "Network",
  addons: "Add-ons",
  upgrade: "Upgrade",
  units: "Timers and units",
};

export type Phase = keyof typeof PHASES;

export function inPhase<R extends Resource>(phase: Phase, resources: R[]): R[] {
  return resources.map((resource) => ({ ...resource, phase: resource.phase ?? phase }));
}

export interface Leftovers {
  paths?: string[];
  links?: string[];
  chainPrefixes?: string[];
}

/** For what is done once in each run. A run comes to a resource more than once, as its graph grows. */
export const THIS_RUN = crypto.randomUUID();

export interface Placement extends Pick<Resource, "title" | "provisional" | "leaves"> {
  needs?: Resource[];
  restartOn?: Resource[];
  restartAfter?: Resource[];
  guards?: Resource[];
}

export function place<K extends string>(kind: K, id: string, placement: Placement = {}): Resource & { kind: K } {
  const ids = (resources?: Resource[]): string[] | undefined => resources?.map((resource) => resource.id);
  const { title, needs = [], restartOn, restartAfter, guards, provisional, leaves } = placement;
  return {
    kind,
    id,
    title,
    needs: [...needs, ...(restartOn ?? []), ...(guards ?? [])].map((resource) => resource.id),
    restartOn: ids(restartOn),
    restartAfter: ids(restartAfter),
    guards: ids(guards),
    provisional: provisional || undefined,
    leaves,
  };
}

export interface Change {
  action: "create" | "update" | "remove" | "install" | "start" | "restart" | "run";
  reason?: string;
  /** It leaves the node as it was, so it is no drift. */
  onlyChecks?: boolean;
  /** No rollback undoes it. */
  irreversible?: boolean;
  content?: { before: string; after: string; secret: boolean };
}

/** What a kind may consult while it only looks. */
export interface View<State = unknown, Prepared = unknown> {
  signal: AbortSignal;
  /** Where an image is mounted, during a bake. Only files and artifacts are baked, so only their kinds read it. */
  root?: string;
  readonly facts: ClusterFacts;
  /** What this resource last left in the ledger. */
  readonly state: State | undefined;
  /** What `prepare` gave. `plan` prepares nothing. */
  readonly prepared: Prepared | undefined;
  /** Those of `restartOn` that differ from what it last started with. */
  readonly changedInputs: string[];
  /** For each of `restartOn`, a value that changes when it does. */
  readonly inputStamps: Record<string, string>;
}

export interface Context<State = unknown, Prepared = unknown> extends View<State, Prepared> {
  /** When the agent last changed any of `restartOn`, on the wall clock. */
  inputsChangedAtMs: number;
  downloadPolicy(): Promise<DownloadPolicy>;
  /** Stores cluster facts, and has the components render again. */
  learn(facts: ClusterFacts): Promise<void>;
  remember(state: State): Promise<void>;
  progress(bytes: number, total: number | undefined): void;
  waiting(reason: string): void;
  warn(message: string): void;
  log(line: string): void;
}

/** All that can be done with one kind of resource. `up` calls these in the order given here. */
export interface Kind<R extends Resource = Resource, State = unknown, Prepared = unknown> {
  /** Throws if the node's present state rules the resource out. Nothing at all is begun until every one has passed. */
  validate?(resource: R, view: View<State, Prepared> & Pick<Context, "warn">): Promise<void>;
  /** Gives what the ledger must hold before any resource is touched, as others would change what it looks at. */
  note?(resource: R, view: View<State, Prepared>): Promise<State | undefined>;
  /** Fetches, verifies and stages, without touching what the node runs. Does not wait for `needs`. */
  prepare?(resource: R, context: Context<State, Prepared>): Promise<Prepared>;
  /** `prepare` only fetches, so it may run long before the rest. */
  downloads?: true;
  /** Says what would have to change. Changes nothing. */
  observe?(resource: R, view: View<State, Prepared>): Promise<Change | undefined>;
  /** Gives what the ledger must hold before anything is touched, such as the file about to be replaced. */
  claim?(resource: R, view: View<State, Prepared>): Promise<State>;
  apply?(resource: R, context: Context<State, Prepared>, change: Change): Promise<void>;
  /** Waits for a condition. Runs on every `up`, changed or not. */
  waitUntilReady?(resource: R, context: Context<State, Prepared>): Promise<void>;

  /** Waits until what it guards may change. What it gives is held until the run ends. */
  guard?(resource: R, context: Context<State, Prepared>): Promise<AsyncDisposable | undefined>;
  /** Undoes a resource that has left the config. A kind without this is kept, and only forgotten. */
  remove?(state: State, context: Context<State, Prepared>): Promise<void>;
  /** Removal waits for the end of the run, because it needs a service. */
  removeLast?: boolean;
  /** This one's removal waits too, though only for other changes on the host, so a reset still undoes it. */
  removeLate?(state: State): boolean;
  /** What `agent reset` does with it. Default: `remove`, unless that is `removeLast`. */
  onReset?: ResetPolicy;
  /** The part of the resource that a program reads, if it can come to match without `apply`. */
  restartKey?(resource: R): unknown;
  /** The resource as it may be kept in a generation. */
  forStorage?(resource: R): R;
}

export type ResetPolicy =
  /** It stays, with all that it needs: without its users or their disk, a reset would lock its operator out. */
  | "keep"
  /** It is removed even if something that stays needed it. */
  | "always-remove"
  /** Its files go, though `up` never removes them. */
  | "delete-files"
  /** The same, but only when etcd's data goes, which is of no use without it. */
  | "delete-with-etcd-data";

export type Kinds = Record<string, Kind>;
