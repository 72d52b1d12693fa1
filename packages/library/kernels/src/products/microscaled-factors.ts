/** A product in which both factors have block scales, as some tensor cores take them. */
import { type DType, f4e2m1, f8e4m3, f8e8m0, f16, f32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option } from "@frontend/tracer";
import { factory, tileFields } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { elementsOf, scattered, sumOver, tabulate } from "../reference.ts";
import type { Tiling } from "./tiling.ts";

interface Format {
  readonly codes: DType;
  readonly scales: DType;
  /** How many terms share a scale. */
  readonly group: 16 | 32;
}

const formats: Readonly<Record<"mxfp8" | "mxfp4" | "nvfp4", Format>> = {
  mxfp8: { codes: f8e4m3, scales: f8e8m0, group: 32 },
  mxfp4: { codes: f4e2m1, scales: f8e8m0, group: 32 },
  nvfp4: { codes: f4e2m1, scales: f8e4m3, group: 16 },
};

export interface MicroscaledOptions<D extends Half> extends HalfOptions<D>, Partial<Tiling> {
  /** mxfp8 by default. */
  readonly format?: keyof typeof formats;
}

type Sizes = Readonly<Record<"M" | "N" | "K", number>>;

const checks = (dtype: Half, { codes, scales, group }: Format) => ({
  examples: [
    { M: 130, N: 72, K: 640 },
    { M: 5, N: 136, K: 96 },
  ],
  flops: ({ M, N, K }: Sizes) => 2 * M * N * K,
  tolerance: roundings(2, dtype),
  inputs({ M, N, K }: Sizes, device: Device) {
    const scalesOf = (rows: number, seed: number): Tensor =>
      Tensor.from(scales, [rows, K / group], (at) => 2 ** -(2 + 3 * scattered(at, seed)), device);
    const [a, b] = [M, N].map((rows, seed) => Tensor.random(codes, [rows, K], device, { seed, scale: 3 }));
    return { a, b, aScales: scalesOf(M, 2), bScales: scalesOf(N, 3) };
  },
  reference(given: Readonly<Record<"a" | "b" | "aScales" | "bScales", HostArray>>, { M, N, K }: Sizes) {
    const [left, right] = (["a", "b"] as const).map((name) => {
      const [code, scale] = [given[name], given[`${name}Scales`]].map(elementsOf);
      return tabulate(
        [name === "a" ? M : N, K],
        (row, k) => code(row, k) * Math.abs(scale(row, Math.floor(k / group))),
      );
    });
    return { c: tabulate([M, N], (m, n) => sumOver(K, (k) => left[m * K + k] * right[n * K + k])) };
  },
});

function tiledProduct<D extends Half = typeof f16>(options: MicroscaledOptions<D> = {}) {
  const { dtype = f16 as D, format = "mxfp8", stages } = options;
  const { codes, scales, group } = formats[format];
  const parameters = {
    a: T.input(codes, ["M", "K"]),
    b: T.input(codes, ["N", "K"]),
    aScales: T.input(scales, ["M", `K/${group}`]),
    bScales: T.input(scales, ["N", `K/${group}`]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("microscaled_matmul", parameters, ({ a, b, aScales, bScales, c }, { M, N, K }) => {
    // Factors that are decoded take registers, and each group of warps would decode all its rows again.
    const { hasScaledProducts, hasAsyncTensorCores } = T.target;
    const [side, usualWarps] = hasScaledProducts ? [128, 8] : [64, hasAsyncTensorCores ? 4 : 8];
    const { bm = side, bn = side, bk = 128, warps = usualWarps } = options;
    T.require(bk % group === 0, `bk is a multiple of ${group}`);
    for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps })) {
      const sum = T.fragment(f32, [bm, bn]).named("sum");
      for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
        const [left, right] = [T.shared(a.tile([m, k], [bm, bk])), T.shared(b.tile([n, k], [bn, bk]))];
        const factors = {
          aScales: T.shared(aScales.tile([m, k], [bm, bk / group])),
          bScales: T.shared(bScales.tile([n, k], [bn, bk / group])).transposed,
        };
        sum.set(T.scaledGemm(left, right.transposed, { ...factors, unsignedScales: true, add: sum }));
      }
      T.copy(sum, c.tile([m, n], [bm, bn]));
    }
  }).withOptions({ earlyLaunch: true, ...checks(dtype, formats[format]) });
}

/** c = (a · aScales) · (b · bScales)ᵀ, where a scale serves 32 neighbours of a row, or in NVFP4 16. */
export const microscaledMatmul = factory(
  "microscaledMatmul",
  { ...tileFields, bk: option.count, format: option.oneOf(Object.keys(formats)) },
  tiledProduct,
);
