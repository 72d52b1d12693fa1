/** Weights in MXFP4, as checkpoints store them: two codes a byte, the low nibble first, and a power of two for each 32. */

import { f4e2m1, f8e8m0, f16, f32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type HostArray, option } from "@frontend/tracer";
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

function tiledProduct<D extends Half>({ dtype = f16 as D, ...stated }: HalfOptions<D> & Partial<Tiling>) {
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    b: T.input(f4e2m1, ["N", "K"]),
    scales: T.input(f8e8m0, ["N", `K/${group}`]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("mxfp4_matmul", parameters, ({ a, b, scales, c }, { M, N, K }) => {
    const { bm = 16, bn = 64, warps = Math.min(16, bn / 16), stages } = stated;
    // Few rows wait for the weights alone, and a copy engine fetches those faster in long rows.
    const { bk = T.target.hasCopyEngine && bm <= 32 ? 256 : bm <= 128 ? 128 : 64 } = stated;
    T.require(bk % group === 0, `bk is a multiple of ${group}`);
    // Only a left factor can come from registers, so this computes cᵀ.
    for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps })) {
      const sum = T.fragment(f32, [bn, bm]).named("sum");
      for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
        const codes = T.shared(b.tile([n, k], [bn, bk]));
        const inputs = T.shared(a.tile([m, k], [bm, bk]));
        const aScales = T.shared(scales.tile([n, k], [bn, bk / group]));
        sum.set(T.scaledGemm(codes, inputs.transposed, { aScales, add: sum }));
      }
      T.copy(sum, c.transposed.tile([n, m], [bn, bm]));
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
