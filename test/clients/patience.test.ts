import { expect, test } from "bun:test";
import { NotYet, until } from "../../agent/clients/patience.ts";

const notYet = (id, patienceMs) => new NotYet(6, { id, summary: id }, patienceMs);
const waiter = (signal = new AbortController().signal) => ({ signal, waiting() {} });
const throwing = (errors) => async () => (errors.length > 0 ? Promise.reject(errors.shift()) : "done");

test("repeats while the answer is not yet, and no other failure is tried again", async () => {
  expect(await until(waiter(), Infinity, throwing([notYet("a"), notYet("b")]))).toBe("done");
  await expect(until(waiter(), Infinity, throwing([new Error("broken")]))).rejects.toThrow("broken");
});

test.each([
  ["the timeout", 30, Infinity],
  ["the cause's own patience", Infinity, 30],
])("gives up with the last cause at %s", async (_when, timeoutMs, patienceMs) => {
  const waiting = until(waiter(), timeoutMs, () => Promise.reject(notYet("a", patienceMs)));
  await expect(waiting).rejects.toMatchObject({ id: "a", evidence: [expect.stringContaining("gave up after")] });
});

test("patience starts anew with each cause", async () => {
  expect(await until(waiter(), Infinity, throwing([..."abab"].map((id) => notYet(id, 15))))).toBe("done");
});

test("an abort ends the wait with its own reason", async () => {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Error("stopped")), 5);
  await expect(until(waiter(controller.signal), Infinity, () => Promise.reject(notYet("a")))).rejects.toThrow(
    "stopped",
  );
});
