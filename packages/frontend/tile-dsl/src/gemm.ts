import type { Value } from "@core/ir";
import {
  buildWindow,
  hasWindow,
  here,
  overBatch,
  type ProductOptions,
  productOperands,
  read,
  type ScaledProductOptions,
  scaledProduct,
  Tile,
  type Traced,
} from "@frontend/tracer";
import { Gemm } from "./dialect.ts";

/** A factor in memory stays there, for the matrix instruction to read. */
function factorOf(factor: Traced): Value {
  const placement = factor.toPlacement();
  return hasWindow(placement) ? buildWindow(placement) : read(placement);
}

function product(a: Traced, b: Traced, options: ProductOptions): Tile {
  return new Tile(here().value(Gemm, productOperands(a, b, options, "T.gemm", factorOf)));
}

/** a · b + add, summed in f32 (in f64 for f64, and in i32 for integers). A factor may have a leading batch axis. */
export function gemm(a: Traced, b: Traced, options: ProductOptions = {}): Tile {
  return overBatch(product)(a, b, options);
}

/** The same, of factors that have a scale for each few terms. */
export function scaledGemm(a: Traced, b: Traced, options: ScaledProductOptions): Tile {
  return scaledProduct(a, b, options, product, "T.scaledGemm");
}
