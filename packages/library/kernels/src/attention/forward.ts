import { f16, f32, i32 } from "@core/ir";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, callOption, kernelAdvice, type Tile, type View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import type { Half } from "../halves.ts";
import { placeOf, positions } from "../positions.ts";
import { forwardChecks, raggedChecks } from "./checks.ts";
import { type Choice, type ChosenOptions, choose } from "./choice.ts";
import { attendFew, scratchOfSplits } from "./few-queries.ts";
import { flashAttention } from "./flash.ts";
import { backwards } from "./key-walks.ts";
import {
  type AttentionOptions,
  type AttentionSizes,
  checkMask,
  forwardFields,
  forwardTiles,
  requireHeads,
} from "./options.ts";
import { inPairs, inTurn } from "./order.ts";

const parametersOf = <D extends Half>(dtype: D) => ({
  q: T.input(dtype, ["B", "H", "L", T.static("D")]),
  k: T.input(dtype, ["B", "G", "S", "D"]),
  v: T.input(dtype, ["B", "G", "S", T.static("E")]),
  out: T.output(dtype, ["B", "H", "L", "E"]),
  logTotals: T.output(f32, ["B", "H", "L"]),
});

type Views = Record<keyof ReturnType<typeof parametersOf>, View> & Partial<Record<"queryLengths" | "keyLengths", View>>;

function attend(views: Views, { B, H, G, L, S, D, E }: AttentionSizes<Tile>, options: ChosenOptions): void {
  const { q, k, v, out, logTotals, queryLengths, keyLengths } = views;
  const { window, causal = window !== undefined, score, scale = D ** -0.5, persistent = false } = options;
  const tiles = forwardTiles(Math.max(D, E), options, T.target);
  const { bm, bn, warps } = tiles;
  const blocks = L.ceilDiv(bm);
  requireHeads({ H, G, D, E });
  const order = (causal && window === undefined && persistent ? inPairs : inTurn)(blocks, H, B);

  for (const point of T.grid(order.extents, { warps, persistent, cluster: options.cluster })) {
    const [block, h, b] = order.locate(point);
    const first = L.ceilDiv(16).mul(16).sub(block.add(1).mul(bm)); // so the block that is not full is the shortest
    const group = h.div(H.div(G));
    const [height, length] = [queryLengths?.at(b).minimum(L) ?? L, keyLengths?.at(b).minimum(S) ?? S];
    const own = first.add(length).sub(height); // where the first query stands among the keys
    const end = first
      .lt(height)
      .and(block.lt(blocks))
      .select(causal ? own.add(bm).minimum(length) : length, 0);
    const changed =
      score &&
      ((products: Tile, column: Tile): Tile => {
        const place = Object.assign(placeOf(b, [own, column], [bm, bn]), { head: h });
        return T.full(f32, [bm, bn], callOption(kernelAdvice("T"), "score", score, products.mul(scale), place));
      });
    const softmax = flashAttention(
      {
        ...{ queries: q.at(b, h), keys: k.at(b, group), values: v.at(b, group), headSizes: [D, E], first },
        ...{ scale: score ? 1 : scale, score: changed, areModerate: !score },
        walk: backwards(own, end, { causal, window }, tiles),
      },
      tiles,
    );
    const within = (tile: Tile, fill: number): Tile =>
      queryLengths ? positions(first, bm, 0).lt(height).select(tile, fill) : tile;
    T.copy(within(softmax.meanOrZero, 0), out.at(b, h).tileAt([first, 0], [bm, padded(E)]));
    T.copy(within(softmax.logTotal, Number.NEGATIVE_INFINITY), logTotals.at(b, h).tileAt([first], [bm]).expand(1));
  }
}

function makeAttention<D extends Half = typeof f16>(options: AttentionOptions<D> = {}) {
  checkMask(options);
  const parametersFor = (splits?: number) => ({
    ...parametersOf(options.dtype ?? (f16 as D)),
    ...scratchOfSplits(splits),
  });
  const make = ({ splits, ...chosen }: Choice = { persistent: true }) =>
    kernel("attention", parametersFor(splits), (views, sizes) =>
      splits ? attendFew(views, sizes, { ...options, splits }) : attend(views, sizes, { ...chosen, ...options }),
    ).withOptions({ fastMath: true, ...(splits && { earlyLaunch: true }), ...forwardChecks(options) });
  return adaptive<ReturnType<typeof parametersFor>, Choice>((sizes, target) => choose(sizes, options, target), make);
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
