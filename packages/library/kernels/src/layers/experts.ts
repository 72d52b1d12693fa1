/** A layer of gated experts, from the router's scores to the weighted sum. Each expert's rows are cut into tiles of bm, and the tiles are numbered. */
import { f16, f32, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option, type Tile, type View } from "@frontend/tracer";
import { softmaxOf } from "../attention/checks.ts";
import { ceilDiv, fitted } from "../extents.ts";
import { factory } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { ranked } from "../logits/top-k.ts";
import { positions } from "../positions.ts";
import { sumProducts } from "../products/sum.ts";
import { elementsOf, sumOver, tabulate } from "../reference.ts";

export interface ExpertOptions<D extends Half> extends HalfOptions<D> {
  /** How many experts each token visits, 8 by default. */
  readonly k?: number;
  /** 128 by default. Where an expert gets fewer rows, as in decoding, 64 wastes less. */
  readonly bm?: number;
  readonly stages?: number;
  readonly persistent?: boolean;
}

type Sizes = Readonly<Record<"M" | "D" | "F" | "E", number>>;
type Inputs = Readonly<Record<"x" | "scores" | "gate" | "up" | "down", HostArray>>;

const checks = <D extends Half>(dtype: D, k: number) => ({
  examples: [
    { M: 140, D: 72, F: 24, E: k },
    { M: 5, D: 40, F: 24, E: k + 1 },
  ],
  flops: ({ M, D, F }: Sizes) => 6 * M * k * D * F,
  tolerance: roundings(4, dtype),
  inputs: ({ D, F, E }: Sizes, device: Device) => ({
    gate: Tensor.random(dtype, [E, F, D], device, { seed: 2, scale: D ** -0.5 }),
    up: Tensor.random(dtype, [E, F, D], device, { seed: 3, scale: D ** -0.5 }),
    down: Tensor.random(dtype, [E, D, F], device, { seed: 4, scale: F ** -0.5 }),
  }),
  reference(inputs: Inputs, { M, D, F, E }: Sizes) {
    const [x, score, gate, up, down] = [inputs.x, inputs.scores, inputs.gate, inputs.up, inputs.down].map(elementsOf);
    const chosen = Array.from({ length: M }, (_, m) => ranked((e) => score(m, e), E).slice(0, k));
    const shares = chosen.map((own, m) => softmaxOf(tabulate([k], (j) => score(m, own[j]))).weights);
    const hidden = tabulate([M, k, F], (m, j, f) => {
      const [g, u] = [gate, up].map((weight) => sumOver(D, (d) => x(m, d) * weight(chosen[m][j], f, d)));
      return (shares[m][j] * g * u) / (1 + Math.exp(-g));
    });
    const term = (m: number, d: number, j: number): number =>
      sumOver(F, (f) => hidden[(m * k + j) * F + f] * down(chosen[m][j], d, f));
    return { y: tabulate([M, D], (m, d) => sumOver(k, (j) => term(m, d, j))) };
  },
});

function parametersOf<D extends Half>(dtype: D, k: number, bm: number) {
  // Each expert adds at most one partial tile.
  const tiles = `floor(M*${k}/${bm})+E` as const;
  return {
    x: T.input(dtype, ["M", "D"]),
    scores: T.input(f32, ["M", T.static("E")]),
    gate: T.input(dtype, ["E", "F", "D"]),
    up: T.input(dtype, ["E", "F", "D"]),
    down: T.input(dtype, ["E", "D", "F"]),
    /** Each expert's tokens, and how many they are. Atomics on one line of memory take turns, so each count has its own. */
    queues: T.scratch(i32, ["E", "M"]),
    counts: T.scratch(i32, ["E", 32], { zeroed: true }),
    /** Each token's experts, its places in their queues, and their shares. */
    experts: T.scratch(i32, ["M", k]),
    slots: T.scratch(i32, ["M", k]),
    shares: T.scratch(f32, ["M", k]),
    /** Each expert's first tile, and each tile's expert, which is E for one that is not needed. */
    firstTiles: T.scratch(i32, ["E"]),
    owners: T.scratch(i32, [tiles]),
    hidden: T.scratch(dtype, [tiles, bm, "F"]),
    results: T.scratch(dtype, [tiles, bm, "D"]),
    y: T.output(dtype, ["M", "D"]),
  };
}

type Views = Record<keyof ReturnType<typeof parametersOf>, View>;

function route(views: Views, M: Tile, E: number, k: number, bm: number): void {
  const { scores, queues, counts, experts, slots, shares, firstTiles, owners } = views;
  const rows = 16;
  for (const [m] of T.grid([M.ceilDiv(rows)])) {
    const tokens = positions(m.mul(rows), rows, 0);
    const [best, chosen] = T.topK(scores.tile([m, 0], [rows, E]), k);
    const [weights, mask] = [best.sub(best.max(1)).exp(), tokens.lt(M)];
    const places = T.atomicAdd(counts.at(chosen, 0), 1, { mask });
    T.scatter(queues.at(chosen, places), tokens, { mask });
    experts.tile([m, 0], [rows, k]).set(chosen);
    slots.tile([m, 0], [rows, k]).set(places);
    shares.tile([m, 0], [rows, k]).set(weights.div(weights.sum(1)));
  }
  for (const [part] of T.grid([ceilDiv(owners.size(0), rows)])) {
    const own = counts.at(":", 0).ceilDiv(bm);
    const ends = T.cumsum(own, 0);
    const before = ends.le(positions(part.mul(rows), rows, 0)).to(i32);
    T.copy(before.sum(1), owners.tile([part], [rows]).expand(1));
    T.if(part.eq(0), () => firstTiles.set(ends.sub(own)));
  }
}

/** The experts' results are summed in a fixed order, so that a call gives the same bits each time. */
function combine(
  { experts, slots, shares, firstTiles, results, y }: Views,
  M: Tile,
  D: Tile,
  k: number,
  bm: number,
): void {
  const width = 1024;
  for (const [n, m] of T.grid([D.ceilDiv(width), M])) {
    const sum = T.fragment(f32, [width], 0);
    for (const j of T.serial(k, { unroll: Math.min(k, 8) })) {
      const slot = slots.at(m, j).load();
      const row = results.at(firstTiles.at(experts.at(m, j)).add(slot.div(bm)), slot.rem(bm));
      sum.set(row.tile([n], [width]).to(f32).fma(shares.at(m, j), sum));
    }
    y.at(m).tile([n], [width]).set(sum);
  }
}

function makeExperts<D extends Half = typeof f16>(options: ExpertOptions<D> = {}) {
  const { dtype = f16 as D, k = 8, bm = 128, stages, persistent = true } = options;
  return kernel("mixture_of_experts", parametersOf(dtype, k, bm), (views, { M, D, F, E }) => {
    const { x, gate, up, down, queues, counts, firstTiles, owners, hidden, results } = views;
    T.require(k <= E && E <= 1024, "there are at least k experts, and at most 1024");
    const { hasAsyncTensorCores, waveSize } = T.target;
    const [bn, bk, warps] = hasAsyncTensorCores ? [256, 64, fitted(bm / 16, 8, 16)] : [128, 32, 256 / waveSize];
    const forTiles = (columns: Tile, body: (n: Tile, tile: Tile, e: Tile) => void): void => {
      for (const [n, tile] of T.grid([columns, owners.size(0)], { warps, persistent })) {
        const e = owners.at(tile).load();
        T.if(e.lt(E), () => body(n, tile, e));
      }
    };
    route(views, M, E, k, bm);
    forTiles(F.ceilDiv(bn / 2), (n, tile, e) => {
      const queue = queues.at(e).slice(0, 0, counts.at(e, 0));
      const tokens = queue.tile([tile.sub(firstTiles.at(e))], [bm]).load({ fill: -1 });
      const left = (step: Tile): View => x.at(tokens.expand(1), T.iota([bk]).add(step.mul(bk)));
      const rights = [gate, up].map((all) => (step: Tile) => all.at(e).transposed.tile([step, n], [bk, bn / 2]));
      const [gates, values] = sumProducts({ dtype, K: D, left, rights }, { bm, bn: bn / 2, bk, warps, stages });
      T.copy(gates.silu().mul(values), hidden.at(tile).tile([0, n], [bm, bn / 2]));
    });
    forTiles(D.ceilDiv(bn), (n, tile, e) => {
      const left = (step: Tile): View => hidden.at(tile).tile([0, step], [bm, bk]);
      const right = (step: Tile): View => down.at(e).transposed.tile([step, n], [bk, bn]);
      const [sum] = sumProducts({ dtype, K: F, left, rights: [right] }, { bm, bn, bk, warps, stages });
      T.copy(sum, results.at(tile).tile([0, n], [bm, bn]));
    });
    combine(views, M, D, k, bm);
  }).withOptions({ fastMath: true, earlyLaunch: true, ...checks(dtype, k) });
}

/** y = Σ share · down · (silu(gate · x) · (up · x)) over each token's k experts of the greatest scores, whose softmax gives the shares. */
export const mixtureOfExperts = factory(
  "mixtureOfExperts",
  { k: option.count, bm: option.count, stages: option.count, persistent: option.flag },
  makeExperts,
);
