/** What attention and its gradients should be, and the sizes at which they are checked. */
import { type DType, f16, f32, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { HostArray } from "@frontend/tracer";
import { type Half, roundings } from "../halves.ts";
import { elementsOf, sumOver, tabulate } from "../reference.ts";
import type { AttentionOptions, MaskOptions } from "./options.ts";

type Sizes = Readonly<Record<"B" | "H" | "G" | "L" | "S" | "D", number>> & { readonly E?: number };
type Inputs<Name extends string = never> = Readonly<Record<"q" | "k" | "v" | Name, HostArray>>;
type Lengths = Partial<Record<"queryLengths" | "keyLengths", HostArray>>;
type Rules = MaskOptions & { readonly scale?: number };

/** One row's softmax, and the logarithm of its total. */
export function softmaxOf(scores: Float64Array): { weights: Float64Array; logTotal: number } {
  const peak = scores.reduce((a, b) => Math.max(a, b), -Number.MAX_VALUE);
  const logTotal = peak + Math.log(sumOver(scores.length, (j) => Math.exp(scores[j] - peak)));
  return { weights: scores.map((score) => (score === -Infinity ? 0 : Math.exp(score - logTotal))), logTotal };
}

/** Normal values, and NaN where `isUsed` says that a kernel must not look. */
export function normalWhere<D extends DType>(
  dtype: D,
  shape: number[],
  isUsed: (...coordinates: number[]) => boolean,
  device: Device,
  seed: number,
): Tensor<D> {
  const normal = elementsOf({ shape, values: Tensor.random(f32, shape, device, { seed }).toArray() });
  const values = tabulate(shape, (...at) => (isUsed(...at) ? normal(...at) : Number.NaN));
  return Tensor.from(dtype, shape, values, device);
}

function forward({ q, k, v, queryLengths, keyLengths }: Inputs & Lengths, sizes: Sizes, rules: Rules) {
  const { B, H, G, L, S, D, E = D } = sizes;
  const { window = Infinity, causal = rules.window !== undefined, scale = D ** -0.5 } = rules;
  const [query, key, value] = [q, k, v].map(({ values }) => Float64Array.from(values as ArrayLike<number>));
  /** The first row of k and v for a row of q. */
  const keysOf = (row: number): number => Math.floor(row / L / (H / G)) * S;
  const rows = Array.from({ length: B * H * L }, (_, row) => {
    const [b, i] = [Math.floor(row / H / L), row % L];
    const [height, length] = [Number(queryLengths?.values[b] ?? L), Number(keyLengths?.values[b] ?? S)];
    const sees = (distance: number): boolean => !causal || (distance >= 0 && distance < window);
    const scoreOf = (j: number): number =>
      scale * sumOver(D, (d) => query[row * D + d] * key[(keysOf(row) + j) * D + d]);
    return softmaxOf(
      tabulate([i < height ? length : 0], (j) => (sees(i + length - height - j) ? scoreOf(j) : -Infinity)),
    );
  });
  const out = tabulate([rows.length, E], (row, e) => {
    const { weights } = rows[row];
    return sumOver(weights.length, (j) => weights[j] * value[(keysOf(row) + j) * E + e]);
  });
  return { rows, keysOf, query, key, value, scale, out, logTotals: rows.map(({ logTotal }) => logTotal) };
}

const visiblePairs = ({ B, H, L, S }: Sizes, { causal, window }: MaskOptions): number =>
  B * H * L * Math.min(window ?? S, causal || window ? S - Math.min(L, S) / 2 : S);

/** A callback on the scores is the caller's own, and so is the reference then. */
export const forwardChecks = (options: AttentionOptions<Half>) => ({
  examples: [
    { B: 1, H: 2, G: 1, L: 200, S: 300, D: 64, E: 64 },
    { B: 2, H: 1, G: 1, L: 130, S: 77, D: 128, E: 128 },
  ],
  flops: (sizes: Sizes) => 2 * visiblePairs(sizes, options) * (sizes.D + (sizes.E ?? sizes.D)),
  tolerance: roundings(4, options.dtype ?? f16),
  reference: options.score ? undefined : (inputs: Inputs & Lengths, sizes: Sizes) => forward(inputs, sizes, options),
});

/** The last sequence has no keys, and all the padding is NaN. */
export const raggedChecks = <D extends Half>(options: AttentionOptions<D>) => ({
  ...forwardChecks(options),
  examples: [{ B: 3, H: 2, G: 1, L: 140, S: 150, D: 64, E: 64 }],
  inputs({ B, H, G, L, S, D, E = D }: Sizes, device: Device) {
    const lengths = [
      tabulate([B], (b) => Math.ceil(L / (b + 1))),
      tabulate([B], (b) => Math.ceil((S * (B - 1 - b)) / B)),
    ];
    const sequences = (shape: number[], seed: number, own: Float64Array): Tensor<D> =>
      normalWhere(options.dtype ?? (f16 as D), shape, (b, _, i) => i < own[b], device, seed);
    const [queryLengths, keyLengths] = lengths.map((own) => Tensor.from(i32, [B], own, device));
    const [k, v] = [D, E].map((size, at) => sequences([B, G, S, size], at, lengths[1]));
    return { q: sequences([B, H, L, D], 2, lengths[0]), k, v, queryLengths, keyLengths };
  },
});

export const backwardChecks = <D extends DType>(dtype: D, rules: Rules) => ({
  examples: [
    { B: 1, H: 2, G: 1, L: 140, S: 200, D: 64 },
    { B: 1, H: 1, G: 1, L: 130, S: 77, D: 128 },
  ],
  flops: (sizes: Sizes) => 10 * visiblePairs(sizes, rules) * sizes.D,
  tolerance: roundings(8, dtype, 2),
  inputs(sizes: Sizes, device: Device) {
    const { B, H, G, L, S, D } = sizes;
    const [q, k, v] = [
      [B, H, L, D],
      [B, G, S, D],
      [B, G, S, D],
    ].map((shape, seed) => Tensor.random(dtype, shape, device, { seed }));
    const onHost = (tensor: Tensor): HostArray => ({ shape: tensor.shape, values: tensor.toArray() });
    const { out, logTotals } = forward({ q: onHost(q), k: onHost(k), v: onHost(v) }, sizes, rules);
    return {
      q,
      k,
      v,
      out: Tensor.from(dtype, q.shape, out, device),
      logTotals: Tensor.from(f32, [B, H, L], logTotals, device),
    };
  },
  reference(inputs: Inputs<"dOut">, sizes: Sizes) {
    const { rows, keysOf, query, key, value, scale, out } = forward(inputs, sizes, rules);
    const { D } = sizes;
    const dOut = (row: number, d: number): number => Number(inputs.dOut.values[row * D + d]);
    const [dQ, dK, dV] = [query, key, value].map(({ length }) => new Float64Array(length));
    for (const [row, { weights }] of rows.entries()) {
      const mean = sumOver(D, (d) => dOut(row, d) * out[row * D + d]);
      for (const [j, weight] of weights.entries()) {
        const at = (keysOf(row) + j) * D;
        const dScore = scale * weight * (sumOver(D, (d) => dOut(row, d) * value[at + d]) - mean);
        for (let d = 0; d < D; d++) {
          dQ[row * D + d] += dScore * key[at + d];
          dK[at + d] += dScore * query[row * D + d];
          dV[at + d] += weight * dOut(row, d);
        }
      }
    }
    return { dQ, dK, dV };
  },
});
