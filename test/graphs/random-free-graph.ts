/**
 * Small random graphs whose inputs have free sizes. A seed gives one graph for all sizes, so each move is first tried on two
 * shadows, which have numbers for sizes: an extent in which they differ is free.
 */
import { elementCount } from "@core/runtime";
import { buildGraph } from "@frontend/graph";
import { f32, type GraphBuilder, type GraphValue, i32, Refusal, type Size, sizes } from "tilewright";
import { Dice } from "../fuzz/dice.ts";

export type Form = readonly (number | string)[];

/** The values of the free sizes in the two shadows. The first are the largest that a graph is run at. */
export const largest: Readonly<Record<string, number>> = { B: 3, S: 41, P: 37 };
const other: Readonly<Record<string, number>> = { B: 101, S: 211, P: 307 };
const mostElements = 16384;

export const shapeAt = (form: Form, values: Readonly<Record<string, number>>): number[] =>
  form.map((extent) => (typeof extent === "string" ? values[extent] : extent));

/** The two inputs differ at most in having a past for a length. */
export function randomForms(dice: Dice): Form[] {
  const fixed = (): number => dice.pick([1, 3, 4, 8, 16, 32]);
  const form = dice.pick<Form>([
    ["S", fixed()],
    [fixed(), "S"],
    ["B", "S"],
    ["B", "S", fixed()],
    ["B", "S", fixed()],
    ["B", dice.pick([1, 2]), "S", dice.pick([8, 16])],
    ["B", dice.pick([3, 4, 8]), "S"],
    [1, dice.pick([3, 4, 8]), "S", "P"],
  ]);
  return [form, dice.chance(50) && !form.includes("P") ? form.map((extent) => (extent === "S" ? "P" : extent)) : form];
}

interface Scene {
  readonly x: GraphValue;
  readonly axis: number;
  readonly dice: Dice;
  readonly graph: GraphBuilder;
  /** An extent of `x`. The move is dropped if that is free. */
  fixed(axis: number): number;
  /** An earlier value whose shape is that of `x`, but for that axis. It may be `x`. */
  like(apartFrom?: number): GraphValue;
  weights(shape: readonly number[]): GraphValue;
  /** What a product reads of a value. */
  readonly factor: Factor;
}

type Factor = (value: GraphValue) => GraphValue;
const whole: Factor = (value) => value;

const along = (list: GraphValue, axis: number, rank: number): GraphValue =>
  list.reshape(Array<Size>(rank).fill(1).with(axis, list.count));

const moves: readonly ((scene: Scene) => GraphValue)[] = [
  ({ x, dice }) => x.permute(dice.shuffled([...x.sizes.keys()])),
  ({ x, dice }) => x.reshape(dice.shuffled(x.sizes)),
  ({ x }) => (x.rank > 2 ? x.reshape([sizes.mul(x.sizes[0], x.sizes[1]), ...x.sizes.slice(2)]) : x.expand(0)),
  ({ x }) => x.reshape([...x.sizes.slice(0, -2), sizes.mul(x.sizes[x.rank - 2], x.sizes[x.rank - 1])]),
  ({ x, axis, dice }) => x.pad(axis, 0, 1).slice(axis, dice.below(2), undefined, 1 + dice.below(3)),
  ({ x, axis }) => x.slice(axis, sizes.floorDiv(x.sizes[axis], 2)),
  ({ x, axis }) => x.pad(axis, 1, 0).slice(axis, x.sizes[axis]),
  ({ x, axis }) => x.slice(axis, 1),
  ({ x, axis }) => x.flip(axis),
  ({ x, axis }) => x.expand(axis).broadcast(x.sizes.toSpliced(axis, 0, 2)),
  ({ x, like }) => x.add(like()),
  ({ x, like }) => x.mul(like().tanh()),
  ({ x, axis, fixed, weights }) => x.mul(along(weights([fixed(axis)]), axis, x.rank)),
  ({ x }) => x.maximum(0.25).mul(0.5),
  ({ x, axis }) => x.div(sizes.add(x.sizes[axis], 1)),
  ({ x, axis, graph }) => x.add(along(graph.arange(x.sizes[axis]).to(f32).mul(0.3).sin(), axis, x.rank)),
  ({ x, axis, like }) => like(axis).concat(axis, x.neg()),
  ({ x, axis, like }) => x.concat(axis, like(axis)).slice(axis, x.sizes[axis]),
  ({ x, axis }) => {
    const half = sizes.floorDiv(x.sizes[axis], 2);
    return x
      .slice(axis, half)
      .concat(axis, x.slice(axis, 0, half))
      .mul(x.tanh().cos());
  },
  ({ x, axis, dice }) => x.pad(axis, dice.below(3), dice.below(3), 1),
  ({ x, axis, dice }) => x.pad(axis, 0, 1)[dice.pick(["sum", "max", "mean"] as const)](axis),
  ({ x, axis }) => x.sum(axis),
  ({ x, axis }) => x.softmax(axis),
  ({ x, axis }) => x.mul(x.mul(x).mean(axis).add(1).rsqrt()),
  ({ x }) => x.sub(x.mean([-1, -2])),
  ({ x, axis }) => x.pad(axis, 2, 1).windows(axis, 3, { stride: 2 }).max(-1).squeeze(-1),
  ({ x, axis }) => x.cumsum(axis),
  ({ x, axis, graph }) => x.gather(axis, graph.arange(x.sizes[axis]).mul(3).rem(x.sizes[axis])),
  ({ x, axis, graph }) => x.pad(axis, 0, 2).gather(axis, graph.arange(x.sizes[axis]).add(1)),
  ({ x, axis, graph }) => x.gather(axis, graph.from(i32, [3], [-1, 2, 0])),
  ({ x, graph }) => x.scatter(graph.arange(x.sizes[0]).div(2), x.tanh(), "add"),
  ({ x, graph }) => x.scatter(graph.arange(x.sizes[0]).neg().sub(1), x.tanh()),
  ({ x, dice, fixed, weights, factor }) => factor(x).matmul(weights([fixed(-1), dice.pick([4, 8, 7, 32, 64])])),
  ({ x, dice, fixed, weights, factor }) =>
    factor(x)
      .matmul(weights([dice.pick([5, 16]), fixed(-1)]).transposed)
      .tanh(),
  ({ x, like, factor }) =>
    factor(x)
      .matmul(factor(like(x.rank - 2)).transposed)
      .mul(0.1),
  ({ x, like, factor }) =>
    factor(x)
      .transposed.matmul(factor(like(x.rank - 1)))
      .mul(0.1),
  ({ x, fixed, weights, factor }) => {
    const [gate, up] = [0, 1].map(() => factor(x).matmul(weights([fixed(-1), 8])));
    return gate.tanh().mul(up);
  },
  ({ x, dice, fixed, like, weights, factor, graph }) => {
    const all = dice.chance(50) ? like(x.rank - 2).concat(-2, x) : x;
    const [q, k, v] = [x, all, all].map((each) =>
      factor(
        factor(each)
          .matmul(weights([fixed(-1), 8]))
          .add(weights([8])),
      ),
    );
    const scores = q.mul(0.5).matmul(k.transposed);
    const [rows, columns] = scores.sizes.slice(-2);
    const distance = graph.arange(rows).add(sizes.sub(columns, rows)).expand(1).sub(graph.arange(columns));
    const masked = dice.pick([
      scores,
      distance.ge(0).select(scores, -Infinity),
      distance.ge(-1).select(scores, -Infinity),
      scores.sub(distance.abs().to(f32).mul(0.1)),
    ]);
    return factor(masked.softmax(-1)).matmul(v);
  },
  ({ x, dice, fixed, weights, factor }) => {
    const taps = x.sizes.slice(2).map(() => dice.pick([1, 3]));
    const groups = dice.chance(25) ? fixed(1) : 1;
    const filters = weights([4 * groups, fixed(1) / groups, ...taps]);
    const sums = factor(x).convolve(filters, { before: dice.below(2), after: 2, strides: 1 + dice.below(2), groups });
    return sums.sub(weights([4 * groups, ...taps.map(() => 1)])).maximum(0);
  },
];

/** A move, the value that it starts from, and the answers that it got from the shadows. */
interface Turn {
  readonly seed: number;
  readonly from: number;
  readonly partners: number[];
}

function play(
  { seed, from, partners }: Turn,
  values: readonly GraphValue[],
  graph: GraphBuilder,
  factor: Factor,
  shadow?: Pick<Scene, "fixed"> & { fits(value: number, axis?: number): boolean },
): GraphValue {
  const [dice, x] = [new Dice(seed), values[from]];
  let asked = 0;
  return dice.pick(moves)({
    x,
    axis: dice.below(x.rank),
    dice,
    graph,
    factor,
    fixed: shadow?.fixed ?? ((axis) => x.sizes.at(axis) as number),
    like(apartFrom) {
      if (shadow)
        partners.push(new Dice(-seed - asked).pick([...values.keys()].filter((at) => shadow.fits(at, apartFrom))));
      return values[partners[asked++]];
    },
    weights: (shape) =>
      graph.from(
        f32,
        shape,
        Array.from({ length: elementCount(shape) }, () => dice.below(33) / 32 - 0.5),
      ),
  });
}

/** Gives the graph's function. Its weights are exact in f16. */
export function randomFreeGraph(dice: Dice, forms: readonly Form[], length: number) {
  const turns: Turn[] = [];
  const declared = [largest, other].flatMap((values) =>
    forms.map((form) => ({ dtype: f32, shape: shapeAt(form, values) })),
  );
  buildGraph("shadows", { ...declared } as Record<number, (typeof declared)[number]>, (given, graph) => {
    const inputs: GraphValue[] = Object.values(given);
    const [small, large] = [inputs.slice(0, forms.length), inputs.slice(forms.length)];
    for (let tries = 0; turns.length < length && tries < 4 * length; tries++) {
      const turn: Turn = {
        seed: dice.below(2 ** 30),
        from: dice.below(4) ? small.length - 1 : dice.below(small.length),
        partners: [],
      };
      const fixed = (axis: number): number => {
        const extent = small[turn.from].shape.at(axis);
        if (extent === undefined || extent !== large[turn.from].shape.at(axis)) throw new Refusal("it is free");
        return extent;
      };
      const fits = (value: number, axis = -1): boolean =>
        [small, large].every((values) => {
          const [own, its] = [values[turn.from].shape, values[value].shape];
          return own.length === its.length && own.every((extent, at) => at === axis || extent === its[at]);
        });
      try {
        const made = [play(turn, small, graph, whole, { fixed, fits }), play(turn, large, graph, whole)];
        if (made[0].size > mostElements || made[0].rank > 4 || made[0].rank < 2) continue;
        small.push(made[0]);
        large.push(made[1]);
        turns.push(turn);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
      }
    }
    return { unused: inputs[0] };
  });
  const shown = dice.below(turns.length + forms.length);
  return (inputs: readonly GraphValue[], graph: GraphBuilder, factor = whole): Record<string, GraphValue> => {
    const values = [...inputs];
    for (const turn of turns) values.push(play(turn, values, graph, factor));
    return { last: values[values.length - 1], other: values[shown] };
  };
}
