import { expect, test } from "vitest";
import { cudaTarget } from "../target.ts";
import { blocksPerSm } from "./occupancy.ts";

// Worked out from the limits of compute capability 9.0 and the rules of cuda_occupancy.h.
test.each([
  ["the limit on blocks", 32, 24, 0, 32],
  ["warps", 1024, 24, 0, 2],
  ["registers", 384, 168, 0, 1],
  ["registers, which a warp takes from one partition", 32, 168, 0, 12],
  ["too many registers", 384, 255, 0, 0],
  ["shared memory", 128, 24, 115_712, 2],
  ["shared memory, with a KiB reserved for each block", 128, 24, 115_713, 1],
])("bound by %s", (_, threads, registers, sharedBytes, blocks) => {
  expect(blocksPerSm({ threads, registers, sharedBytes }, cudaTarget("sm_90a"))).toBe(blocks);
});
