import { expect, test } from "bun:test";
import { Message, textField } from "../../agent/clients/protobuf.ts";

const decode = (hex) => new Message(Buffer.from(hex.replaceAll(" ", ""), "hex"));

test("reads numbers, text, nested messages and maps, past fields of fixed width", () => {
  const message = decode("089601 12026869 1a03089601 21ffffffffffffffff 2dffffffff 32060a016b120176");
  expect([message.number(1), message.text(2), message.child(3).number(1)]).toEqual([150, "hi", 150]);
  expect(message.map(6)).toEqual({ k: "v" });
  expect([message.number(9), message.text(9), message.child(9).texts(1)]).toEqual([0, "", []]);
});

test("writes a field's number and its length in bytes as varints", () => {
  expect(textField(16, "é".repeat(150)).toString("hex")).toBe(`8201ac02${"c3a9".repeat(150)}`);
});

test.each([
  ["120568", "ends early"],
  ["0896", "ends early"],
  [`08${"ff".repeat(11)}`, "too long"],
  ["0b", "unknown type 3"],
])("refuses %s", (hex, reason) => {
  expect(() => decode(hex)).toThrow(reason);
});
