import { expect, test } from "bun:test";
import { eventually, eventuallyPasses } from "../lab/eventually.ts";

test.each([[0], [Number.NaN], [""], [false], [null], [undefined], [[]]])("a wait goes on after %p", async (nothing) => {
  const answers = [nothing, "there"];
  expect(await eventually("an answer", () => answers.shift())).toBe("there");
});

test("a wait that runs out names what it waited for, and what it saw last", async () => {
  await expect(eventually("a request", () => 0, 50)).rejects.toThrow(/in vain for a request\. Last seen: 0$/);
  await expect(eventuallyPasses("two", () => expect(1).toBe(2), 50)).rejects.toThrow(/in vain for two.*Received/s);
});

test("assertions are repeated until they pass", async () => {
  let tries = 0;
  await eventuallyPasses("the third try", () => expect(++tries).toBe(3));
  expect(tries).toBe(3);
});

test("a condition in the place of assertions is refused", async () => {
  await expect(eventuallyPasses("nothing", () => false)).rejects.toThrow("gave a value");
});
