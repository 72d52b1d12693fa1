/** The functions that the IR lacks, in f32 or f64. Each keeps its relative accuracy near zero. */
import { f64 } from "@core/ir";
import type { GraphValue } from "../../builder/value.ts";

export type Formula = (x: GraphValue) => GraphValue;

/** Extends a function from x ≥ 0. */
const odd =
  (formula: Formula): Formula =>
  (x) => {
    const y = formula(x.abs());
    return x.lt(0).select(y.neg(), y);
  };

const oneMinus: Formula = (x) => x.neg().add(1);

export const sigmoid: Formula = (x) => x.neg().exp().add(1).reciprocal();

/** The quotient makes up for what is lost in rounding 1 + x. */
export const log1p: Formula = (x) => {
  const sum = x.add(1);
  return sum
    .eq(1)
    .or(x.eq(Infinity))
    .select(x, sum.log().mul(x.div(sum.sub(1))));
};

/** eˣ − 1 = 2t / (1 − t) with t = tanh(x/2), for x ≤ 0. */
export const expm1OfNegative: Formula = (x) => {
  const t = x.mul(0.5).tanh();
  return t.mul(2).div(oneMinus(t));
};

/** For x > 0, eˣ − 1 = −eˣ(e⁻ˣ − 1). */
export const expm1: Formula = (x) => x.gt(0).select(x.exp().mul(expm1OfNegative(x.neg())).neg(), expm1OfNegative(x));

export const softplus: Formula = (x) => x.maximum(0).add(log1p(x.abs().neg().exp()));

/** eˣ / 2, which is finite a little further than eˣ. */
const halfExp: Formula = (x) => {
  const root = x.mul(0.5).exp();
  return root.mul(0.5).mul(root);
};

export const sinh: Formula = odd((x) => halfExp(x).mul(expm1OfNegative(x.mul(-2)).neg()));
export const cosh: Formula = (x) => halfExp(x).add(halfExp(x.neg()));

/** Past 2²⁸, both inverses are log 2x, and a square might overflow. */
const unlessHuge = (x: GraphValue, y: GraphValue): GraphValue => x.gt(2 ** 28).select(x.log().add(Math.LN2), y);

export const asinh: Formula = odd((x) => unlessHuge(x, log1p(x.add(x.mul(x).div(x.mul(x).add(1).sqrt().add(1))))));
export const acosh: Formula = (x) => unlessHuge(x, log1p(x.sub(1).add(x.sub(1).sqrt().mul(x.add(1).sqrt()))));
export const atanh: Formula = (x) => log1p(x).sub(log1p(x.neg())).mul(0.5);

/** Turns the angle back by 0, π/4 or π/2, to within π/8, where each term of t − t³/3 + … gains 2.5 bits. */
export const atan: Formula = odd((x) => {
  const [isMiddling, isSteep] = [x.gt(Math.SQRT2 - 1), x.gt(Math.SQRT2 + 1)];
  const t = isSteep.select(x.reciprocal().neg(), isMiddling.select(x.sub(1).div(x.add(1)), x));
  const turn = isMiddling
    .to(x.dtype)
    .add(isSteep.to(x.dtype))
    .mul(Math.PI / 4);
  const square = t.mul(t);
  const [last, ...others] = Array.from(
    { length: x.dtype === f64 ? 20 : 9 },
    (_, n) => (-1) ** n / (2 * n + 1),
  ).reverse();
  const tail = others.slice(0, -1).reduce((sum, coefficient) => sum.add(coefficient).mul(square), square.mul(last));
  return tail.mul(t).add(t).add(turn);
});

export const asin: Formula = (x) => atan(x.div(oneMinus(x).mul(x.add(1)).sqrt()));
export const acos: Formula = (x) => atan(oneMinus(x).div(x.add(1)).sqrt()).mul(2);
