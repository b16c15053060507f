import { expect, test } from "bun:test";
import { reservation } from "../../agent/components/reservation.ts";

test.each([
  [1, 1024, "60m", "100Mi"],
  [2, 2048, "70m", "341Mi"],
  [4, 8000, "80m", "1800Mi"],
  [16, 64_000, "110m", "5480Mi"],
  [64, 256_000, "230m", "11880Mi"],
])("%d CPUs and %d MiB reserve %s and %s", (cpus, mebibytes, cpu, memory) => {
  expect(reservation(cpus, mebibytes * 2 ** 20)).toEqual({ cpu, memory });
});
