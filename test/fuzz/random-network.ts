/**
 * A few layers of a transformer or a convolutional network, at random sizes, against the reference evaluator. The random graphs are
 * stranger, but too small to meet the large tiles, or more blocks than a card runs at once.
 */
import assert from "node:assert/strict";
import { compareTensors } from "@core/runtime";
import type { ModelSource } from "@frontend/graph";
import { cpu, type Device, f32, type GraphBuilder, type GraphValue, i64, Tensor } from "tilewright";
import { evaluateModel, graphSource, modelOf } from "../../packages/tilewright/src/models.ts";
import { Dice } from "./dice.ts";
import { anySize, mostElements, sizesWithin } from "./sizes.ts";

interface Scene {
  readonly x: GraphValue;
  readonly dice: Dice;
  readonly graph: GraphBuilder;
  /** Normal values, which keep the scale of a sum of that many terms. */
  weights(shape: readonly number[], terms?: number): GraphValue;
  /** A width up to `most`, each unit of which costs so many multiply-adds and elements. */
  width(most: number, work: number, elements: number): number;
}

type Layer = (scene: Scene) => GraphValue;

const activated = (dice: Dice, x: GraphValue): GraphValue =>
  dice.pick([
    () => x,
    () => x.maximum(0),
    () => x.mul(x.neg().exp().add(1).reciprocal()),
    () => x.mul(x.mul(Math.SQRT1_2).erf().add(1)).mul(0.5),
  ])();

function dense({ dice, weights }: Scene, x: GraphValue, width: number): GraphValue {
  const terms = x.shape[2];
  const sums = x.matmul(dice.chance(50) ? weights([terms, width], terms) : weights([width, terms], terms).transposed);
  return dice.chance(60) ? sums.add(weights([width], 4)) : sums;
}

const hiddenWidth = ({ x, width }: Scene, products: number): number =>
  width(8192, products * x.size, Math.max(x.size / x.shape[2], x.shape[2]));

/** Of [batch, length, width]. */
const tokenLayers: Readonly<Record<string, Layer>> = {
  linear: (scene) => activated(scene.dice, dense(scene, scene.x, hiddenWidth(scene, 1))),
  feedForward(scene) {
    const [{ x, dice }, width] = [scene, hiddenWidth(scene, 3)];
    const hidden = activated(dice, dense(scene, x, width));
    return x.add(dense(scene, dice.chance(50) ? hidden.mul(dense(scene, x, width)) : hidden, x.shape[2]));
  },
  attention(scene) {
    const { x, dice, graph, weights, width } = scene;
    const [batch, length, channels] = x.shape;
    const size = dice.pick([16, 24, 32, 64, 64, 80, 128, 160, 256]);
    const heads = width(16, batch * length * size * (4 * channels + 2 * length), batch * length * (length + size));
    const sharing = dice.pick([1, 1, 2, 3, 4].filter((count) => heads % count === 0));
    const split = (count: number): GraphValue =>
      dense(scene, x, count * size)
        .reshape([batch, length, count, 1, size])
        .broadcast([batch, length, count, heads / count, size])
        .reshape([batch, length, heads, size])
        .moveAxis(2, 1);
    const angles = dice.chance(40) && weights([length, size]);
    const turned = (own: GraphValue): GraphValue => {
      if (!angles) return own;
      const swapped = own.slice(3, size / 2).concat(3, own.slice(3, 0, size / 2).neg());
      return own.mul(angles.cos()).add(swapped.mul(angles.sin()));
    };
    const scores = turned(split(heads))
      .matmul(turned(split(heads / sharing)).transposed)
      .mul(0.5 / Math.sqrt(size));
    const places = graph.arange(length);
    const masked = dice.pick([
      () => scores,
      () => places.expand(1).ge(places).select(scores, Number.NEGATIVE_INFINITY),
      () => places.lt(anySize(dice, length)).select(scores, -1e9),
      () => scores.add(weights([dice.pick([1, heads]), length, length])),
    ])();
    const mixed = masked.softmax(-1).matmul(split(heads / sharing));
    return x.add(dense(scene, mixed.moveAxis(1, 2).reshape([batch, length, -1]), channels));
  },
  norm({ x, dice, weights }) {
    const centred = dice.chance(50) ? x.sub(x.mean(-1)) : x;
    const scaled = centred.mul(centred.mul(centred).mean(-1).add(0.25).rsqrt());
    return scaled.mul(weights(x.shape.slice(2))).add(weights(x.shape.slice(2), 4));
  },
  softmax({ x, dice }) {
    const axis = 1 + dice.below(2);
    return x.tanh().softmax(axis).mul(x.shape[axis]);
  },
  turn: ({ x }) => x.transposed,
  centre: ({ x, dice }) => x.sub(x[dice.pick(["mean", "max"] as const)](dice.pick([0, 1, [0, 1], [1, 2]])).mul(0.25)),
  runningMean: ({ x, dice }) => x.cumsum(1 + dice.below(2)).div(Math.sqrt(Math.max(...x.shape))),
  pick({ x, dice, graph }) {
    const places = Array.from({ length: anySize(dice, x.shape[1]) }, () => dice.below(x.shape[1]));
    return x.gather(1, graph.from(i64, [places.length], places));
  },
};

function convolved({ dice, weights }: Scene, x: GraphValue, filters: number, taps: number, options = {}): GraphValue {
  const groups = filters === x.shape[1] ? dice.pick([1, 1, filters, filters % 4 ? 1 : 4]) : 1;
  const [own, dilations] = [x.shape[1] / groups, dice.pick([1, 1, 1, 2])];
  const geometry = { groups, dilations, before: (dilations * (taps - 1)) / 2, ...options };
  const sums = x.convolve(weights([filters, own, taps, taps], own * taps * taps), geometry);
  return activated(dice, sums.mul(weights([filters, 1, 1]).tanh()).add(weights([filters, 1, 1], 4)));
}

const filterCount = ({ x, width }: Scene, taps: number): number =>
  width(2048, x.size * taps * taps, Math.max(x.size / x.shape[1], x.shape[1] * taps * taps));

/** Of [batch, channels, height, width]. */
const imageLayers: Readonly<Record<string, Layer>> = {
  convolution(scene) {
    const taps = scene.dice.pick([1, 1, 3, 3, 5, 7]);
    return convolved(scene, scene.x, filterCount(scene, taps), taps, { strides: scene.dice.pick([1, 1, 2]) });
  },
  bottleneck(scene) {
    const [{ x }, filters] = [scene, Math.min(filterCount(scene, 3), 2 * scene.x.shape[1])];
    return x.add(convolved(scene, convolved(scene, convolved(scene, x, filters, 1), filters, 3), x.shape[1], 1));
  },
  branches: (scene) => scene.x.concat(1, convolved(scene, scene.x, filterCount(scene, 3), 3)),
  pool: ({ x }) =>
    x.pad(2, 1, 1).pad(3, 1, 1).windows(2, 3, { stride: 2 }).windows(3, 3, { stride: 2 }).max([4, 5]).squeeze([4, 5]),
  gate: ({ x }) => x.mul(x.mean([2, 3]).add(1).tanh()),
  tokens: ({ x }) => x.reshape([...x.shape.slice(0, 2), -1]).transposed,
};

/** The result of each of a few random layers, by what it is. */
function randomLayers(dice: Dice, work: number, input: GraphValue, graph: GraphBuilder): [string, GraphValue][] {
  const weights: Scene["weights"] = (shape, terms = 1) => {
    const normal = Tensor.random(f32, shape, cpu, { seed: dice.below(1000) }).toArray();
    const values = normal.map((value) => value / Math.sqrt(terms));
    return graph.from(f32, shape, values);
  };
  const width: Scene["width"] = (most, cost, elements) =>
    anySize(dice, Math.max(1, Math.min(most, work / cost, mostElements / elements)));
  let x = input;
  return Array.from({ length: 1 + dice.below(4) }, (_, at) => {
    const [batch, length] = x.shape;
    const fits = ([name]: [string, Layer]): boolean =>
      name !== "attention" || batch * length * length <= Math.min(work / 64, mostElements);
    const [name, layer] = dice.pick(Object.entries(x.shape.length === 3 ? tokenLayers : imageLayers).filter(fits));
    x = layer({ x, dice, graph, weights, width });
    return [`${at + 1}: ${name} [${x.shape}]`, x];
  });
}

/** `work` bounds the multiply-adds of a layer. */
export async function assertRandomNetwork(seed: number, work: number, device: Device): Promise<void> {
  const dice = new Dice(seed);
  const fp16 = dice.chance(75);
  const limits = dice.chance(60) ? [32, 4096, 4096] : [32, 1024, 224, 224];
  const x = Tensor.random(f32, sizesWithin(dice, Math.min(work / 128, mostElements / 2), limits), cpu, { seed });
  const layersFrom = (first: number): ModelSource =>
    graphSource(`network ${seed}`, { x }, (inputs, graph) =>
      Object.fromEntries(randomLayers(new Dice(-seed), work, inputs.x, graph).slice(first)),
    );

  const expected = evaluateModel(layersFrom(0), { x });
  // A rounding in any layer may reach the result, so the greatest value of them all sets the tolerance.
  const peak = Object.values(expected)
    .map((layer) => (layer.toArray() as Float32Array).reduce((most, value) => Math.max(most, Math.abs(value)), 1))
    .reduce((a, b) => Math.max(a, b));
  using model = modelOf(layersFrom(-1), { device, fp16 });
  const [[last, actual]] = Object.entries(await model.run({ x }));
  const { firstMismatch, mismatches } = compareTensors(actual, expected[last], { atol: peak * (fp16 ? 4e-3 : 2e-5) });
  const story = `${x}${fp16 ? " in fp16" : ""}, ${Object.keys(expected).join(", ")}`;
  assert.equal(mismatches, 0, `${story}: ${mismatches} elements are wrong: ${JSON.stringify(firstMismatch)}`);
}
