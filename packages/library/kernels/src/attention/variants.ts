/** Attention with sinks, in sparse blocks, and on packed sequences. */
import { f16, f32, i32, index, refuse } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { option, type Tile, type View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { flashAttention } from "./flash.ts";
import { backwards, forwards, type KeyWalk } from "./key-walks.ts";
import {
  checkMask,
  type ForwardTiles,
  forwardTiles,
  type MaskOptions,
  maskedFields,
  requireHeads,
  type ScaleOptions,
} from "./options.ts";
import type { RunningSoftmax } from "./running-softmax.ts";
import { packedChecks, sinkChecks, sparseChecks } from "./variant-checks.ts";

type Options<D extends Half> = ScaleOptions<D> & MaskOptions;
type Heads = Record<"H" | "G", Tile> & Record<"D" | "E", number>;

function tilesFor({ H, G, D, E }: Heads, options: Options<Half>): ForwardTiles {
  requireHeads({ H, G, D, E });
  // A narrow window crosses most of a large tile's keys out. Small tiles also let several blocks hide each other's short loops.
  const isNarrow = T.target.hasAsyncTensorCores && (options.window ?? Infinity) <= 512;
  return forwardTiles(Math.max(D, E), isNarrow ? { bm: 64, bn: 64, stages: 2, ...options } : options, T.target);
}

/** The block of queries from `first` on. */
function attend(
  [queries, keys, values]: readonly View[],
  { first, walk }: { first: Tile; walk: KeyWalk },
  { D, E }: Heads,
  { scale = D ** -0.5 }: Options<Half>,
  tiles: ForwardTiles,
): RunningSoftmax {
  return flashAttention({ queries, keys, values, headSizes: [D, E], first, walk, scale, areModerate: true }, tiles);
}

/** For `length` keys, of which the last stands at the last of `height` queries. */
function maskedWalk(
  first: Tile,
  [height, length]: readonly Tile[],
  options: MaskOptions,
  tiles: ForwardTiles,
): KeyWalk {
  const { window, causal = window !== undefined } = options;
  const own = first.add(length).sub(height);
  return backwards(own, causal ? own.add(tiles.bm).minimum(length) : length, { causal, window }, tiles);
}

const parametersOf = <D extends Half>(dtype: D) => ({
  q: T.input(dtype, ["B", "H", "L", T.static("D")]),
  k: T.input(dtype, ["B", "G", "S", "D"]),
  v: T.input(dtype, ["B", "G", "S", T.static("E")]),
  out: T.output(dtype, ["B", "H", "L", "E"]),
});

const headOf = ({ q, k, v }: Record<"q" | "k" | "v", View>, { H, G }: Heads, b: Tile, h: Tile): View[] => [
  q.at(b, h),
  ...[k, v].map((x) => x.at(b, h.div(H.div(G)))),
];

function makeSinkAttention<D extends Half = typeof f16>(options: Options<D> = {}) {
  checkMask(options);
  const parameters = { ...parametersOf(options.dtype ?? (f16 as D)), sinks: T.input(f32, ["H"]) };
  return kernel("sink_attention", parameters, (views, sizes) => {
    const [{ B, H, L, S, E }, tiles] = [sizes, tilesFor(sizes, options)];
    const { bm, warps } = tiles;
    for (const [block, h, b] of T.grid([L.ceilDiv(bm), H, B], { warps })) {
      const first = L.ceilDiv(bm).sub(block.add(1)).mul(bm); // The longest come first.
      const walk = maskedWalk(first, [L, S], options, tiles);
      const softmax = attend(headOf(views, sizes, b, h), { first, walk }, sizes, options, tiles);
      const share = softmax.hasWeight.select(softmax.logTotal.sub(views.sinks.at(h)).sigmoid(), 0);
      T.copy(softmax.meanOrZero.mul(share), views.out.at(b, h).tileAt([first, 0], [bm, padded(E)]));
    }
  }).withOptions({ fastMath: true, ...sinkChecks(options) });
}

/** As `attention`, with one more score in each softmax, sinks[h], whose value is zero. */
export const sinkAttention = factory("sinkAttention", maskedFields, makeSinkAttention);

export interface SparseOptions<D extends Half> extends Omit<Options<D>, "window"> {
  /** The side of a block, 128 by default. */
  readonly side?: number;
}

function makeSparseAttention<D extends Half = typeof f16>(options: SparseOptions<D> = {}) {
  const { side = 128, causal = false } = options;
  if (side % (options.bm ?? 16) !== 0 || side % (options.bn ?? 16) !== 0)
    refuse("the side of a block must be a multiple of 16, of bm and of bn");
  const rows = `ceil(L/${side})` as const;
  const parameters = {
    ...parametersOf(options.dtype ?? (f16 as D)),
    blocks: T.input(i32, ["B", "H", rows, "W"]),
    counts: T.input(i32, ["B", "H", rows]),
  };
  return kernel("block_sparse_attention", parameters, (views, sizes) => {
    const { B, H, L, S, E, W } = sizes;
    const usual = tilesFor(sizes, options);
    const dividing = (most: number): number => [128, 64, 32].find((each) => each <= most && side % each === 0) ?? 16;
    const tiles = tilesFor(sizes, { bm: dividing(usual.bm), bn: dividing(usual.bn), ...options });
    const { bm, bn, warps } = tiles;
    for (const [block, h, b] of T.grid([L.ceilDiv(bm), H, B], { warps })) {
      const [first, row, parts] = [block.mul(bm), block.div(side / bm), side / bn];
      const walk: KeyWalk = {
        ...forwards(first, [L, S], causal, tiles),
        steps: () => views.counts.at(b, h, row).to(index).minimum(W).mul(parts),
        columnAt(step) {
          const own = views.blocks.at(b, h, row, step.div(parts)).to(index);
          return own.lt(0).select(S.ceilDiv(side), own).mul(side).add(step.rem(parts).mul(bn));
        },
      };
      const softmax = attend(headOf(views, sizes, b, h), { first, walk }, sizes, options, tiles);
      T.copy(softmax.meanOrZero, views.out.at(b, h).tileAt([first, 0], [bm, padded(E)]));
    }
  }).withOptions({ fastMath: true, ...sparseChecks(options, side) });
}

const { window: _, ...causalFields } = maskedFields;

/** As `attention`, where each block of queries sees the blocks of keys that the first `counts` of its `blocks` name. One that is out of range has no keys. */
export const blockSparseAttention = factory(
  "blockSparseAttention",
  { ...causalFields, side: option.count },
  makeSparseAttention,
);

/** Sequence b has the blocks from starts[b] / bm + b on, which leaves each enough, and needs no running sum. */
function sequenceOf(block: Tile, starts: View, count: Tile, bm: number): Tile {
  const [low, high] = [T.fragment(index, [], 0), T.fragment(count)];
  for (const _ of T.while(() => high.sub(low).gt(1))) {
    const middle = low.add(high).div(2);
    const isReached = starts.at(middle).div(bm).add(middle).le(block);
    low.set(isReached.select(middle, low));
    high.set(isReached.select(high, middle));
  }
  return low.load();
}

function makePackedAttention<D extends Half = typeof f16>(options: Options<D> = {}) {
  checkMask(options);
  const { dtype = f16 as D } = options;
  const parameters = {
    q: T.input(dtype, ["L", "H", T.static("D")]),
    k: T.input(dtype, ["S", "G", "D"]),
    v: T.input(dtype, ["S", "G", T.static("E")]),
    queryStarts: T.input(i32, ["edges"]),
    keyStarts: T.input(i32, ["edges"]),
    out: T.output(dtype, ["L", "H", "E"]),
  };
  return kernel("packed_attention", parameters, ({ q, k, v, queryStarts, keyStarts, out }, sizes) => {
    // No copy engine stops at a sequence's edge, and the warps that copy in its place need the queries' registers.
    const [{ H, G, L, E }, tiles] = [sizes, { ...tilesFor(sizes, options), holdsQueries: false }];
    const [{ bm, warps }, B] = [tiles, sizes.edges.sub(1)];
    for (const [block, h] of T.grid([L.div(bm).add(B), H], { warps })) {
      const b = sequenceOf(block, queryStarts, B, bm);
      const [[top, bottom], [start, end]] = [queryStarts, keyStarts].map((x) =>
        [b, b.add(1)].map((at) => x.at(at).to(index)),
      );
      const first = block.sub(top.div(bm).add(b)).mul(bm);
      T.if(first.lt(bottom.sub(top)), () => {
        const [queries, results] = [q, out].map((x) => x.at(":", h).slice(0, top, bottom));
        const own = [k, v].map((x) => x.at(":", h.div(H.div(G))).slice(0, start, end));
        const walk = maskedWalk(first, [bottom.sub(top), end.sub(start)], options, tiles);
        const softmax = attend([queries, ...own], { first, walk }, sizes, options, tiles);
        T.copy(softmax.meanOrZero, results.tileAt([first, 0], [bm, padded(E)]));
      });
    }
  }).withOptions({ fastMath: true, ...packedChecks(options) });
}

/** As `attention`, for sequences that lie end to end. Sequence b has the rows from starts[b] up to starts[b + 1]. */
export const packedAttention = factory("packedAttention", maskedFields, makePackedAttention);
