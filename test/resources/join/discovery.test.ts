import { expect, test } from "bun:test";
import { signClusterInfo } from "../../../agent/resources/join/discovery.ts";

test("signs cluster-info as the bootstrap signer does: a detached JWS, keyed with the token's secret alone", () => {
  expect(signClusterInfo("hello\n", "abcdef.0123456789abcdef")).toBe(
    "eyJhbGciOiJIUzI1NiIsImtpZCI6ImFiY2RlZiJ9..jGfh3cAKffhbjQqP1x03VRxdhcDip6Xp1PFxbB0P9vg",
  );
});
