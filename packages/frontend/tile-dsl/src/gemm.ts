import type { Value } from "@core/ir";
import {
  buildWindow,
  hasWindow,
  here,
  type ProductOptions,
  productOperands,
  read,
  Tile,
  type Traced,
} from "@frontend/tracer";
import { Gemm } from "./dialect.ts";

/** A factor in memory stays there, for the matrix instruction to read. */
function factorOf(factor: Traced): Value {
  const placement = factor.toPlacement();
  return hasWindow(placement) ? buildWindow(placement) : read(placement);
}

/** a · b + add, summed in f32 (in f64 for f64, and in i32 for integers). */
export function gemm(a: Traced, b: Traced, options: ProductOptions = {}): Tile {
  return new Tile(here().value(Gemm, productOperands(a, b, options, "T.gemm", factorOf)));
}
