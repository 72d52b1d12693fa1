import { f16, i32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { positions } from "../positions.ts";
import { pagedChecks } from "./decoding-checks.ts";
import { type DecodingOptions, decodingFields } from "./options.ts";
import { RunningSoftmax } from "./running-softmax.ts";
import { mergeParts, partStore, partsFor, splitsFor, stepsOf, storePart } from "./split-keys.ts";

const cache = ["pages", T.static("P"), T.static("G"), "D"] as const;

function splitDecoding<D extends Half>(options: DecodingOptions<D>) {
  const { dtype = f16 as D, splits = 1, bm = 16, warps = 1, stages = 2 } = options;
  const parameters = {
    q: T.input(dtype, ["B", T.static("H"), T.static("D")]),
    k: T.input(dtype, cache),
    v: T.input(dtype, cache),
    table: T.input(i32, ["B", "width"]),
    lengths: T.input(i32, ["B"]),
    out: T.output(dtype, ["B", "H", "D"]),
    ...partsFor(splits, "D"),
  };
  return kernel("paged_attention", parameters, (views, { B, H, G, P, D, width }) => {
    const { q, k, v, table, lengths } = views;
    const { bn = D > 128 || T.target.waveSize > 32 ? 16 : 32, scale = D ** -0.5 } = options;
    const [bd, perGroup] = [padded(D), H / G];
    T.require(H % G === 0 && D <= 256, "the heads of k and v must divide those of q, and have at most 256 elements");

    // A warp on its own takes a group's queries, so it waits for no other.
    for (const [slab, g, split, b] of T.grid([Math.ceil(perGroup / bm), G, splits, B], { warps })) {
      const heads = (all: View): View => all.slice(0, g.mul(perGroup).add(slab.mul(bm)), g.add(1).mul(perGroup));
      const query = heads(q.at(b)).tile([0, 0], [bm, bd]).load();
      const length = lengths.at(b).minimum(width.mul(P)).maximum(0);
      const softmax = new RunningSoftmax([bm, bd], scale);
      for (const n of T.pipelined(stepsOf(split, splits, length, bn), { stages })) {
        const tokens = positions(n.mul(bn), bn, 0);
        const page = tokens.lt(length).select(table.at(b, tokens.div(P)), -1);
        const [key, value] = [k, v].map((pool) => T.shared(pool.at(page, tokens.rem(P), g, T.iota([1, bd]))));
        const scores = T.gemm(query, key.transposed);
        softmax.add(positions(n.mul(bn), bn, 1).lt(length).select(scores, Number.NEGATIVE_INFINITY), value);
      }
      storePart(softmax, partStore(views, [b, split], heads));
    }
    mergeParts(views, splits, D);
  }).withOptions({ fastMath: true, earlyLaunch: true, ...pagedChecks(dtype, options.scale) });
}

/**
 * One new query for each sequence and head, over a cache in pages of P tokens. Token t of sequence b lies in page
 * table[b, t / P]. Nothing past lengths[b] is read, and a sequence of no tokens gives zeros.
 */
export const pagedAttention = factory(
  "pagedAttention",
  decodingFields,
  <D extends Half = typeof f16>(options: DecodingOptions<D> = {}) =>
    adaptive(
      ({ B, G, P, width }, target) => splitsFor(B * G, width * P, 4, target),
      (splits?: number) => splitDecoding({ splits, ...options }),
    ),
);
