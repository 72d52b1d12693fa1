import { checkAxis, refuse } from "@core/ir";
import { shapesAgree } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import { productOf } from "../../sizes/size.ts";
import { composite } from "./arithmetic.ts";
import { expm1OfNegative, type Formula, sigmoid, softplus } from "./functions.ts";
import {
  float,
  inFloats,
  integer,
  type NodeContext,
  type Operator,
  type OperatorTable,
  oneOf,
  operator,
  wide,
  widely,
} from "./operator.ts";
import { placeOfExtreme } from "./ranking.ts";

/** A formula with parameters, given with their defaults. */
function activation<Name extends string>(
  defaults: Readonly<Record<Name, number>>,
  formula: (x: GraphValue, parameters: Readonly<Record<Name, number>>) => GraphValue,
): Operator {
  const declared = Object.fromEntries(Object.entries<number>(defaults).map(([name, value]) => [name, float(value)]));
  return operator(1, declared, ([x], given) => widely(x, (wide) => formula(wide, { ...defaults, ...given })));
}

const elu = (x: GraphValue, alpha: number): GraphValue => x.lt(0).select(expm1OfNegative(x).mul(alpha), x);
const ramp = (x: GraphValue, slope: number, middle: number): GraphValue =>
  x.mul(slope).add(middle).minimum(1).maximum(0);

export const swish = (x: GraphValue, alpha: number): GraphValue => x.mul(sigmoid(x.mul(alpha)));

const approximate = oneOf("none", "tanh");

export function gelu(x: GraphValue, options: { readonly approximate: ReturnType<typeof approximate> }): GraphValue {
  const gate =
    options.approximate === "tanh"
      ? x
          .add(x.mul(x).mul(x).mul(0.044715))
          .mul(Math.sqrt(2 / Math.PI))
          .tanh()
      : x.mul(Math.SQRT1_2).erf();
  return x.mul(0.5).mul(gate.add(1));
}

/** An activation that an attribute names. It takes so many parameters, each of which has a default. */
export interface Named {
  readonly parameters: number;
  formula(...parameters: readonly (number | undefined)[]): Formula;
}

const named = (parameters: number, formula: Named["formula"]): Named => ({ parameters, formula });

const byName: Readonly<Record<string, Named>> = {
  Relu: named(0, () => (x) => x.maximum(0)),
  Tanh: named(0, () => (x) => x.tanh()),
  Sigmoid: named(0, () => sigmoid),
  Softsign: named(0, () => (x) => x.div(x.abs().add(1))),
  Softplus: named(0, () => softplus),
  HardSwish: named(0, () => (x) => x.mul(ramp(x, 1 / 6, 0.5))),
  LeakyRelu: named(
    1,
    (alpha = 0.01) =>
      (x) =>
        x.lt(0).select(x.mul(alpha), x),
  ),
  ThresholdedRelu: named(
    1,
    (alpha = 1) =>
      (x) =>
        x.gt(alpha).select(x, 0),
  ),
  Elu: named(
    1,
    (alpha = 1) =>
      (x) =>
        elu(x, alpha),
  ),
  Selu: named(
    2,
    (alpha = 1.6732631921768188, gamma = 1.0507010221481323) =>
      (x) =>
        elu(x, alpha).mul(gamma),
  ),
  Affine: named(
    2,
    (alpha = 1, beta = 0) =>
      (x) =>
        x.mul(alpha).add(beta),
  ),
  ScaledTanh: named(
    2,
    (alpha = 1, beta = 1) =>
      (x) =>
        x.mul(beta).tanh().mul(alpha),
  ),
  HardSigmoid: named(
    2,
    (alpha = 0.2, beta = 0.5) =>
      (x) =>
        ramp(x, alpha, beta),
  ),
  Clip: named(
    2,
    (least = -Infinity, most = Infinity) =>
      (x) =>
        x.maximum(least).minimum(most),
  ),
};

/** In any case of letters. */
export const activationNamed = (name: string): Named =>
  Object.entries(byName).find(([known]) => known.toLowerCase() === name.toLowerCase())?.[1] ??
  refuse(`the activation ${JSON.stringify(name)} is not one of ${Object.keys(byName).join(", ")}`);

/** The operator of that name, whose attributes are the parameters. */
const asOperator = (name: string, ...parameters: readonly string[]): Operator =>
  operator(1, Object.fromEntries(parameters.map((each) => [each, float()])), ([x], given) =>
    widely(x, byName[name].formula(...parameters.map((each) => given[each]))),
  );

function gated(gate: GraphValue, x: GraphValue, activate: Formula): GraphValue {
  if (gate.dtype !== x.dtype || !shapesAgree(gate.sizes, x.sizes))
    refuse(`its gate is ${gate}, and so must its other input be, not ${x}`);
  return widely(gate, (a) => activate(a).mul(wide(x)));
}

/** Before opset 13, a row is all the axes from `axis` on. */
const rowwise = (formula: (rows: GraphValue, axis: number, node: NodeContext) => GraphValue): Operator =>
  operator(1, { axis: integer() }, ([x], { axis }, node) => {
    const at = checkAxis(axis ?? (node.opset < 13 ? 1 : -1), x.rank);
    const length = productOf(x.sizes.slice(at));
    const rows = node.opset < 13 ? x.reshape([...x.sizes.slice(0, at), length]) : x;
    return formula(rows, at, node).reshape(x.sizes);
  });

export const activations: OperatorTable = {
  Relu: operator(1, {}, ([x]) => x.maximum(0)),
  LeakyRelu: asOperator("LeakyRelu", "alpha"),
  PRelu: operator(2, {}, ([x, slope]) => x.lt(0).select(x.mul(slope), x)),
  ThresholdedRelu: asOperator("ThresholdedRelu", "alpha"),
  Shrink: operator(1, { bias: float(0), lambd: float(0.5) }, ([x], { bias, lambd }) =>
    inFloats(x, (y) => y.lt(-lambd).select(y.add(bias), y.gt(lambd).select(y.sub(bias), 0))),
  ),
  Elu: asOperator("Elu", "alpha"),
  Celu: activation({ alpha: 1 }, (x, { alpha }) => x.lt(0).select(expm1OfNegative(x.div(alpha)).mul(alpha), x)),
  Selu: asOperator("Selu", "alpha", "gamma"),
  Sigmoid: composite(sigmoid),
  HardSigmoid: asOperator("HardSigmoid", "alpha", "beta"),
  Swish: activation({ alpha: 1 }, (x, { alpha }) => swish(x, alpha)),
  HardSwish: composite(byName.HardSwish.formula()),
  Softplus: composite(softplus),
  Softsign: composite(byName.Softsign.formula()),
  Mish: composite((x) => x.mul(softplus(x).tanh())),
  Gelu: operator(1, { approximate }, ([input], options) => widely(input, (x) => gelu(x, options))),
  SwiGLU: operator(2, { alpha: float(1) }, ([gate, x], { alpha }) => gated(gate, x, (a) => swish(a, alpha))),
  GeGLU: operator(2, { approximate }, ([gate, x], options) => gated(gate, x, (a) => gelu(a, options))),
  Softmax: rowwise((rows, axis) => rows.softmax(axis)),
  LogSoftmax: rowwise((rows, axis) =>
    widely(rows, (x) => {
      const shifted = x.sub(x.max(axis));
      return shifted.sub(shifted.exp().sum(axis).log());
    }),
  ),
  Hardmax: rowwise((rows, axis, { graph }) => {
    const { places, chosen } = placeOfExtreme(graph, rows, axis, "max", "first");
    return places.eq(chosen).to(rows.dtype);
  }),
};
