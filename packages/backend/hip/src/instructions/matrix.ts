/**
 * The matrix cores. An MFMA gives each lane four neighbours down a column of its result, but takes four along a row of
 * its A. So it is issued with its operands swapped, as (a · b)ᵀ = bᵀ · aᵀ, and a lane's four then lie along a row:
 *
 *            columns 0–3   4–7    8–11   12–15
 *   row 0    lane 0        16     32     48
 *   row 1    lane 1        17     33     49        … and so on for 16 rows
 *
 * A result is thus stored in runs, and is the next product's left operand where it lies.
 */
import { bf16, f16 } from "@core/ir";
import { type Layout, type MatrixUnit, Spread } from "@dialect/gpu-layout";
import { Mfma } from "./ops.ts";

const [row, column] = [0, 1];

/** CDNA 3 ISA, "Matrix Arithmetic Instructions": a lane holds four neighbours, and sixteen lanes lie side by side. */
const foursAlong = (axis: number): Layout =>
  new Spread([16, 16])
    .along("register", axis, 4)
    .along("lane", 1 - axis, 16)
    .fill("lane", [axis]);

export const mfma: MatrixUnit = {
  name: "mfma",
  elements: [f16, bf16],
  warps: 1,
  m: 16,
  k: 16,
  n: { step: 16, most: 16 },
  a: foursAlong(column),
  accumulator: () => foursAlong(column),
  issue: {
    kind: "synchronous",
    b: foursAlong(row),
    multiply: (builder, a, b, accumulator) => builder.value(Mfma, { a: b, b: a, accumulator }),
  },
};
