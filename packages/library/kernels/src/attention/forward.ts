import { f16, f32, i32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, callOption, kernelAdvice, type Tile, type View } from "@frontend/tracer";
import { isRoomy, padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { placeOf, positions } from "../positions.ts";
import { forwardChecks, raggedChecks } from "./checks.ts";
import { type AttentionOptions, checkMask, forwardFields, forwardTiles } from "./options.ts";
import { inPairs, inTurn } from "./order.ts";
import { RunningSoftmax } from "./running-softmax.ts";

const parametersOf = <D extends Half>(dtype: D) => ({
  q: T.input(dtype, ["B", "H", "L", T.static("D")]),
  k: T.input(dtype, ["B", "G", "S", "D"]),
  v: T.input(dtype, ["B", "G", "S", T.static("E")]),
  out: T.output(dtype, ["B", "H", "L", "E"]),
  logTotals: T.output(f32, ["B", "H", "L"]),
});

type Views = Record<keyof ReturnType<typeof parametersOf>, View> & Partial<Record<"queryLengths" | "keyLengths", View>>;
type Sizes = Record<"B" | "H" | "G" | "L" | "S", Tile> & Record<"D" | "E", number>;

function attend(views: Views, { B, H, G, L, S, D, E }: Sizes, options: AttentionOptions<Half>): void {
  const { q, k, v, out, logTotals, queryLengths, keyLengths } = views;
  const { window, causal = window !== undefined, score, scale = D ** -0.5, persistent = false } = options;
  const { bm, bn, warps, stages, holdsQueries } = forwardTiles(Math.max(D, E), options);
  const [bd, be, blocks] = [padded(D), padded(E), L.ceilDiv(bm)];
  T.require(H.rem(G).eq(0), "the heads of k and v must divide those of q");

  const order = (causal && window === undefined && persistent ? inPairs : inTurn)(blocks, H, B);

  for (const point of T.grid(order.extents, { warps, persistent })) {
    const [block, h, b] = order.locate(point);
    const first = L.ceilDiv(16).mul(16).sub(block.add(1).mul(bm)); // so the block that is not full is the shortest
    const group = h.div(H.div(G));
    const [height, length] = [queryLengths?.at(b).minimum(L) ?? L, keyLengths?.at(b).minimum(S) ?? S];
    const own = first.add(length).sub(height); // where the first query stands among the keys
    const end = first
      .lt(height)
      .and(block.lt(blocks))
      .select(causal ? own.add(bm).minimum(length) : length, 0);
    const start = window === undefined ? 0 : own.sub(window - 1).maximum(0);
    const staged = T.shared(q.at(b, h).tileAt([first, 0], [bm, bd]));
    const query = holdsQueries ? staged.load() : staged;
    const softmax = new RunningSoftmax([bm, be], score ? 1 : scale, !score);

    // Blocks are counted from the end, so none reads past it, and the diagonal crosses as few as it can.
    for (const n of T.pipelined(end.sub(start).ceilDiv(bn), { stages })) {
      const column = end.sub(n.add(1).mul(bn));
      const key = T.shared(k.at(b, group).tileAt([column, 0], [bn, bd]));
      const value = T.shared(v.at(b, group).tileAt([column, 0], [bn, be]));
      const place = Object.assign(placeOf(b, [own, column], [bm, bn]), { head: h });
      const products = T.gemm(query, key.transposed);
      const changed =
        score && T.full(f32, [bm, bn], callOption(kernelAdvice("T"), "score", score, products.mul(scale), place));
      const scores = T.fragment(changed ?? products).named("scores");
      const isCut = column.lt(window === undefined ? 0 : own.add(bm - window).maximum(0));
      T.if(causal ? isCut.or(column.add(bn - 1).gt(own)) : isCut, () => {
        const [keys, last] = [T.iota([bn]), causal ? positions(own.sub(column), bm, 0) : undefined];
        const isRecent = keys.ge(
          last && window !== undefined ? last.sub(window - 1).maximum(column.neg()) : column.neg(),
        );
        scores.set((last ? isRecent.and(keys.le(last)) : isRecent).select(scores, Number.NEGATIVE_INFINITY));
      });
      softmax.add(scores, value);
    }
    const within = (tile: Tile, fill: number): Tile =>
      queryLengths ? positions(first, bm, 0).lt(height).select(tile, fill) : tile;
    T.copy(within(softmax.meanOrZero, 0), out.at(b, h).tileAt([first, 0], [bm, be]));
    T.copy(within(softmax.logTotal, Number.NEGATIVE_INFINITY), logTotals.at(b, h).tileAt([first], [bm]).expand(1));
  }
}

function makeAttention<D extends Half = typeof f16>(options: AttentionOptions<D> = {}) {
  checkMask(options);
  const parameters = parametersOf(options.dtype ?? (f16 as D));
  const checks = { fastMath: true, ...forwardChecks(options) };
  const make = (persistent = true) =>
    kernel("attention", parameters, (views, sizes) => attend(views, sizes, { persistent, ...options }), checks);
  // A persistent grid hides each block's start, but deals out very long rows less evenly than the card does.
  return adaptive<typeof parameters, boolean>(
    ({ L }, target) => isRoomy(target) && (!options.causal || L <= 8192),
    make,
  );
}

/** out = softmax(scale · q · kᵀ) · v, for H heads of queries that share G of keys and values. A query that sees no key gives zeros. */
export const attention = factory("attention", forwardFields, makeAttention);

function makeRaggedAttention<D extends Half = typeof f16>(options: AttentionOptions<D> = {}) {
  checkMask(options);
  const lengths = T.input(i32, ["B"]);
  const parameters = { ...parametersOf(options.dtype ?? (f16 as D)), queryLengths: lengths, keyLengths: lengths };
  const checks = { fastMath: true, ...raggedChecks(options) };
  return kernel("ragged_attention", parameters, (views, sizes) => attend(views, sizes, options), checks);
}

/** The same for sequences of different lengths, padded at their ends. The padding may hold anything, and costs little. */
export const raggedAttention = factory("raggedAttention", forwardFields, makeRaggedAttention);
