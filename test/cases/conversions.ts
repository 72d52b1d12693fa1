/** Conversions between stated layouts, by each route. They are IR text, which can state a layout. */
import assert from "node:assert/strict";
import { block, blockedLayout, type Layout, type Route, routeBetween, Spread } from "@dialect/gpu-layout";
import { kernelFromProgram } from "@frontend/tracer";
import { bool, type Device, type DType, f16, f32, f64, i8, type Tensor } from "tilewright";
import { assertValues, type Case, type Formula, tensorOf } from "./case.ts";

/** The line of `conversionProgram` on which `from` becomes `to`. */
export const conversionLine = 8;

/** Loads x, gives it one layout and then the other, and stores it as y. */
export function conversionProgram(from: Layout, to: Layout, { name: element }: DType): block.ProgramOp {
  const [rows, columns] = from.shape;
  const tile = `${rows}x${columns}x${element}`;
  const parameter = (name: string, role: string): string =>
    `{kind = "tensor", name = "${name}", dtype = ${element}, shape = [${rows}, ${columns}], role = "${role}", zeroed = false}`;
  const index = (name: string, value: number): string => `%${name} = arith.constant {value = ${value}} : index`;
  const whole = (tensor: string): string =>
    `block.window %${tensor}, [%zero, %zero], [%zero, %zero], [%rows, %columns] {axes = [0, 1]} : window<${tile}>`;
  const signature = `version = 1, symbol = "convert", parameters = [${parameter("x", "input")}, ${parameter("y", "output")}]`;
  return block.parseProgram(`block.program {${signature}, sizes = []} do (%x: tensor<${element}, 2>, %y: tensor<${element}, 2>) {
    ${index("one", 1)}
    block.grid [%one] {warps = ${from.size("warp")}${from.size("block") > 1 ? `, cluster = ${from.size("block")}` : ""}} do (%block: index) {
      ${index("zero", 0)}  ${index("rows", rows)}  ${index("columns", columns)}
      %source = ${whole("x")}
      %loaded = block.load %source : tile<${tile}>
      %from = block.convert_layout %loaded : tile<${tile}, ${from.text}>
      %to = block.convert_layout %from : tile<${tile}, ${to.text}>
      %target = ${whole("y")}
      block.store %to, %target
    }
  }`);
}

/** No two elements are alike, as far as the type allows, and all of their bits count. */
function valuesOf(element: DType, columns: number): Formula {
  return (row, column) => {
    const at = row * columns + column;
    if (element === bool) return (Math.imul(at, 0x9e3779b1) >>> 20) & 1;
    if (element === i8) return (at % 251) - 125;
    if (element === f16) return (-1) ** at * (1 + (at % 1024) / 1024) * 2 ** ((at >> 10) % 16);
    return element === f32 ? Math.fround(-at / 3) : -at / 3;
  };
}

export function assertConverts(from: Layout, to: Layout, element: DType, device: Device): void {
  const values = valuesOf(element, from.shape[1]);
  const x = tensorOf(element, from.shape, values, device);
  assertValues(kernelFromProgram(conversionProgram(from, to, element))({ x }).y as Tensor, values);
}

/** Two layouts for warps of this many lanes. */
type Pair = (lanes: number) => readonly [from: Layout, to: Layout];

const blocked = (shape: readonly number[], perThread: number[], lanes: number[], warps: number[], order = [1, 0]) =>
  blockedLayout(shape, { perThread, lanes, warps, order });

const registersReordered: Pair = (lanes) => [
  blocked([32, 64], [2, 2], [lanes / 16, 16], [2, 1]),
  new Spread([32, 64], blocked([lanes / 4, 32], [2, 2], [lanes / 16, 16], [2, 1])).fill("register", [0, 1]),
];

const copiesShareOut: Pair = (lanes) => [
  new Spread([8, lanes / 2])
    .along("lane", 1, lanes / 2)
    .along("lane", undefined, 2)
    .along("warp", undefined, 2)
    .fill("register", [0]),
  new Spread([8, lanes / 2])
    .along("lane", 1, lanes / 2)
    .along("lane", 0, 2)
    .along("warp", 0, 2)
    .fill("register", [0]),
];

const lanesReordered: Pair = (lanes) => [
  blocked([24, lanes / 2], [1, 2], [8, lanes / 8], [3, 1]),
  blocked([24, lanes / 2], [1, 2], [8, lanes / 8], [3, 1], [0, 1]),
];

/** As when one product's result becomes the 8-bit operand of the next. */
const runsLengthened: Pair = (lanes) => [
  blocked([lanes, 48], [1, 2], [lanes / 4, 4], [2, 1]),
  blocked([lanes, 48], [1, 4], [lanes / 4, 4], [2, 1]),
];

const transposed: Pair = (lanes) => [
  blocked([64, 96], [1, 8], [lanes / 4, 4], [4, 1]),
  blocked([64, 96], [8, 1], [8, lanes / 8], [1, 4], [0, 1]),
];

/** A product's result, which matrix moves can store and load, to and from whole rows. */
const quadsToRows: Pair = (lanes) => [
  blocked([64, 64], [1, 2], [lanes / 4, 4], [4, 1]),
  blocked([64, 64], [1, 8], [lanes / 8, 8], [4, 1]),
];
const rowsToQuads: Pair = (lanes) => [quadsToRows(lanes)[1], quadsToRows(lanes)[0]];

const conversions: readonly (readonly [name: string, route: Route["kind"], pair: Pair])[] = [
  ["registers in another order", "registers", registersReordered],
  ["copies that each keep a share", "registers", copiesShareOut],
  ["lanes in another order", "shuffles", lanesReordered],
  ["runs of two to runs of four", "shuffles", runsLengthened],
  ["runs along rows to runs along columns", "shared", transposed],
  ["quads to rows", "shared", quadsToRows],
  ["rows to quads", "shared", rowsToQuads],
];

export const conversionCases: readonly Case[] = conversions.map(([name, route, pair]) => ({
  name: `${name}, by way of ${route}`,
  run(device) {
    const [from, to] = pair(device.target.waveSize);
    assert.equal(routeBetween(from, to, f32, []).kind, route);
    for (const element of route === "shared" ? [f16, f32] : [bool, i8, f16, f32, f64])
      assertConverts(from, to, element, device);
  },
}));
