/** What a matrix product asks of its operands, in any language. */
import { bool, type DType, f32, isCoded, isFloat, refuse, type Value } from "@core/ir";
import { accumulatorFor } from "@dialect/gpu-layout/block";
import * as z from "zod";
import { termOf } from "../values/arithmetic.ts";
import { conform } from "../values/elementwise.ts";
import { iota } from "../values/iota.ts";
import { checkOptions, option } from "../values/options.ts";
import { promote } from "../values/promotion.ts";
import { type Operand, type Tile, Traced } from "../values/traced.ts";

export interface ProductOptions {
  /** What the product is added to. It is broadcast to the product's shape. */
  readonly add?: Operand;
  /** How the warps divide the result. */
  readonly split?: "rows" | "columns";
  /** Lets a product of f32 use the tensor cores, by cutting its factors to 10 bits of fraction. */
  readonly precision?: "tf32";
}

const productOptions = z.strictObject({
  add: option.operand,
  split: z.enum(["rows", "columns"]).optional(),
  precision: z.enum(["tf32"]).optional(),
});

function checkFactors(a: Traced, b: Traced, word: string): void {
  if (!(a instanceof Traced && b instanceof Traced)) refuse(`${word} multiplies two traced matrices`);
  if (a.shape.length !== 2 || b.shape.length !== 2 || a.shape[1] !== b.shape[0]) {
    refuse(`${a} cannot be multiplied by ${b}`, "the shapes are [m, k] and [k, n]; x.transposed swaps two axes");
  }
  const coded = [a.dtype, b.dtype].find(isCoded);
  if (coded) refuse(`${word} cannot multiply ${coded.name}`, "convert it first, as in w.to(f16) or w.to(i8)");
  if (a.dtype !== b.dtype) {
    refuse(`the factors are ${a} and ${b}, but must have one type`, `convert one, as in a.to(${b.dtype.name})`);
  }
  if (a.dtype === bool || (!isFloat(a.dtype) && a.dtype.bits > 32)) {
    refuse(`${word} cannot multiply ${a.dtype.name}`, "it takes floats, and integers of up to 32 bits");
  }
}

interface ProductOperands {
  readonly a: Value;
  readonly b: Value;
  /** The sum's type. */
  readonly dtype: DType;
  readonly addend: Value | undefined;
  readonly split: ProductOptions["split"];
  readonly precision: ProductOptions["precision"];
}

/** `word` is what the language calls the product, and `factorOf` how it takes a factor. */
export function productOperands(
  a: Traced,
  b: Traced,
  options: ProductOptions,
  word: string,
  factorOf: (factor: Traced) => Value,
): ProductOperands {
  const { add, split, precision } = checkOptions(productOptions, options, word);
  checkFactors(a, b, word);
  if (precision && a.dtype !== f32)
    refuse(`${precision} is a precision for f32, not for ${a.dtype.name}`, "leave it out");
  const dtype = accumulatorFor(a.dtype);
  if (add instanceof Traced && promote(add.dtype, dtype) !== dtype) {
    refuse(`products of ${a.dtype.name} are summed in ${dtype.name}, which cannot hold ${add}`, "add it afterwards");
  }
  const factors = { a: factorOf(a), b: factorOf(b) };
  const addend = add === undefined ? undefined : conform(termOf(add), dtype, [a.shape[0], b.shape[1]]);
  return { ...factors, dtype, addend, split, precision };
}

/** Extends a product of matrices to factors with a leading batch axis, which one of them may lack, or have with extent 1. */
export const overBatch =
  (multiply: (a: Traced, b: Traced, options: ProductOptions) => Tile) =>
  (a: Traced, b: Traced, options: ProductOptions = {}): Tile => {
    const batched = [a, b].filter((factor) => factor instanceof Traced && factor.shape.length === 3);
    if (batched.length === 0) return multiply(a, b, options);
    const count = Math.max(...batched.map(({ shape }) => shape[0]));
    const given = checkOptions(productOptions, options, "a product");
    const member = <Given extends Operand | undefined>(operand: Given, at: number): Given | Traced => {
      if (!(operand instanceof Traced && operand.shape.length === 3)) return operand;
      if (operand.shape[0] !== count && operand.shape[0] !== 1)
        refuse(`${operand} is no batch of ${count} matrices, nor of 1`);
      return operand.at(at % operand.shape[0]);
    };
    const products = Array.from({ length: count }, (_, at) =>
      multiply(member(a, at), member(b, at), { ...given, add: member(given.add, at) })
        .expand(0)
        .load(),
    );
    return products.reduce((stack, next, at) => iota([count, 1, 1], 0).eq(at).select(next, stack));
  };
