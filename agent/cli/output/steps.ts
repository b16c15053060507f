import type { Step } from "../../engine/progress.ts";
import { formatBytes, formatDuration } from "../../format.ts";
import type { Change } from "../../resources/resource.ts";

const DONE: Record<Change["action"], string> = {
  create: "created",
  update: "updated",
  remove: "removed",
  install: "installed",
  start: "started",
  restart: "restarted",
  run: "",
};

/** A step that changed nothing is worth a line only if it kept the user waiting. */
const NOTABLE_MS = 500;

type Described = Pick<Step, "id" | "action" | "reason" | "bytes">;

export function describeStep({ id, action, reason, bytes }: Described): string {
  const details = [reason, bytes && `downloaded ${formatBytes(bytes)}`].filter(Boolean).join(", ");
  return [id, action && DONE[action], details && `(${details})`].filter(Boolean).join(" ");
}

export function finishedLine(step: Step): string | undefined {
  if (step.state !== "done" || (!step.action && step.durationMs < NOTABLE_MS)) return undefined;
  return `${describeStep(step)}${step.durationMs >= 100 ? `  ${formatDuration(step.durationMs)}` : ""}`;
}

/** One line on what a run is doing now. */
export function currentActivity(steps: Iterable<Pick<Step, "id" | "state" | "waiting">>): string {
  const running = [...steps].filter(({ state }) => state === "running");
  const waiting = running.find((step) => step.waiting);
  if (waiting) return `waiting: ${waiting.waiting}`;
  const names = running.slice(0, 3).map(({ id }) => id);
  return `working on ${names.join(", ") || "the next step"}${running.length > 3 ? ` and ${running.length - 3} more` : ""}`;
}
