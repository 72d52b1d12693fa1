/** Weights in MXFP4, as checkpoints store them: two codes a byte, the low nibble first, and a power of two for each 32. */

import { bf16, f4e2m1, f8e8m0, f16, f32, u32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type HostArray, option, type Tile, type Traced, type View } from "@frontend/tracer";
import { isPowerOfTwo, warpsFor } from "../extents.ts";
import { factory, tileFields } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { elementsOf, scattered, sumOver, tabulate } from "../reference.ts";
import { decodedTile } from "./decoded-tile.ts";
import type { Tiling } from "./tiling.ts";

const group = 32;

type Sizes = Readonly<Record<"M" | "N" | "K", number>>;

const checks = (dtype: Half) => ({
  examples: [
    { M: 130, N: 136, K: 512 },
    { M: 5, N: 72, K: 288 },
  ],
  flops: ({ M, N, K }: Sizes) => 2 * M * N * K,
  tolerance: roundings(2, dtype),
  inputs: ({ N, K }: Sizes, device: Device) => ({
    b: Tensor.random(f4e2m1, [N, K], device, { seed: 1, scale: 3 }),
    scales: Tensor.from(f8e8m0, [N, K / group], (at) => 2 ** -Math.floor(3 + 4 * scattered(at, 2)), device),
  }),
  reference({ a, b, scales }: Readonly<Record<"a" | "b" | "scales", HostArray>>, { M, N, K }: Sizes) {
    const [left, code, scale] = [a, b, scales].map(elementsOf);
    const weights = tabulate([N, K], (n, k) => code(n, k) * scale(n, Math.floor(k / group)));
    return { c: tabulate([M, N], (m, n) => sumOver(K, (k) => left(m, k) * weights[n * K + k])) };
  },
});

/**
 * The terms of a product may come in any order. Four lanes share a row of a tensor core's left factor, and take its pairs in turn.
 * So where `a` is small, its terms are first put in the order in which each of them takes whole groups of codes, a word at a time:
 *
 *   a weight's place in its span    lane (4)   word (8)   half (2)   nibble (4)
 *   its term's                      word       nibble     lane       half
 */
const [span, lanes, words, nibbles] = [256, 4, 8, 4];

const inTermOrder = (inputs: Tile): Tile =>
  T.reshape(T.reshape(inputs, [inputs.shape[0], lanes, words, 2, nibbles]).permute([0, 2, 4, 1, 3]), inputs.shape);

/** A span of weights in bf16, in that order. A nibble of each half of a word goes where bf16 keeps its sign and its lowest exponents. */
function decodeSpan(codes: View, scales: View): Tile {
  const [rows] = codes.shape;
  const byLane = (x: Tile): Tile => T.reshape(x, [rows, lanes, words, 1]).permute([0, 2, 3, 1]).load();
  const nibble = T.iota([nibbles, 1], 0).to(u32);
  const [bytes, odd] = [nibble.div(2).mul(8), nibble.rem(2).mul(4)];
  const pairs = byLane(codes.bitcast(u32)).shiftRight(bytes).and(T.constant(u32, 0x000f000f).shiftLeft(odd));
  const tiny = pairs
    .mul(T.constant(u32, 2 ** 6 + 2 ** 12).shiftRight(odd))
    .and(0x81c081c0)
    .bitcast(bf16);
  const groups = span / group / lanes;
  const factors = T.reshape(scales.to(bf16), [rows, lanes, groups, 1, 1]).permute([0, 2, 3, 1, 4]);
  const values = T.reshape(tiny, [rows, groups, span / groups / lanes / 2, lanes, 2]).mul(2 ** 126);
  return T.reshape(values.mul(factors), [rows, span]);
}

const parametersOf = <D extends Half>(dtype: D) => ({
  a: T.input(dtype, ["M", "K"]),
  b: T.input(f4e2m1, ["N", "K"]),
  scales: T.input(f8e8m0, ["N", `K/${group}`]),
  c: T.output(dtype, ["M", "N"]),
});

type Views = Record<"b" | "scales" | "c", View>;
type Step = (codes: View, scales: View, inputs: View, sum: Traced) => Tile;

/** Only a left factor can come from registers, so this computes cᵀ. */
function multiply(
  { b, scales, c }: Views,
  inputsAt: (m: Tile, k: Tile) => View,
  step: Step,
  { M, N, K }: Record<keyof Sizes, Tile>,
  { bm, bn, bk, warps, stages }: Tiling,
): void {
  for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps })) {
    const sum = T.fragment(f32, [bn, bm]).named("sum");
    for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
      const codes = T.shared(b.tile([n, k], [bn, bk]));
      const inputs = T.shared(inputsAt(m, k));
      sum.set(step(codes, T.shared(scales.tile([n, k], [bn, bk / group])), inputs.transposed, sum));
    }
    T.copy(sum, c.transposed.tile([n, m], [bn, bm]));
  }
}

function tiledProduct<D extends Half>({ dtype = f16 as D, ...stated }: HalfOptions<D> & Partial<Tiling>) {
  const { bm = 16, bn = 64, warps = Math.min(16, warpsFor(bn)), stages } = stated;
  const parameters = {
    ...parametersOf(dtype),
    ordered: T.scratch(dtype, [bm <= 32 ? "M" : 1, `ceil(K/${span})`, span]),
  };
  return kernel("mxfp4_matmul", parameters, ({ a, ordered, ...views }, sizes) => {
    // Few rows wait for the weights alone, and a copy engine fetches those faster in long rows.
    const { bk = T.target.hasCopyEngine && bm <= 32 ? span : bm <= 128 ? 128 : 64 } = stated;
    T.require(bk % group === 0, `bk is a multiple of ${group}`);
    const tiling = { bm, bn, bk, warps, stages };
    if (dtype === bf16 && bk === span && bm <= 32 && [bm, bn].every(isPowerOfTwo)) {
      const spanOf = (m: Tile, k: Tile): View => ordered.at(":", k).tile([m, 0], [bm, span]);
      for (const [k, m] of T.grid([sizes.K.ceilDiv(span), sizes.M.ceilDiv(bm)]))
        spanOf(m, k).set(inTermOrder(a.tile([m, k], [bm, span]).load()));
      const step: Step = (codes, scales, inputs, add) => T.gemm(decodeSpan(codes, scales), inputs, { add });
      multiply(views, spanOf, step, sizes, tiling);
    } else {
      const step: Step = (codes, aScales, inputs, add) => T.scaledGemm(codes, inputs, { aScales, add });
      multiply(views, (m, k) => a.tile([m, k], [bm, bk]), step, sizes, tiling);
    }
  }).withOptions({ earlyLaunch: true, ...checks(dtype) });
}

/** c = a · wᵀ, where w[n, k] is b[n, k] · scales[n, k / 32]. */
export const mxfp4Matmul = factory(
  "mxfp4Matmul",
  { ...tileFields, bk: option.count },
  <D extends Half = typeof f16>(options: HalfOptions<D> & Partial<Tiling> = {}) =>
    adaptive(
      (sizes, target) => decodedTile(sizes, target, target.hasAsyncTensorCores ? 256 : 64),
      (tile?: { bm: number; bn: number }) => tiledProduct({ ...tile, ...options }),
    ),
);
