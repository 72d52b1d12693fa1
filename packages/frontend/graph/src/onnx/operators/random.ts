/** Random numbers are a hash of their position, their node, and the model's input `randomInput`, so each thread makes its own. */
import { type DType, f32, i32, isFloat, refuse, u32 } from "@core/ir";
import type { GraphValue } from "../../builder/value.ts";
import type { Shape } from "../../sizes/shape.ts";
import { minus, productOf } from "../../sizes/size.ts";
import {
  elementType,
  expectRank,
  float,
  integer,
  integers,
  type NodeContext,
  needed,
  type Operator,
  type OperatorTable,
  operator,
  type Read,
  wide,
} from "./operator.ts";

const drawing = { dtype: elementType, seed: float() };

/** MurmurHash3's last step, in which each bit moves about half of all. */
function mixed(word: GraphValue): GraphValue {
  const folded = (x: GraphValue, by: number): GraphValue => x.xor(x.shiftRight(by));
  return folded(folded(folded(word, 16).mul(0x85ebca6b), 13).mul(0xc2b2ae35), 16);
}

/** Evenly between 0 and 1, and never either. Each `stream` has its own. */
type Draw = (shape: Shape, stream?: number) => GraphValue;

/** A node that has a seed draws by that and by the number of the run alone. */
function drawFor({ graph, randomness }: NodeContext, { seed }: Read<typeof drawing>): Draw {
  const { input, number } = randomness();
  const [run, entropy] = [0, 1].map((at) => input.slice(0, at, at + 1).reshape([]));
  const own = seed === undefined ? mixed(entropy).add(number) : graph.full(f32, [], seed).bitcast(u32);
  return (shape, stream = 0) => {
    const key = mixed(mixed(mixed(own).add(run)).add(stream + 1));
    const bits = mixed(mixed(key.xor(graph.arange(productOf(shape)).to(u32))).add(mixed(key.not())));
    return bits
      .shiftRight(9)
      .to(f32)
      .add(0.5)
      .mul(2 ** -23)
      .reshape(shape);
  };
}

const floatType = (dtype: DType): DType => (isFloat(dtype) ? dtype : refuse(`it draws floats, not ${dtype.name}`));

/** By Box and Muller's transform. */
const normal = (draw: Draw, shape: Shape, mean: number, scale: number): GraphValue =>
  draw(shape, 0)
    .log()
    .mul(-2)
    .sqrt()
    .mul(
      draw(shape, 1)
        .mul(2 * Math.PI)
        .cos(),
    )
    .mul(scale)
    .add(mean);

const uniform = (draw: Draw, shape: Shape, low: number, high: number): GraphValue =>
  draw(shape)
    .mul(high - low)
    .add(low);

/** The operator that is given a shape, and the one that takes its input's. */
function pair<Name extends string>(distribution: typeof normal, defaults: Readonly<Record<Name, number>>): Operator[] {
  const parameters = Object.entries<number>(defaults);
  const declared = { ...Object.fromEntries(parameters.map(([name, usual]) => [name, float(usual)])), ...drawing };
  const drawn = (shape: Shape, usual: DType, options: Read<typeof drawing>, node: NodeContext): GraphValue => {
    const [first, second] = parameters.map(([name]) => Number(Reflect.get(options, name)));
    return distribution(drawFor(node, options), shape, first, second).to(floatType(options.dtype ?? usual));
  };
  return [
    operator(0, { ...declared, shape: needed(integers()) }, (_, options, node) =>
      drawn(options.shape, f32, options, node),
    ),
    operator(1, declared, ([like], options, node) => drawn(like.sizes, like.dtype, options, node)),
  ];
}

const [RandomNormal, RandomNormalLike] = pair(normal, { mean: 0, scale: 1 });
const [RandomUniform, RandomUniformLike] = pair(uniform, { low: 0, high: 1 });

export const random: OperatorTable = {
  RandomNormal,
  RandomNormalLike,
  RandomUniform,
  RandomUniformLike,
  Bernoulli: operator(1, drawing, ([chances], options, node) =>
    drawFor(
      node,
      options,
    )(chances.sizes)
      .lt(chances.to(f32))
      .to(options.dtype ?? chances.dtype),
  ),
  Multinomial: operator(1, { ...drawing, sample_size: integer(1) }, ([logits], options, node) => {
    expectRank(logits, 2, 2);
    const totals = wide(logits).softmax(1).cumsum(1).expand(1);
    const [batch, classes] = logits.sizes;
    const targets = drawFor(node, options)([batch, options.sample_size, 1]).to(totals.dtype).mul(totals.max(2));
    return totals
      .lt(targets)
      .to(i32)
      .sum(2)
      .squeeze(2)
      .minimum(minus(classes, 1))
      .to(options.dtype ?? i32);
  }),
};
