import type { Progress, ProgressEvent, Step } from "../../engine/progress.ts";
import { formatBytes } from "../../format.ts";
import { formatWarning, paint, printable } from "./print.ts";
import { finishedLine } from "./steps.ts";

/** Shows a run on stderr: live on a terminal, and as plain lines anywhere else. */
export function showProgress(progress: Progress): Disposable {
  return process.stderr.isTTY && process.env.TERM !== "dumb" ? showOnTerminal(progress) : showAsLines(progress);
}

/** The line that an event adds for good, if any. */
function lastingLine(event: ProgressEvent, shown: Set<string>): string | undefined {
  if (event.type === "note") return `  ${printable(event.message)}`;
  if (event.type === "warning") return formatWarning(event.message);
  const line = event.type === "step" ? finishedLine(event.step) : undefined;
  // A step is looked at again when the graph grows, usually to no effect.
  if (!line || !("step" in event) || shown.has(`${event.step.id} ${event.step.action}`)) return undefined;
  shown.add(`${event.step.id} ${event.step.action}`);
  return `${paint("green", "✓")} ${printable(line)}`;
}

const REMIND_EVERY_MS = 30_000;

function showAsLines(progress: Progress): Disposable {
  const shown = new Set<string>();
  const print = (line: string | undefined): unknown => line && process.stderr.write(`${line}\n`);
  const printActivity = (step: Step): unknown => print(`… ${printable(activity(step))}`);
  progress.listen((event) => (event.type === "waiting" ? printActivity(event.step) : print(lastingLine(event, shown))));
  const timer = setInterval(() => running(progress).forEach(printActivity), REMIND_EVERY_MS);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 80;
const BAR_WIDTH = 24;

function showOnTerminal(progress: Progress): Disposable {
  const shown = new Set<string>();
  let liveLines = 0;

  function redraw(lasting?: string, live = running(progress)): void {
    const { columns, rows } = process.stderr;
    const spinner = SPINNER[Math.floor(progress.elapsedMs() / FRAME_MS) % SPINNER.length];
    // A line that wraps or scrolls away could not be taken back.
    const lines = live
      .slice(0, Math.max(1, (rows || 24) - 2))
      .map((step) =>
        `${spinner} ${printable(activity(step, BAR_WIDTH)).replace(/\s/g, " ")}`.slice(0, (columns || 80) - 1),
      );
    const erase = liveLines > 0 ? `\x1b[${liveLines}F\x1b[J` : "";
    process.stderr.write(erase + [...(lasting ? [lasting] : []), ...lines].map((line) => `${line}\n`).join(""));
    liveLines = lines.length;
  }

  progress.listen((event) => {
    const line = lastingLine(event, shown);
    if (line) redraw(line);
  });
  const timer = setInterval(redraw, FRAME_MS);
  return {
    [Symbol.dispose]() {
      clearInterval(timer);
      redraw(undefined, []);
    },
  };
}

function running(progress: Progress): Step[] {
  return [...progress.steps.values()].filter(({ state }) => state === "running");
}

function activity({ id, waiting, bytes, totalBytes }: Step, barWidth = 0): string {
  if (waiting) return `${id}: waiting: ${waiting}`;
  if (bytes === undefined) return id;
  if (!totalBytes) return `${id}  ${formatBytes(bytes)}`;
  const filled = Math.round(Math.min(1, bytes / totalBytes) * barWidth);
  const bar = "█".repeat(filled) + "░".repeat(barWidth - filled);
  return `${id.padEnd(barWidth)} ${bar} ${formatBytes(bytes)} of ${formatBytes(totalBytes)}`;
}
