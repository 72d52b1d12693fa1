/** result = addend + a · b, over row-major arrays. */
import { type DType, isFloat } from "@core/ir";
import { block } from "@dialect/gpu-layout";

interface Elements extends ArrayLike<number> {
  set(values: ArrayLike<number>): void;
}

export type Product = (result: Elements, a: Elements, b: Elements, addend: Elements) => void;

function cutToTf32(values: Float64Array): void {
  const bits = new Int32Array(Float32Array.from(values).buffer).map((word) => word & block.tf32Mask);
  values.set(new Float32Array(bits.buffer));
}

/** The operands are copied into arrays of one kind, so the inner loops are compiled once and for that kind alone. */
export function multiplier(dtype: DType, m: number, n: number, k: number, precision?: "tf32"): Product {
  const [left, right, start, sums] = [m * k, k * n, m * n, m * n].map((length) => new Float64Array(length));
  const multiply = isFloat(dtype) ? multiplyFloats : multiplyIntegers;
  return (result, a, b, addend) => {
    left.set(a);
    right.set(b);
    if (precision) for (const factor of [left, right]) cutToTf32(factor);
    start.set(addend);
    multiply(sums, left, right, start, m, n, k);
    result.set(sums);
  };
}

type Multiply = (
  sums: Float64Array,
  a: Float64Array,
  b: Float64Array,
  start: Float64Array,
  m: number,
  n: number,
  k: number,
) => void;

const multiplyIntegers: Multiply = (sums, a, b, start, m, n, k) => {
  for (let row = 0; row < m; row++) {
    for (let column = 0; column < n; column++) {
      let sum = start[row * n + column];
      for (let step = 0; step < k; step++) sum = (sum + Math.imul(a[row * k + step], b[step * n + column])) | 0;
      sums[row * n + column] = sum;
    }
  }
};

/**
 * Keeps 4 × 2 sums in registers, of which x86-64 has 16. A block that would pass the edge repeats the last row or column,
 * and so stores the same sum twice.
 */
const multiplyFloats: Multiply = (sums, a, b, start, m, n, k) => {
  for (let r0 = 0; r0 < m; r0 += 4) {
    const r1 = Math.min(r0 + 1, m - 1);
    const r2 = Math.min(r0 + 2, m - 1);
    const r3 = Math.min(r0 + 3, m - 1);
    for (let c0 = 0; c0 < n; c0 += 2) {
      const c1 = Math.min(c0 + 1, n - 1);
      let s00 = start[r0 * n + c0];
      let s01 = start[r0 * n + c1];
      let s10 = start[r1 * n + c0];
      let s11 = start[r1 * n + c1];
      let s20 = start[r2 * n + c0];
      let s21 = start[r2 * n + c1];
      let s30 = start[r3 * n + c0];
      let s31 = start[r3 * n + c1];
      for (let step = 0; step < k; step++) {
        const b0 = b[step * n + c0];
        const b1 = b[step * n + c1];
        const a0 = a[r0 * k + step];
        const a1 = a[r1 * k + step];
        const a2 = a[r2 * k + step];
        const a3 = a[r3 * k + step];
        s00 += a0 * b0;
        s01 += a0 * b1;
        s10 += a1 * b0;
        s11 += a1 * b1;
        s20 += a2 * b0;
        s21 += a2 * b1;
        s30 += a3 * b0;
        s31 += a3 * b1;
      }
      sums[r0 * n + c0] = s00;
      sums[r0 * n + c1] = s01;
      sums[r1 * n + c0] = s10;
      sums[r1 * n + c1] = s11;
      sums[r2 * n + c0] = s20;
      sums[r2 * n + c1] = s21;
      sums[r3 * n + c0] = s30;
      sums[r3 * n + c1] = s31;
    }
  }
};
