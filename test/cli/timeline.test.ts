import { describe, expect, test } from "bun:test";
import { formatCriticalPath } from "../../agent/cli/output/critical-path.ts";
import { timelineSvg } from "../../agent/cli/output/timeline-svg.ts";

const part = (id, startSeconds, seconds) => ({ id, startSeconds, seconds });
const step = (id, startSeconds, seconds, state = "done") => ({ id, state, spans: [{ startSeconds, seconds }] });
const result = (steps, criticalPath) => ({ outcome: "succeeded", seconds: 10, steps, criticalPath });
const labels = (svg) => [...svg.matchAll(/<text[^>]*>([^<]*)</g)].map(([, label]) => label);

test("the critical path's rows add up to the run", () => {
  const path = [part("config", 0, 0.05), part("facts", 0.05, 0.05), part("etcd", 0.5, 2), part("api", 2.5, 7.5)];
  expect(formatCriticalPath(result([], path)).slice(2)).toEqual([
    "  0.50 s   2.00 s    20%  etcd",
    "  2.50 s   7.50 s    75%  api",
    "           0.10 s     1%  (2 shorter steps)",
    "           0.40 s     4%  (between steps)",
  ]);
});

describe("the timeline", () => {
  test("draws to scale, and colours only the part of a step that was on the path", () => {
    const svg = timelineSvg(result([step("ask", 0, 10)], [part("ask", 0, 5)]));
    const width = (colour) => Number(svg.match(new RegExp(`class="${colour}".* width="(.*)" height="12"`))[1]);
    expect(width("critical") / width("other")).toBeCloseTo(0.5);
    expect(labels(svg).filter((label) => /^\d+ s$/.test(label))).toContain("8 s");
  });

  test("keeps the failure and the path among a thousand longer steps", () => {
    const many = Array.from({ length: 1000 }, (_, n) => step(`file ${n}`, 0, 5));
    const shown = labels(
      timelineSvg(result([...many, step("key", 5, 1), step("bad", 6, 0, "failed")], [part("key", 5, 1)])),
    );
    expect(shown).toEqual(expect.arrayContaining(["key", "bad (failed)", "974 shorter steps not shown"]));
  });

  test("keeps markup and characters that XML forbids out of the picture", () => {
    const name = '</text><a b="&">\0\uFFFF\uD800';
    const svg = timelineSvg({ ...result([step(name, 0, 5)]), node: { name } });
    expect(labels(svg)).toContain('&#60;/text&#62;&#60;a b="&#38;"&#62;���');
    expect(svg).not.toContain("<a");
  });

  test("shortens a long name from the middle", () => {
    const svg = timelineSvg(result([step(`file /etc/${"deep/".repeat(30)}kubelet.conf`, 0, 5)]));
    expect(labels(svg)).toContain("file /etc/dee…deep/deep/deep/kubelet.conf");
  });

  test("draws a run that took no time", () => {
    const svg = timelineSvg({ outcome: "failed", seconds: 0, steps: [] });
    expect(svg).toContain("</svg>");
    expect(svg).not.toMatch(/NaN|Infinity/);
  });
});
