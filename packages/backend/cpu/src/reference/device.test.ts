/** What only IR text can ask of the device. The languages' programs run on it in the workspace's shared cases. */
import { f32 } from "@core/ir";
import { Tensor } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { expect, test } from "vitest";
import { reference } from "./device.ts";

/** A program over one in-out f32[N], whose first four elements are the window `%four`. */
function program(body: string, after = "", name = "x"): block.ProgramOp {
  const x = `{kind = "tensor", name = ${JSON.stringify(name)}, dtype = f32, shape = ["N"], role = "inout", zeroed = false}`;
  return block.parseProgram(`
    block.program {version = 1, symbol = ${JSON.stringify(name)}, parameters = [${x}], sizes = ["N"]} do (%x: tensor<f32, 1>, %N: index) {
      %zero = arith.constant {value = 0} : index
      %one = arith.constant {value = 1} : index
      block.grid [%one] {warps = 1} do (%block: index) {
        %four = block.window %x, [%zero], [%zero], [%N] {axes = [0]} : window<4xf32>
        ${body}
      }
      ${after}
    }`);
}

const counting = (): Tensor => Tensor.from(f32, [4], [1, 2, 3, 4], reference);

function run(root: block.ProgramOp, x = counting()): unknown[] {
  reference.load(root).launch([x, x.shape[0]]);
  return [...x.toArray()];
}

const negate = `
  %values = block.load %four : tile<4xf32>
  %negated = arith.neg %values : tile<4xf32>`;
const storeNegated = `${negate}\nblock.store %negated, %four`;

test("a fresh shared buffer holds NaN", () => {
  const body = `
    %buffer = block.allocate : shared<4xf32>
    %part = block.window %buffer, [%zero], [%one], [%N] {axes = [0]} : window<4xf32>
    %values = block.load %part {fill = 7} : tile<4xf32>
    block.store %values, %four`;
  expect(run(program(body))).toEqual([7, Number.NaN, Number.NaN, Number.NaN]);
});

test("a loop may yield its own arguments, swapped", () => {
  const body = `${negate}
    %a, %b = flow.for %one, %N, %one, [%values, %negated] : tile<4xf32>, tile<4xf32> do (%i: index, %p: tile<4xf32>, %q: tile<4xf32>) {
      flow.yield [%q, %p]
    }
    %difference = arith.sub %a, %b : tile<4xf32>
    block.store %difference, %four`;
  expect(run(program(body))).toEqual([-2, -4, -6, -8]);
});

test("strides may be negative", () => {
  const { storage } = Tensor.from(f32, [6], [0, 1, 2, 3, 4, 5], reference);
  expect(run(program(storeNegated), new Tensor(storage, f32, [5], [-1], 5))).toEqual([-5, -4, -3, -2, 1]);
});

test("a requirement is checked before the grids that precede it", () => {
  const after = `
    %short = arith.less %N, %one : bool
    block.require %short {message = "x must be empty"} at "mine.ts":7:3`;
  const x = counting();
  expect(() => run(program(storeNegated, after), x)).toThrow(/x must be empty\n.*mine\.ts:7:3/);
  expect([...x.toArray()]).toEqual([1, 2, 3, 4]);
});

test("a grid of too many points is refused", () => {
  const after = `
    %many = arith.constant {value = 65536} : index
    block.grid [%many, %many] {warps = 1} do (%i: index, %j: index) {
    }`;
  expect(() => run(program("", after))).toThrow("more than 2147483647 points");
});

test("a gather outside its tensor is refused", () => {
  const body = `
    %at = block.iota {axis = 0} : tile<8xindex>
    %always = arith.equal %at, %at : tile<8xbool>
    %values = block.gather %x, %always, [%at] : tile<8xf32>`;
  expect(() => run(program(body))).toThrow("reads outside");
});

test("a name need not be an identifier", () => {
  expect(run(program(storeNegated, "", 'my "x" */'))).toEqual([-1, -2, -3, -4]);
});
