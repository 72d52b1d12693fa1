import { f16, f32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { isPowerOfTwo, padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { backwardChecks } from "./checks.ts";
import { backwardTiles, checkMask, type MaskOptions, maskedFields, type ScaleOptions } from "./options.ts";
import { inSections, inTurn } from "./order.ts";

const [queries, keys] = [["B", "H", "L", T.static("D")] as const, ["B", "G", "S", "D"] as const];

/** `weights` has a row for each key. The first stands `lead` past the first query, and `count` exist from there on. */
function hideUnseen(weights: View, lead: Tile, count: Tile, { causal = false, window }: MaskOptions): void {
  const [bn, bm] = weights.shape;
  const isEarly = causal && lead.add(bn).gt(1);
  const isLate = window !== undefined && lead.add(window).lt(bm);
  T.if(count.lt(bn).or(isEarly).or(isLate), () => {
    const rows = T.iota([bn, 1], 0);
    const exists = rows.lt(count);
    const follows = causal ? exists.and(T.iota([bm]).ge(rows.add(lead))) : exists;
    weights.set(
      (window === undefined ? follows : follows.and(T.iota([bm]).lt(rows.add(lead.add(window))))).select(weights, 0),
    );
  });
}

/** A warp holds strips of so many rows of a product. */
const strip = 16;

/**
 * Reorders each strip of a product as its warp holds it: for each 8 columns, the four elements of one lane after another. A warp's
 * atomics then add whole lines of the cache straight from its registers, and spare the shared memory, which limits this kernel.
 */
const asHeld = (tile: Tile, [rows, columns] = tile.shape): Tile =>
  T.reshape(T.reshape(tile, [rows / strip, 2, 8, columns / 8, 4, 2]).permute([0, 3, 2, 4, 1, 5]), tile.shape);

const fromHeld = (tile: Tile, [rows, columns] = tile.shape): Tile =>
  T.reshape(T.reshape(tile, [rows / strip, columns / 8, 8, 4, 2, 2]).permute([0, 4, 2, 1, 3, 5]), tile.shape);

function makeAttentionBackward<D extends Half = typeof f16>(options: ScaleOptions<D> & MaskOptions = {}) {
  checkMask(options);
  const { dtype = f16 as D, window, causal = window !== undefined } = options;
  const parameters = {
    ...{ q: T.input(dtype, queries), k: T.input(dtype, keys), v: T.input(dtype, keys) },
    ...{ out: T.input(dtype, queries), logTotals: T.input(f32, ["B", "H", "L"]), dOut: T.input(dtype, queries) },
    ...{ dQ: T.output(dtype, queries), dK: T.output(dtype, keys), dV: T.output(dtype, keys) },
    ...{
      offsets: T.scratch(f32, ["B", "H", "L"]),
      means: T.scratch(f32, ["B", "H", "L"]),
      sums: T.scratch(f32, ["B", "H", `${strip}*ceil(L/${strip})`, "D"]),
    },
  };
  return kernel("attention_backward", parameters, (views, { B, H, G, L, S, D }) => {
    const { q, k, v, out, logTotals, dOut, dQ, dK, dV, offsets, means, sums } = views;
    const { bm, bn, warps, stages } = backwardTiles(D, options);
    const [bd, perGroup, scale] = [padded(D), H.div(G), options.scale ?? D ** -0.5];
    T.require(H.rem(G).eq(0), "the heads of k and v must divide those of q");
    const { hasAsyncTensorCores, hasTensorMemory } = T.target;
    const isReordered =
      hasAsyncTensorCores && !hasTensorMemory && [D, bm].every((side) => side >= 32 && isPowerOfTwo(side));
    const rows = 32;
    const rowsOf = (view: View, [m, h, b]: readonly Tile[]): View => view.at(b, h).tile([m, 0], [rows, bd]);
    const columnOf = (view: View, [m, h, b]: readonly Tile[]): View => view.at(b, h).tile([m], [rows]).expand(1);

    for (const point of T.grid([L.ceilDiv(rows), H, B])) {
      const products = rowsOf(out, point).to(f32).mul(rowsOf(dOut, point));
      columnOf(means, point).set(products.sum(1));
      columnOf(offsets, point).set(columnOf(logTotals, point).mul(-Math.LOG2E));
      rowsOf(sums, point).set(0);
    }

    const order = (causal && window === undefined ? inSections : inTurn)(S.ceilDiv(bn), G, B);
    for (const point of T.grid(order.extents, { warps })) {
      const [n, g, b] = order.locate(point);
      const [key, value] = [k, v].map((view) => T.shared(view.at(b, g).tile([n, 0], [bn, bd])));
      const [dKey, dValue] = ["dKey", "dValue"].map((name) => T.fragment(f32, [bn, bd]).named(name));
      const own = n.mul(bn).add(L).sub(S); // the query that stands at the first key
      const start = causal ? own.maximum(0).div(bm) : 0;
      const end = (window === undefined ? L : own.add(bn + window - 1).minimum(L)).ceilDiv(bm);

      for (const h of T.serial([g.mul(perGroup), g.add(b.lt(B).select(1, 0)).mul(perGroup)])) {
        // Every tile of scores is transposed, with a row for each key.
        for (const m of T.pipelined([start, end], { stages })) {
          const query = T.shared(q.at(b, h).tile([m, 0], [bm, bd]));
          const offset = T.shared(offsets.at(b, h).tile([m], [bm]));
          const gradient = T.shared(dOut.at(b, h).tile([m, 0], [bm, bd]));
          const mean = T.shared(means.at(b, h).tile([m], [bm]));
          const scores = T.gemm(key, query.transposed);
          const dWeights = T.gemm(value, gradient.transposed);
          const exponents = scores.fma(scale * Math.LOG2E, offset);
          const weights = T.fragment(exponents.exp2().to(dtype)).named("weights");
          hideUnseen(weights, own.sub(m.mul(bm)), S.sub(n.mul(bn)), { causal, window });
          dValue.set(T.gemm(weights, gradient, { add: dValue }));
          const dScores = weights.mul(dWeights.sub(mean)).to(dtype);

          const dQuery = T.gemm(T.shared(dScores).transposed, key);
          dKey.set(T.gemm(dScores, query, { add: dKey }));
          T.accumulate(sums.at(b, h).tile([m, 0], [bm, bd]), isReordered ? asHeld(dQuery) : dQuery);
        }
      }
      T.copy(dKey.mul(scale), dK.at(b, g).tile([n, 0], [bn, bd]));
      T.copy(dValue, dV.at(b, g).tile([n, 0], [bn, bd]));
    }

    for (const point of T.grid([L.ceilDiv(rows), H, B])) {
      const total = rowsOf(sums, point).mul(scale);
      rowsOf(dQ, point).set(isReordered ? fromHeld(total) : total);
    }
  }).withOptions({ fastMath: true, earlyLaunch: true, ...backwardChecks(dtype, options) });
}

/**
 * The gradients of `attention`, from its results and the gradient of `out`. A block holds some keys, and walks along the
 * queries that see them. Blocks add to the queries' gradient in no fixed order, so its last bits may differ between runs.
 */
export const attentionBackward = factory("attentionBackward", maskedFields, makeAttentionBackward);
