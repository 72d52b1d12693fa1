/**
 * Weights of 4 bits. Each 128 along K fill 32 words of 16 bits, so that nibble j of word w, from the low end, is weight
 * 32·j + w. One shift then frees 32 neighbours, each in the register from which a tensor core takes it.
 * A nibble q stands for (q − 8) · scale.
 */

import { bf16, f16, f32, i32, u16 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, option, type Tile } from "@frontend/tracer";
import { warpsFor } from "../extents.ts";
import { factory, tileFields } from "../factory.ts";
import type { Half, HalfOptions } from "../halves.ts";
import { fourBitChecks, quantiseChecks } from "./checks.ts";
import { decodedTile } from "./decoded-tile.ts";

const [group, words] = [128, 32];
const nibbles = [0, 1, 2, 3];

export interface FourBitOptions<D extends Half> extends HalfOptions<D> {
  /** A block takes bm rows of `a` and bn of the weights, and so many groups at a time. */
  readonly bm?: number;
  readonly bn?: number;
  readonly depth?: number;
  readonly warps?: number;
  readonly stages?: number;
}

const fields = { ...tileFields, depth: option.count };

function requireWholeGroups(K: Tile, G: Tile, W: Tile): void {
  const message = `K must fill its groups of ${group}, each with ${words} words and one scale`;
  T.require(K.eq(G.mul(group)).and(W.eq(G.mul(words))), message);
}

/** q − 8. In the float whose last bit counts 1, a nibble's bits are its value, so nothing is converted. */
function unpacked(packed: Tile, nibble: number, dtype: Half): Tile {
  const [bits, value] = dtype === bf16 ? [0x4300, 128] : [0x6400, 1024];
  return packed
    .shiftRight(4 * nibble)
    .and(15)
    .or(bits)
    .bitcast(dtype)
    .sub(value + 8);
}

function tiledProduct<D extends Half>(options: FourBitOptions<D>) {
  const { dtype = f16 as D } = options;
  const parameters = {
    a: T.input(dtype, ["M", "K"]),
    packed: T.input(u16, ["N", "W"]),
    scales: T.input(dtype, ["G", "N"]),
    c: T.output(dtype, ["M", "N"]),
  };
  return kernel("four_bit_matmul", parameters, ({ a, packed, scales, c }, { M, N, K, W, G }) => {
    const { bm = 16, bn = 64, warps = Math.min(8, warpsFor(bn)) } = options;
    // Few rows wait for the weights alone, and a copy engine fetches those faster in long rows.
    const { stages, depth = T.target.hasCopyEngine && bm <= 32 ? 4 : 1 } = options;
    requireWholeGroups(K, G, W);
    // Only a left factor can come from registers, so this computes cᵀ.
    for (const [m, n] of T.grid([M.ceilDiv(bm), N.ceilDiv(bn)], { warps })) {
      const sum = T.fragment(f32, [bn, bm]).named("sum");
      for (const k of T.pipelined(G.ceilDiv(depth), { stages })) {
        const weights = T.shared(packed.tile([n, k], [bn, depth * words]));
        const inputs = T.shared(a.tile([m, k], [bm, depth * group]));
        const factors = T.shared(scales.tile([k, n], [depth, bn]));
        for (let at = 0; at < depth; at++) {
          const own = weights.tile([0, at], [bn, words]).load();
          const product = nibbles.reduce(
            (add, nibble) =>
              T.gemm(unpacked(own, nibble, dtype), inputs.tile([0, 4 * at + nibble], [bm, words]).transposed, { add }),
            T.full(f32, [bn, bm], 0),
          );
          sum.set(product.fma(factors.at(at).expand(1).to(f32), sum));
        }
      }
      T.copy(sum, c.transposed.tile([n, m], [bn, bm]));
    }
  }).withOptions({ earlyLaunch: true, ...fourBitChecks(dtype) });
}

/** c = a · wᵀ, for weights w [N, K] as `quantise` stores them. */
export const fourBitMatmul = factory(
  "fourBitMatmul",
  fields,
  <D extends Half = typeof f16>(options: FourBitOptions<D> = {}) =>
    adaptive(
      // Unless tensor cores read `a` from shared memory, it competes for registers with the weights and two accumulators.
      (sizes, target) => decodedTile(sizes, target, target.hasAsyncTensorCores ? 128 : 32),
      (tile?: { bm: number; bn: number }) => tiledProduct({ ...tile, ...options }),
    ),
);

/** Rounds weights to the nearest of 15 levels, which span each group's greatest magnitude. Pass G = K / 128 and W = K / 4. */
export const quantise = factory(
  "quantise",
  {},
  <D extends Half = typeof f16>({ dtype = f16 as D }: HalfOptions<D> = {}) => {
    const parameters = {
      weights: T.input(dtype, ["N", "K"]),
      packed: T.output(u16, ["N", "W"]),
      scales: T.output(dtype, ["G", "N"]),
    };
    return kernel("quantise", parameters, ({ weights, packed, scales }, { N, K, W, G }) => {
      const rows = 32;
      requireWholeGroups(K, G, W);
      for (const [g, n] of T.grid([G, N.ceilDiv(rows)])) {
        const parts = nibbles.map((nibble) => weights.tile([n, g.mul(4).add(nibble)], [rows, words]).to(f32));
        const greatest = parts.map((part) => part.abs()).reduce((a, b) => a.maximum(b));
        const scale = greatest.max(1).div(7).to(dtype);
        const levels = parts.map((part) => part.div(scale.to(f32)).round().to(i32).maximum(-7).minimum(7).add(8));
        packed.tile([n, g], [rows, words]).set(levels.reduceRight((word, level) => word.shiftLeft(4).or(level)));
        scales.transposed.tile([n, g], [rows, 1]).set(scale);
      }
    }).withOptions(quantiseChecks(dtype));
  },
);
