/** Tuning runs a kernel many times, and none of those runs may show in the caller's tensors. */
import assert from "node:assert/strict";
import { f32, kernel, T, Tensor, tunable } from "tilewright";
import type { GraphCase } from "../graphs/cases.ts";
import { assertValues } from "./case.ts";

const space = { size: [32, 64, 128, 256] };
const searching = { runs: 1, force: true };

const accumulate = ({ size = 64 } = {}) =>
  kernel("accumulate", { x: T.input(f32, ["N"]), cell: T.inout(f32, [1]) }, ({ x, cell }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(size)])) T.accumulate(cell, x.tile([at], [size]).sum(0));
  });

const double = ({ size = 64 } = {}) =>
  kernel("double_in_place", { x: T.inout(f32, ["N"]) }, ({ x }, { N }) => {
    for (const [at] of T.grid([N.ceilDiv(size)])) x.tile([at], [size]).set(x.tile([at], [size]).mul(2));
  });

export const tuningCases: readonly GraphCase[] = [
  {
    name: "a tuned kernel that adds 1000 ones atomically to a cell of 5 leaves 1005",
    async run(device) {
      const args = { x: Tensor.full(f32, [1000], 1, device), cell: Tensor.full(f32, [1], 5, device) };
      const tuned = await tunable(accumulate, space).tune(args, searching);
      assertValues(tuned.kernel(args).cell, () => 1005);
    },
  },
  {
    name: "a tuned kernel that doubles 3s in place leaves 6s",
    async run(device) {
      const x = Tensor.full(f32, [1000], 3, device);
      const tuned = await tunable(double, space).tune({ x }, searching);
      assert.equal(tuned.trials.filter(({ outcome }) => outcome === "timed").length, 4);
      assertValues(x, () => 3);
      assertValues(tuned.kernel({ x }).x, () => 6);
    },
  },
];
