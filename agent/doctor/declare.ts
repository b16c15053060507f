import { STATE_DIR } from "../paths.ts";
import type { Link } from "./chain.ts";
import type { Finding } from "./check.ts";
import type { Exam } from "./exam.ts";

/** What a check saw. It may overrule what its check declares. */
export interface Problem extends Partial<Pick<NodeCheck, "severity" | "breaks" | "needs" | "upMends" | "hopeless">> {
  summary: string;
  evidence: string[];
  remedy: string;
  /** Commands that are safe for `--fix` to run, in order. */
  repair?: string[][];
  /** A run has not finished, which explains whatever `up` would put right. */
  unfinished?: boolean;
}

type Problems = Problem | undefined | (Problem | undefined)[];

/** One thing that must be true of a node. `run` gives nothing if it is, and throws if it cannot tell. */
export interface NodeCheck {
  /** Of the check and of what it finds. Users script against it. */
  id: string;
  /** Completes "Checks that ..." and "Could not tell whether ...". */
  verifies: string;
  /** Default: error. */
  severity?: Finding["severity"];
  /** What cannot work while this is wrong. */
  breaks?: Link[];
  /** Makes it a symptom: it is folded under any error that breaks one of these, or a link below them. */
  needs?: Link[];
  /** `agent up` puts it right, on a node that the agent made. */
  upMends?: boolean;
  /** Waiting does not cure it, so a run with nothing left to do but wait for a link which it breaks should stop. */
  hopeless?: boolean;
  run(exam: Exam): Promise<Problems>;
}

/** A repair keeps what it takes away. */
export function setAside(...paths: string[]): string[][] {
  const directory = `${STATE_DIR}/set-aside`;
  return [
    ["mkdir", "-p", directory],
    ["mv", "--backup=numbered", "-t", directory, ...paths],
  ];
}

/** A crash loop may have used up the unit's start limit. */
export function restartUnit(unit: string): string[][] {
  return [
    ["systemctl", "reset-failed", unit],
    ["systemctl", "restart", unit],
  ];
}
