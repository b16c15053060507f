import type { Cause } from "../errors.ts";
import type { Probe } from "../facts/probe.ts";

/** What the agent's own records say. All of it is optional: another tool may have made the node. */
export interface AgentRecords {
  /** The units that the agent has set up and starts. */
  units: string[];
  /** It has changed something on this machine. */
  hasBegun: boolean;
  hasWorked: boolean;
  /** Why the config is not valid. */
  configFault?: Cause;
  /** Why it could not be had. */
  configUnread?: string;
  /** Where the agent mounts the config's disks. */
  mounts: string[];
  /** Why the records cannot be read. */
  recordsFault?: string;
  lastRun?: { outcome: string; exit?: number; cause?: Cause; waiting?: string };
  /** The files that `up` keeps as the config has them. */
  files: string[];
  /** Files that differ from when the node last worked, each with the units that read it. */
  drift: { path: string; change: string[]; readers: string[] }[];
  /** Units that set something up and exit, each with the commands that succeed while that is still in place. */
  effects: { unit: string; tests: string[][] }[];
}

/** One look at a node. */
export interface Exam {
  probe: Probe;
  signal: AbortSignal;
  agent: AgentRecords;
  /** Unwound when the exam ends, however it ends. */
  cleanUp: AsyncDisposableStack;
  /** Start no test pod. */
  passive: boolean;
}

export type Fact<T> = (exam: Exam) => Promise<T>;

/** Something that is read when first asked for and once for each exam, so that all checks see the same node. */
export function fact<T>(read: Fact<T>): Fact<T> {
  const known = new WeakMap<Exam, Promise<T>>();
  return (exam) => {
    const value = known.get(exam) ?? read(exam);
    known.set(exam, value);
    return value;
  };
}

/** The longest wait for one answer over a socket. */
export const ANSWER_MS = 3000;

export function answerSignal({ signal }: Exam): AbortSignal {
  return AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]);
}

export class NeedsRoot extends Error {}

export function asRoot({ probe }: Exam): void {
  if (probe.uid !== 0) throw new NeedsRoot("it needs root");
}
