import { expect, test } from "bun:test";
import { readBlockDevice } from "../../agent/facts/block.ts";
import { fakeHost } from "../support/host.ts";

const disk = (partitions) =>
  fakeHost({
    "/sys/dev/block/254:1": { link: "../../block/vda/vda1" },
    "/sys/block/vda/size": "10000\n",
    ...Object.fromEntries(
      Object.entries(partitions).flatMap(([partition, [start, size]]) =>
        Object.entries({ partition, start, size }).map(([file, value]) => [
          `/sys/block/vda/vda${partition}/${file}`,
          `${value}\n`,
        ]),
      ),
    ),
  });

test("a partition may grow up to the next one on the disk, whatever their numbers", async () => {
  const free = async (partitions) => (await readBlockDevice("254:1", disk(partitions))).partition.freeSectorsAfter;
  expect(await free({ 1: [3000, 1000], 15: [2000, 1000] })).toBe(6000);
  expect(await free({ 1: [3000, 1000], 2: [9000, 500], 3: [4500, 500] })).toBe(500);
});
