import { bool, isFloat, type Value } from "@core/ir";
import { block } from "@dialect/gpu-layout";
import {
  buildWindow,
  checkOptions,
  conform,
  hasWindow,
  here,
  type Operand,
  promote,
  read,
  refuse,
  Tile,
  Traced,
  termOf,
} from "@dialect/gpu-layout/lang";
import { z } from "zod";
import { Gemm } from "./dialect.ts";

const gemmOptions = z.strictObject({
  /** What the product is added to. It is broadcast to the product's shape. */
  add: z.custom<Operand>().optional(),
  /** How the warps divide the result. */
  split: z.enum(["rows", "columns"]).optional(),
});
export type GemmOptions = z.input<typeof gemmOptions>;

/** A factor in memory stays there, for the matrix instruction to read. */
function factorOf(factor: Traced): Value {
  const placement = factor.toPlacement();
  return hasWindow(placement) ? buildWindow(placement) : read(placement);
}

function checkFactors(a: Traced, b: Traced): void {
  if (!(a instanceof Traced && b instanceof Traced)) refuse("T.gemm multiplies two traced matrices");
  if (a.shape.length !== 2 || b.shape.length !== 2 || a.shape[1] !== b.shape[0]) {
    refuse(`${a} cannot be multiplied by ${b}`, "the shapes are [m, k] and [k, n]; x.transposed swaps two axes");
  }
  if (a.dtype !== b.dtype) {
    refuse(`the factors are ${a} and ${b}, but must have one type`, `convert one, as in a.to(${b.dtype.name})`);
  }
  if (a.dtype === bool || (!isFloat(a.dtype) && a.dtype.bits > 32)) {
    refuse(`T.gemm cannot multiply ${a.dtype.name}`, "it takes floats, and integers of up to 32 bits");
  }
}

/** a · b + add, summed in f32 (in f64 for f64, and in i32 for integers). */
export function gemm(a: Traced, b: Traced, options: GemmOptions = {}): Tile {
  const { add, split } = checkOptions(gemmOptions, options, "T.gemm");
  checkFactors(a, b);
  const dtype = block.accumulatorFor(a.dtype);
  if (add instanceof Traced && promote(add.dtype, dtype) !== dtype) {
    refuse(`products of ${a.dtype.name} are summed in ${dtype.name}, which cannot hold ${add}`, "add it afterwards");
  }
  const factors = { a: factorOf(a), b: factorOf(b) };
  const addend = add === undefined ? undefined : conform(termOf(add), dtype, [a.shape[0], b.shape[1]]);
  return new Tile(here().value(Gemm, { ...factors, addend, split }));
}
