/** Dense, grouped and depthwise convolutions, against the sums that define them. */
import { cpu, f32, graphModel, type LoadOptions } from "tilewright";
import { assertValues, type Formula, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

interface Layer {
  readonly sides: readonly number[];
  readonly taps: readonly number[];
  readonly channels: number;
  readonly features?: number;
  readonly groups?: number;
  readonly strides?: number | readonly number[];
  readonly dilations?: number | readonly number[];
  readonly before?: number | readonly number[];
  /** Whether the result has its channels last, as one between two layers does. */
  readonly isInner?: boolean;
  /** A channel that has NaN in one pixel, which must reach only the filters that read it. */
  readonly spoilt?: number;
}

/** Halves, so that f16 holds them, and their sums are exact. */
const pixelAt = (...[n, c, y, x]: number[]) => (((n * 5 + c * 3 + y * 7 + x * x) % 9) - 4) / 2;
const weightAt = (...[f, c, r, s]: number[]) => (((f * f + c * 5 + r * 3 + s * 2) % 7) - 3) / 2;

function layer(name: string, given: Layer, options: LoadOptions = {}): GraphCase {
  const { sides, taps, channels, features = channels, groups = channels, isInner, spoilt } = given;
  const valueAt = (...[n, c, y, x]: number[]) =>
    c === spoilt && y === 1 && x === 2 ? Number.NaN : pixelAt(n, c, y, x);
  const [strides, dilations, before] = [given.strides, given.dilations, given.before].map((each = 1) =>
    typeof each === "number" ? [each, each] : each,
  );
  const depth = channels / groups;
  const expected: Formula = (n, f, p, q) => {
    const term = (...[c, r, s]: number[]) => {
      const [y, x] = [p * strides[0] + r * dilations[0] - before[0], q * strides[1] + s * dilations[1] - before[1]];
      const channel = Math.floor(f / (features / groups)) * depth + c;
      return y < 0 || x < 0 || y >= sides[0] || x >= sides[1] ? 0 : valueAt(n, channel, y, x) * weightAt(f, c, r, s);
    };
    return Math.max(f + sumOver(depth, (c) => sumOver(taps[0], (r) => sumOver(taps[1], (s) => term(c, r, s)))), 0);
  };
  return {
    name: `${name}, with a bias and a ReLU`,
    async run(device) {
      const filters = tensorOf(f32, [features, depth, ...taps], weightAt, cpu);
      using model = graphModel(
        "layer",
        { x: { dtype: f32, shape: ["N", channels, "H", "W"] } },
        ({ x }, graph) => {
          const sums = x.convolve(graph.constant(filters), { groups, strides, dilations, before });
          const y = sums.add(graph.arange(features).to(f32).reshape([features, 1, 1])).maximum(0);
          return { y: isInner ? y.permute([0, 2, 3, 1]) : y };
        },
        { device, ...options },
      );
      const { y } = await model.run({ x: tensorOf(f32, [2, channels, ...sides], valueAt, device) });
      assertValues(isInner ? y.permute([0, 3, 1, 2]) : y, expected);
    },
  };
}

const [half, free] = [{ fp16: true }, { fp16: true, sizes: { N: {}, H: {}, W: {} } }];

const dense = { groups: 1, features: 24, isInner: true };

export const convolutionCases: readonly GraphCase[] = [
  layer("a dense 3×3", { ...dense, sides: [7, 6], taps: [3, 3], channels: 64 }, half),
  layer(
    "a dense 2×3 whose axes differ in every way, of free sizes",
    { ...dense, sides: [11, 14], taps: [2, 3], channels: 72, strides: [2, 3], dilations: [3, 2], before: [1, 3] },
    free,
  ),
  layer("a strided 1×1", { ...dense, sides: [5, 8], taps: [1, 1], channels: 32, strides: 2, before: 0 }, half),
  layer("a dense 3×2 in f32", { ...dense, sides: [4, 5], taps: [3, 2], channels: 72 }),
  layer("a dense row with a stride of 9", { ...dense, sides: [1, 40], taps: [1, 2], channels: 32, strides: 9 }, half),
  layer("a depthwise 3×3", { sides: [5, 11], taps: [3, 3], channels: 24 }, half),
  layer("a depthwise 7×7 of free sizes", { sides: [6, 9], taps: [7, 7], channels: 8, before: 3 }, free),
  layer("a strided, dilated depthwise 3×2", { sides: [9, 10], taps: [3, 2], channels: 7, strides: 2, dilations: 2 }),
  layer("a depthwise row of 34 taps", { sides: [1, 40], taps: [1, 34], channels: 4, before: 0 }, half),
  layer("three filters for each channel", { sides: [4, 5], taps: [3, 3], channels: 4, features: 12 }, half),
  layer("groups of 4", { sides: [5, 9], taps: [3, 3], channels: 16, groups: 4, strides: 2 }, half),
  layer("groups of 2", { sides: [5, 11], taps: [3, 3], channels: 6, groups: 3, dilations: [1, 2] }, half),
  layer(
    "groups of 8, in several bundles and patches",
    { sides: [9, 37], taps: [3, 3], channels: 88, groups: 11, isInner: true },
    half,
  ),
  layer(
    "groups of 16 whose axes differ in every way, of free sizes",
    {
      sides: [11, 14],
      taps: [2, 3],
      channels: 48,
      features: 24,
      groups: 3,
      strides: [2, 3],
      dilations: [3, 2],
      before: [1, 3],
    },
    free,
  ),
  layer("a row in groups of 7", { sides: [1, 150], taps: [1, 5], channels: 21, groups: 3, before: [0, 2] }, half),
  layer(
    "groups too dilated for a halo",
    { sides: [3, 4], taps: [3, 3], channels: 64, groups: 8, dilations: 16, before: 16 },
    half,
  ),
  layer("groups of 6, one with a NaN", { sides: [5, 6], taps: [3, 3], channels: 24, groups: 4, spoilt: 6 }, half),
  layer("groups of 24", { sides: [5, 6], taps: [3, 3], channels: 48, groups: 2 }, half),
  layer("groups of 6 in and 5 out", { sides: [5, 6], taps: [3, 3], channels: 18, features: 15, groups: 3 }, free),
  layer("groups of one tap", { sides: [4, 4], taps: [1, 1], channels: 32, features: 64, groups: 4, before: 0 }),
];
