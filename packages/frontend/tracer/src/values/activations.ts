/** Functions that are made of others. Each is computed in f32 at least, and rounded once. */
import { arith, arithmetic, type DType, elementOf, f64, type Value, widened } from "@core/ir";
import { convert, floats } from "./elementwise.ts";
import { here } from "./trace.ts";

const apply = (definition: arith.UnaryDefinition, source: Value): Value => here().value(definition, { source });

const inWideFloats =
  (formula: (x: Value) => Value) =>
  (source: Value): Value => {
    const dtype: DType = floats(elementOf(source.type));
    return convert(formula(convert(source, widened(dtype))), dtype);
  };

/** Near zero, where 1 + x would lose the digits of x, it is the series of 2 · artanh(x / (2 + x)). */
function logOfOnePlus(x: Value): Value {
  const { add, div, less, mul, number, select } = arithmetic(here());
  const reciprocal = div(1, add(x, 2));
  const ratio = mul(x, reciprocal);
  const square = mul(ratio, ratio);
  const terms = elementOf(x.type) === f64 ? 10 : 4;
  let series = number(2 / (2 * terms + 1), x.type);
  for (let term = terms - 1; term >= 0; term--) series = add(mul(series, square), 2 / (2 * term + 1));
  const nearZero = mul(x, mul(series, reciprocal));
  return select(less(apply(arith.Abs, x), 0.25), nearZero, apply(arith.Log, add(x, 1)));
}

function overOnePlusDecay(numerator: Value | number, x: Value): Value {
  const { add, div } = arithmetic(here());
  return div(numerator, add(apply(arith.Exp, apply(arith.Neg, x)), 1));
}

export const log1p = inWideFloats(logOfOnePlus);
export const sigmoid = inWideFloats((x) => overOnePlusDecay(1, x));
export const silu = inWideFloats((x) => overOnePlusDecay(x, x));
export const softplus = inWideFloats((x) => {
  const { add, max } = arithmetic(here());
  return add(max(x, 0), logOfOnePlus(apply(arith.Exp, apply(arith.Neg, apply(arith.Abs, x)))));
});
