import { blockPasses } from "@dialect/gpu-layout";
import { f16, f32, kernel, T } from "tilewright";
import { afterEach, expect, test, vi } from "vitest";
import { loweredKernel } from "./lowered.ts";

const tile = { a: T.input(f16, [256, 64]), y: T.output(f32, [64, 1]) };
const gram = kernel("gram", tile, ({ a, y }) => {
  for (const _ of T.grid([1])) {
    const sum = T.fragment(f32, [64, 64]);
    for (const k of T.pipelined(4)) {
      const rows = T.shared(a.tile([k, 0], [64, 64]));
      sum.set(T.gemm(rows, rows.transposed, { add: sum }));
    }
    T.print("largest", sum.max(1).max(0));
    y.set(sum.sum(1));
  }
});

afterEach(() => vi.restoreAllMocks());

test.for([
  ["record-messages", "block.print: messages have become writes to the journal"],
  ["lay-out-shared", "block.allocate: each tile and each shared buffer has a layout"],
  ["expand-combiners", "block.reduce: reductions and scans have become arithmetic on tiles"],
  ["place-shared", "all that lies in shared memory has its offset"],
  ["narrow-indices", "each index of a kernel has 32 bits or 64"],
])("without %s, its stage's contract is broken", ([name, breach]) => {
  expect(() => loweredKernel("thread", gram, "sm_90a")).not.toThrow();
  vi.spyOn(
    blockPasses.find((pass) => pass.name === name),
    "run",
  ).mockImplementation(() => {});
  expect(() => loweredKernel("thread", gram, "sm_90a")).toThrow(breach);
});
