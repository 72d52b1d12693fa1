/** What `explain` says of a model's kernels on a card. It compares times only where they differ many times over. */
import assert from "node:assert/strict";
import { f32 } from "tilewright";
import { targetNamed } from "../../packages/tilewright/src/backends.ts";
import { explainModel } from "../../packages/tilewright/src/explain/model.ts";
import { graphSource } from "../../packages/tilewright/src/models.ts";
import type { GraphCase } from "./cases.ts";

export const floorCases: readonly GraphCase[] = [
  {
    name: "explain puts a long running sum, which one block does, furthest above its floor",
    async run(device) {
      const declared = { wide: { dtype: f32, shape: [2 ** 26] }, long: { dtype: f32, shape: [2 ** 22] } };
      const source = graphSource("floors", declared, ({ wide, long }) => ({ y: wide.neg(), z: long.cumsum(0) }));
      const given = Object.values(declared).map(({ shape }) => ({ shape, elements: assert.fail }));
      const { model } = explainModel(() => source.specialise(given), {}, targetNamed(device.target.name), device);
      const [worst] = model.aboveFloor ?? [];
      assert.deepEqual(
        worst.launches.map((at) => model.launches[at].operations),
        [["cumsum"]],
      );
      // It moves 32 MiB, which takes any card from 2 µs to 1 ms.
      assert.ok(worst.floor > 0.002 && worst.floor < 1, `its floor is ${worst.floor} ms`);
    },
  },
];
