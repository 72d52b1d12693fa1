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

const swish = (x: GraphValue, alpha: number): GraphValue => x.mul(sigmoid(x.mul(alpha)));

const approximate = oneOf("none", "tanh");

function gelu(x: GraphValue, options: { readonly approximate: ReturnType<typeof approximate> }): GraphValue {
  const gate =
    options.approximate === "tanh"
      ? x
          .add(x.mul(x).mul(x).mul(0.044715))
          .mul(Math.sqrt(2 / Math.PI))
          .tanh()
      : x.mul(Math.SQRT1_2).erf();
  return x.mul(0.5).mul(gate.add(1));
}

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
  LeakyRelu: activation({ alpha: 0.01 }, (x, { alpha }) => x.lt(0).select(x.mul(alpha), x)),
  PRelu: operator(2, {}, ([x, slope]) => x.lt(0).select(x.mul(slope), x)),
  ThresholdedRelu: activation({ alpha: 1 }, (x, { alpha }) => x.gt(alpha).select(x, 0)),
  Shrink: operator(1, { bias: float(0), lambd: float(0.5) }, ([x], { bias, lambd }) =>
    inFloats(x, (y) => y.lt(-lambd).select(y.add(bias), y.gt(lambd).select(y.sub(bias), 0))),
  ),
  Elu: activation({ alpha: 1 }, (x, { alpha }) => elu(x, alpha)),
  Celu: activation({ alpha: 1 }, (x, { alpha }) => x.lt(0).select(expm1OfNegative(x.div(alpha)).mul(alpha), x)),
  Selu: activation({ alpha: 1.6732631921768188, gamma: 1.0507010221481323 }, (x, { alpha, gamma }) =>
    elu(x, alpha).mul(gamma),
  ),
  Sigmoid: composite(sigmoid),
  HardSigmoid: activation({ alpha: 0.2, beta: 0.5 }, (x, { alpha, beta }) => ramp(x, alpha, beta)),
  Swish: activation({ alpha: 1 }, (x, { alpha }) => swish(x, alpha)),
  HardSwish: composite((x) => x.mul(ramp(x, 1 / 6, 0.5))),
  Softplus: composite(softplus),
  Softsign: composite((x) => x.div(x.abs().add(1))),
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
