/** Small random graphs, in which each op takes values that earlier ones made. */

import { elementCount } from "@core/runtime";
import { f16, f32, type GraphBuilder, type GraphValue, i64 } from "tilewright";
import { Dice } from "../fuzz/dice.ts";
import { update } from "./own-kernels.ts";

/** Some are matrices that are large enough for tensor cores and bulk copies. */
export const randomShape = (dice: Dice): number[] =>
  dice.chance(25)
    ? [dice.pick([1, 16, 33, 64]), dice.pick([24, 32, 50, 64])]
    : Array.from({ length: 2 + dice.below(3) }, () => dice.pick([1, 2, 3, 4, 6, 8, 16, 5]));

interface Scene {
  readonly x: GraphValue;
  readonly axis: number;
  readonly dice: Dice;
  readonly graph: GraphBuilder;
  /** Some earlier value of that shape, or else a new constant. */
  like(shape: readonly number[]): GraphValue;
  weights(shape: readonly number[]): GraphValue;
  rows(count: number, among: number): GraphValue;
}

type Move = (scene: Scene) => GraphValue;

const views: readonly Move[] = [
  ({ x, dice }) => x.permute(dice.shuffled([...x.shape.keys()])),
  ({ x, dice }) => x.reshape(dice.shuffled(x.shape)),
  ({ x }) => (x.shape.length > 2 ? x.reshape([...x.shape.slice(0, -2), -1]) : x.expand(0)),
  ({ x, axis, dice }) => x.slice(axis, dice.below(x.shape[axis]), x.shape[axis], 1 + dice.below(2)),
  ({ x, axis }) => x.flip(axis),
];

/** These round nothing, so they suit any type. */
const exactMoves: readonly Move[] = [
  ...views,
  ({ x, axis }) => x.concat(axis, x.flip(axis)),
  ({ x, axis, dice }) => x.pad(axis, dice.below(3), dice.below(3), 1),
  ({ x, axis, rows }) => x.gather(axis, rows(3, x.shape[axis])),
  ({ x, axis }) => x.max(axis),
  ({ x, axis }) => x.lt(x.flip(axis)).select(x, 1),
];

const moves: readonly Move[] = [
  ...views,
  ({ x, like }) => x.add(like(x.shape)),
  ({ x, like }) => x.mul(like(x.shape).tanh()),
  ({ x, weights }) => x.add(weights(x.shape.slice(-1))),
  ({ x, axis, weights }) => x.mul(weights(x.shape.map((extent, at) => (at === axis ? extent : 1)))),
  ({ x }) => x.maximum(0.25).mul(0.5),
  ({ x }) => x.mul(x.neg().exp().add(1).reciprocal()),
  ({ x, axis, like }) => x.concat(axis, like(x.shape).neg()),
  ({ x, axis }) =>
    x
      .slice(axis, x.shape[axis] >> 1)
      .concat(axis, x.slice(axis, 0, x.shape[axis] >> 1))
      .mul(x.cos()),
  ({ x, axis, dice }) => x.pad(axis, dice.below(3), dice.below(3), 1),
  ({ x, axis, dice }) => x[dice.pick(["sum", "max", "mean"] as const)](axis),
  ({ x, axis }) => x.softmax(axis),
  ({ x, axis }) => x.mul(x.mul(x).mean(axis).add(1).rsqrt()),
  ({ x }) => x.sub(x.mean(-1)),
  ({ x, axis }) => x.pad(axis, 1, 1).windows(axis, 3, { stride: 2 }).max(-1).squeeze(-1),
  ({ x, axis }) => x.cumsum(axis),
  ({ x, axis, rows }) => x.gather(axis, rows(3, x.shape[axis])),
  ({ x, like, rows }) => x.scatter(rows(3, x.shape[0]), like(x.shape.with(0, 3)), "add"),
  ({ x, dice, weights }) => x.matmul(weights([x.shape.at(-1) ?? 1, dice.pick([4, 8, 7, 32, 64])])),
  ({ x, dice, weights }) => {
    const whole = x.size <= 512 ? x.reshape([1, -1]) : x.reshape([1, -1]).slice(1, 0, 300);
    const row = dice.pick([whole, whole.softmax(1), whole.mul(whole.mul(whole).mean(1).add(1).rsqrt())]);
    const count = dice.pick([1, 5, 16]);
    const sums = Array.from({ length: 1 + dice.below(3) }, () =>
      row.matmul(
        weights([count, row.size])
          .to(dice.pick([f32, f16]))
          .to(f32).transposed,
      ),
    );
    return sums.reduce((total, sum) => total.tanh().add(sum));
  },
  ({ x, like, graph, dice }) => {
    const [table, row] = [
      x.shape.length === 2 ? x : x.reshape([x.shape[0], -1]),
      like(x.shape).slice(0, 0, 1).reshape([-1]),
    ];
    const updated = graph.call(update, {
      table: table.to(f32),
      row: row.to(f32),
      at: dice.below(x.shape[0]),
      factor: 0.5,
    });
    return updated.table.reshape(x.shape);
  },
  ({ x, like }) => x.matmul(like(x.shape).transposed).div(x.shape.at(-1) ?? 1),
  ({ x, weights }) => {
    const [gate, up] = [0, 1].map(() => x.matmul(weights([x.shape.at(-1) ?? 1, 8])));
    return gate.tanh().mul(up);
  },
  ({ x, weights, dice }) => {
    const [q, k, v] = [0, 1, 2].map(() => x.matmul(weights([x.shape.at(-1) ?? 1, 8])).add(weights([8])));
    const scores = q.mul(0.5).matmul(k.transposed);
    return (dice.below(2) ? scores.add(weights(scores.shape.slice(-2))) : scores).softmax(-1).matmul(v);
  },
  ({ x, dice, weights }) => {
    if (x.shape.length < 3) return x.expand(0);
    const taps = x.shape.slice(2).map(() => dice.pick([1, 3]));
    const sums = x.convolve(weights([4, x.shape[1], ...taps]), { before: 1, after: 1, strides: 1 + dice.below(2) });
    const perChannel = (): GraphValue => weights([4, ...taps.map(() => 1)]);
    return sums.sub(perChannel()).mul(perChannel()).add(perChannel()).maximum(0);
  },
];

/** The outputs of `length` random moves, in f32. An input of another type first makes some in its own. The same seed and shapes give the same graph. */
export function randomGraph(
  seed: number,
  length: number,
  inputs: readonly GraphValue[],
  graph: GraphBuilder,
): Record<string, GraphValue> {
  const dice = new Dice(seed);
  const values: GraphValue[] = [];
  const weights = (shape: readonly number[]): GraphValue =>
    graph.from(
      f32,
      shape,
      Array.from({ length: elementCount(shape) }, () => dice.below(33) / 32 - 0.5),
    );
  const like = (shape: readonly number[]): GraphValue =>
    dice.shuffled(values).find((value) => `${value.shape}` === `${shape}`) ?? weights(shape);
  // Half are known only when the graph runs, and may then count from the end.
  const rows = (count: number, among: number): GraphValue => {
    const known = graph.from(
      i64,
      [count],
      Array.from({ length: count }, () => dice.below(among)),
    );
    return dice.below(2) ? known : known.sub(inputs[0].reshape([-1]).slice(0, 0, 1).gt(0).to(i64).mul(among));
  };
  const moved = (x: GraphValue, among: readonly Move[]): GraphValue => {
    const next = dice.pick(among)({ x, axis: dice.below(x.shape.length), dice, graph, like, weights, rows });
    return next.size <= 4096 && next.shape.length <= 4 ? next : x;
  };
  for (const x of inputs) values.push(x.dtype === f32 ? x : moved(moved(x, exactMoves), exactMoves).to(f32));
  for (let made = 0; made < length; made++)
    values.push(moved(dice.below(4) ? values[values.length - 1] : dice.pick(values), moves));
  return { last: values[values.length - 1], other: dice.pick(values) };
}
