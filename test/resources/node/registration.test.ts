import { expect, test } from "bun:test";
import { labelPatch } from "../../../agent/resources/node/registration.ts";

test("labels are added, corrected and taken away, and an admin's own are left alone", () => {
  const wanted = { same: "1", changed: "2", added: "" };
  const ours = { same: "1", changed: "1", dropped: "1", gone: "1" };
  const present = { same: "1", changed: "1", dropped: "1", admins: "1" };
  expect(labelPatch(wanted, ours, present)).toEqual({ changed: "2", added: "", dropped: null });
  expect(labelPatch(wanted, wanted, { ...wanted, admins: "1" })).toEqual({});
});
