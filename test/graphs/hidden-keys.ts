/** Attention under masks that hide whole blocks of keys, against its formula. Some rows are hidden altogether. */
import { f32, graphModel, i32, type LoadOptions, Tensor } from "tilewright";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

interface Masking {
  readonly queries: number;
  readonly keys?: number;
  /** For each sequence, its first key and the one after its last. */
  readonly spans: readonly (readonly [number, number])[];
  /** How far from its own position a query sees, which is twice its number. */
  readonly window?: number;
  readonly penalty: number;
  /** The mask is added, unless the scores are selected where it is true, or where it is false. */
  readonly keptWhere?: boolean;
  /** Whether the graph holds the first span, and so the whole mask. */
  readonly isFixed?: boolean;
  /** What the values hold from the 1024th key on. */
  readonly padding?: number;
}

const [heads, size] = [2, 16];

const elementAt = (seed: number, ...[b, h, i, d]: number[]) =>
  (((b * 3 + h * 5 + i * seed + d * d + (i >> 4)) % 9) - 4) / 4;

function masked(name: string, masking: Masking, options: LoadOptions = {}): GraphCase {
  const { queries, keys = 300, spans, window, penalty, padding, keptWhere, isFixed } = masking;
  const weightsOf = (b: number, h: number, i: number): number[] => {
    const scores = Array.from({ length: keys }, (_, j) => {
      const isSeen = j >= spans[b][0] && j < spans[b][1] && Math.abs(j - 2 * i) <= (window ?? Infinity);
      return sumOver(size, (d) => elementAt(2, b, h, i, d) * elementAt(7, b, h, j, d)) / 4 + (isSeen ? 0 : penalty);
    });
    const peak = Math.max(...scores);
    return scores.map((score) => (peak === -Infinity ? 0 : Math.exp(score - peak)));
  };
  return {
    name: `attention with ${name}`,
    async run(device) {
      const [ofQueries, ofKeys] = ["L", "S"].map((length) => ({ dtype: f32, shape: ["B", heads, length, size] }));
      using model = graphModel(
        "masked",
        { q: ofQueries, k: ofKeys, v: ofKeys, ends: { dtype: i32, shape: ["B", 2, 1, 1] } },
        ({ q, k, v, ends }, graph) => {
          const [rows, columns] = [q, k].map(({ sizes }) => graph.arange(sizes[2]).to(i32));
          const [start, end] = isFixed ? spans[0] : [0, 1].map((at) => ends.slice(1, at, at + 1));
          const isKey = columns.ge(start).and(columns.lt(end));
          const isSeen = window ? isKey.and(columns.sub(rows.expand(1).mul(2)).abs().le(window)) : isKey;
          const scores = q.matmul(k.transposed).div(4);
          const selected = keptWhere ? isSeen.select(scores, penalty) : isSeen.not().select(penalty, scores);
          const added = scores.add(isSeen.select(graph.full(f32, [], 0), penalty));
          const weights = (keptWhere === undefined ? added : selected).softmax(-1);
          return { y: weights.ne(weights).select(0, weights).matmul(v) };
        },
        { device, ...options },
      );
      const [q, k, v] = [2, 7, 4].map((seed, at) =>
        tensorOf(
          f32,
          [spans.length, heads, at === 0 ? queries : keys, size],
          (...place) => (at === 2 && place[2] >= 1024 && padding !== undefined ? padding : elementAt(seed, ...place)),
          device,
        ),
      );
      const { y } = await model.run({ q, k, v, ends: Tensor.from(i32, [spans.length, 2, 1, 1], spans.flat(), device) });
      let weights: number[] = [];
      const expected = (...[b, h, i, d]: number[]): number => {
        if (d === 0) weights = weightsOf(b, h, i);
        const total = sumOver(keys, (j) => weights[j]);
        return total && sumOver(keys, (j) => weights[j] * elementAt(4, b, h, j, d)) / total;
      };
      assertValues(y, expected, { rtol: 0, atol: options.fp16 || options.tf32 ? 2e-3 : 1e-5 });
    },
  };
}

const least = -3.4028234663852886e38;
const uneven = [
  [0, 129],
  [131, 300],
  [0, 0],
] as const;

export const hiddenKeyCases: readonly GraphCase[] = [
  masked("padding at either end, by the least number", { queries: 20, spans: uneven, penalty: least }),
  masked(
    "padding and a window, by −∞",
    { queries: 100, spans: uneven, window: 20, penalty: -Infinity },
    { fp16: true },
  ),
  masked(
    "padding and a window of free sizes, by the least number",
    { queries: 128, spans: uneven.slice(0, 2), window: 9, penalty: least },
    { fp16: true, sizes: { B: {}, L: {}, S: {} } },
  ),
  masked(
    "a window that selects, on keys that fill their words",
    { queries: 70, keys: 288, spans: [[40, 288]], window: 33, penalty: least, keptWhere: true },
    { sizes: { S: {} } },
  ),
  masked("a fixed window that hides where it is true", {
    queries: 70,
    spans: [[3, 290]],
    window: 70,
    penalty: -Infinity,
    keptWhere: false,
    isFixed: true,
  }),
  masked("a window past which nothing is read", {
    queries: 16,
    keys: 1100,
    spans: [[0, 1100]],
    window: 50,
    penalty: least,
    padding: Number.NaN,
  }),
  masked(
    "padding, and few queries whose keys are split",
    { queries: 18, keys: 520, spans: uneven, penalty: least },
    { fp16: true },
  ),
  masked("padding, in tf32", { queries: 64, spans: uneven.slice(1), penalty: least }, { tf32: true }),
  masked("padding that is never read", {
    queries: 16,
    keys: 1100,
    spans: [[3, 60]],
    penalty: least,
    padding: Number.NaN,
  }),
];
