import { expect, test } from "vitest";
import { formatReport } from "./report.ts";

test("a report reads as a table, with what is not known said so", () => {
  const figures = { registers: 168, spillBytes: 0, stackBytes: null, sharedBytes: 1536, threads: 384, blocksPerSm: 1 };
  const kernels = [{ name: "matmul", ...figures, warnings: ["slow"], notes: ["4 stages"] }];
  expect(formatReport({ target: "sm_90a", scratchBytes: 2048, kernels }).split("\n")).toEqual([
    "matmul on sm_90a",
    "  threads        384",
    "  registers      168",
    "  spills         0 B",
    "  stack frame    unknown",
    "  shared memory  1.5 KiB",
    "  blocks per SM  1",
    "  note: 4 stages",
    "  warning: slow",
    "scratch memory: 2 KiB",
  ]);
});
