import { cudaTarget } from "@backend/cuda";
import { block } from "@dialect/gpu-layout";
import { device, f32, kernel, T, Tensor } from "tilewright";
import { expect, test } from "vitest";
import { backwardSlice } from "../../packages/dialect/gpu-layout/src/analysis/dependence.ts";

const parameters = { x: T.input(f32, [16, 128]), table: T.input(f32, [128, 64]), y: T.output(f32, [16, 64]) };

const embed = kernel("embed", parameters, ({ x, table, y }) => {
  for (const _ of T.grid([1])) T.copy(table.at(T.argmax(x, 1), T.iota([64])), y);
});

test.each(["sim:sm_90a", "sim:gfx942"])("an arg-max picks the rows of a table on %s", (name) => {
  const best = (row: number) => (row * 37) % 128;
  const x = Tensor.from(f32, [16, 128], (at) => Number(at % 128 === best(at >> 7)), device(name));
  const table = Tensor.from(f32, [128, 64], (at) => at, device(name));
  const expected = Array.from({ length: 16 * 64 }, (_, at) => best(at >> 6) * 64 + (at % 64));
  expect([...embed({ x, table }).y.toArray()]).toEqual(expected);
});

test("each result of a fold depends on all its sources", () => {
  const program = embed.program(cudaTarget("sm_90a"));
  const [fold] = program.findAll(block.Fold);
  for (const result of fold.results)
    expect([...backwardSlice([result], program)]).toEqual(expect.arrayContaining([...fold.sources]));
});
