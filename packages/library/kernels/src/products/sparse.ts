/** Weights with 2:4 sparsity. Their positions are stored transposed, so that a tile of them has long rows. */
import { bf16, callerLocation, type DType, f8e4m3, f8e5m2, f16, f32, i8, i32, onBehalfOf, u16 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type HostArray, option } from "@frontend/tracer";
import { fitted } from "../extents.ts";
import { clusterField, factory, tileFields } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { elementsOf, scattered, sumOver, tabulate } from "../reference.ts";
import type { Tiling } from "./tiling.ts";

type Sizes = Readonly<Record<"M" | "N" | "K", number>>;

/** One of the six ways to keep two of four. */
const nibbleOf = (n: number, four: number): number => [4, 8, 12, 9, 13, 14][Math.floor(6 * scattered(four, 7919 * n))];
const wordOf = (n: number, word: number): number => sumOver(4, (at) => nibbleOf(n, 4 * word + at) << (4 * at));
/** The column of a row's value with this number, by its nibble. */
const columnOf = (value: number, nibble: number): number => 4 * (value >> 1) + ((nibble >> (2 * (value & 1))) & 3);

const productChecks = (dtype: Half) => ({
  examples: [
    { M: 130, N: 136, K: 272 },
    { M: 20, N: 72, K: 80 },
  ],
  flops: ({ M, N, K }: Sizes) => 2 * M * N * K,
  tolerance: roundings(2, dtype),
  inputs: ({ N, K }: Sizes, device: Device) => ({
    positions: Tensor.from(u16, [K / 16, N], (at) => wordOf(at % N, Math.floor(at / N)), device),
  }),
  reference({ a, values, positions }: Readonly<Record<"a" | "values" | "positions", HostArray>>, { M, N, K }: Sizes) {
    const [left, value, word] = [a, values, positions].map(elementsOf);
    const column = (n: number, at: number): number => columnOf(at, word(at >> 3, n) >> (4 * ((at >> 1) & 3)));
    return { c: tabulate([M, N], (m, n) => sumOver(K / 2, (at) => left(m, column(n, at)) * value(n, at))) };
  },
});

type SparseTiling = Partial<Tiling> & { readonly cluster?: 1 | 2 | 4 };

function tiledProduct<D extends Half>({ dtype = f16 as D, ...stated }: HalfOptions<D> & SparseTiling) {
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    values: T.input(dtype, ["N", "K/2"]),
    positions: T.input(u16, ["K/16", "N"]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("sparse_matmul", parameters, ({ a, values, positions, c }, { M, N, K }) => {
    const { bm = 64, bn = 64, bk = 64, cluster = 1, warps = fitted(bn / cluster / 16, 4, 8), stages } = stated;
    T.require(bk % 16 === 0, "bk is a multiple of 16");
    // Only a left factor can be sparse, so this computes cᵀ.
    for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps, cluster, persistent: true })) {
      const sum = T.fragment(f32, [bn, bm]).named("sum");
      for (const k of T.pipelined(K.ceilDiv(bk), { stages })) {
        const kept = T.shared(values.tile([n, k], [bn, bk / 2]));
        const words = T.shared(positions.tile([k, n], [bk / 16, bn]));
        const inputs = T.shared(a.tile([m, k], [bm, bk]));
        sum.set(T.gemm(T.sparse(kept, words.transposed), inputs.transposed, { add: sum }));
      }
      T.copy(sum, c.transposed.tile([n, m], [bn, bm]));
    }
  }).withOptions({ earlyLaunch: true, ...productChecks(dtype) });
}

/** c = a · wᵀ, for weights w [N, K] as `compressSparse` stores them. */
export const sparseMatmul = factory(
  "sparseMatmul",
  { ...tileFields, bk: option.count, cluster: clusterField },
  <D extends Half = typeof f16>(options: HalfOptions<D> & SparseTiling = {}) =>
    adaptive(
      ({ M, N }, { hasAsyncTensorCores, hasMulticast, multiprocessors }): SparseTiling => {
        const bm = fitted(M, 16, hasAsyncTensorCores ? 256 : 128);
        const bn = fitted((N * Math.ceil(M / bm)) / multiprocessors, 64, hasAsyncTensorCores ? 128 : 64);
        // The products are twice as fast as dense ones, and the dense factor is most of what they wait for. So pairs of blocks share it.
        return hasMulticast && bm === 256 && bn === 128 ? { bm, bn: 256, cluster: 2 } : { bm, bn };
      },
      (chosen?: SparseTiling) =>
        tiledProduct(options.bm || options.bn || options.cluster ? options : { ...chosen, ...options }),
    ),
);

const compressionChecks = <D extends DType>(dtype: D) => ({
  examples: [{ N: 21, K: 144 }],
  inputs({ N, K }: Omit<Sizes, "M">, device: Device) {
    const isKept = (n: number, k: number): boolean => [0, 1].some((at) => columnOf(at, nibbleOf(n, k >> 2)) === k % 4);
    // Some fours have fewer than two.
    const weights = tabulate([N, K], (n, k) => (isKept(n, k) ? Math.floor(7 * scattered(k, n)) - 3 : 0));
    return { weights: Tensor.from(dtype, [N, K], weights, device) };
  },
  reference({ weights }: { weights: HostArray }, { N, K }: Omit<Sizes, "M">) {
    const weight = elementsOf(weights);
    function placesOf(n: number, four: number): number[] {
      const [first = 2, second = 3] = [0, 1, 2, 3].filter((at) => weight(n, 4 * four + at) !== 0);
      return [Math.min(first, 2), second];
    }
    const nibble = ([first, second]: number[]): number => first + 4 * second;
    return {
      values: tabulate([N, K / 2], (n, at) => weight(n, 4 * (at >> 1) + placesOf(n, at >> 1)[at & 1])),
      positions: tabulate([K / 16, N], (word, n) => sumOver(4, (at) => nibble(placesOf(n, 4 * word + at)) << (4 * at))),
    };
  },
});

function makeCompression<D extends DType = typeof f16>({ dtype = f16 as D }: { readonly dtype?: D } = {}) {
  const parameters = {
    weights: T.input(dtype, ["N", "K"]),
    values: T.output(dtype, ["N", "K/2"]),
    positions: T.output(u16, ["K/16", "N"]),
  };
  const caller = callerLocation();
  return kernel("compress_sparse", parameters, ({ weights, values, positions }, { N, K }) => {
    const [rows, words] = [32, 8];
    for (const [k, n] of T.grid([K.ceilDiv(16 * words), N.ceilDiv(rows)])) {
      const fours = T.reshape(weights.tile([n, k], [rows, 16 * words]).to(f32), [rows, 4 * words, 4]);
      const [isUsed, place] = [fours.ne(0), T.iota([4]).to(i32)];
      const message = "the weights are not 2:4 sparse: of four neighbours, more than two are not zero";
      const isSparse = isUsed.to(i32).sum(2).le(2);
      onBehalfOf(caller, () => T.assert(isSparse, message));
      const first = isUsed.select(place, 2).min(2).minimum(2);
      const second = isUsed.and(place.gt(first)).select(place, 3).min(2);
      const [low, high] = [first, second].map((at) =>
        T.reshape(place.eq(at).select(fours, 0).sum(2), [rows, 4 * words]),
      );
      values.tile([n, k], [rows, 8 * words]).set(T.reshape(T.join(low, high), [rows, 8 * words]));
      const nibbles = T.reshape(first.add(second.mul(4)), [rows, words, 4]).shiftLeft(place.mul(4));
      positions.transposed.tile([n, k], [rows, words]).set(T.reshape(nibbles.sum(2), [rows, words]));
    }
  }).withOptions(compressionChecks(dtype));
}

const compressionFields = { dtype: option.oneOf([f16, bf16, i8, f8e4m3, f8e5m2], "f16, bf16, i8, f8e4m3 or f8e5m2") };

/** Stores weights as `T.sparse` takes them, with the positions transposed. Weights that are not 2:4 sparse are refused. */
export const compressSparse = factory("compressSparse", compressionFields, makeCompression);
