/**
 * Latent attention whose sums are too wide for one warp group. If two groups each took half of the scores, both would read all the
 * queries from shared memory, and would exchange each row's peak. So one takes all the scores, and passes on the weights:
 *
 *   copier     tokens ─▶ a ring of two stages
 *   leader     scores ─▶ weights, decay ─▶ the left half of the sums
 *   follower                 ╰───────────▶ the right half
 */
import { f32 } from "@core/ir";
import { B } from "@frontend/block-dsl";
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { accumulated, RunningSoftmax } from "./running-softmax.ts";
import { type PartStore, storePart } from "./split-keys.ts";

interface Walk {
  /** The first, and the end. */
  readonly steps: [Tile, Tile];
  tokens(step: Tile): readonly View[];
  hide(scores: Tile, step: Tile): Tile;
}

/** One block's work. Its queries and its tokens each have a latent part and a rotary one. */
export interface LatentBlock {
  readonly queries: readonly View[];
  /** It loads the sequence's length, so each role calls it for itself. */
  walk(): Walk;
  readonly scale: number;
  readonly store: PartStore;
}

const [stages, groupRows, widestOfGroup] = [2, 64, 256];

/** Whether tensor cores sum in the registers of warp groups, it takes two of those, and the buffers fit. */
export function suitsRoles([bm, bn]: readonly number[], [width, rotary]: readonly number[]): boolean {
  const { hasAsyncTensorCores, hasTensorMemory, largestCluster, sharedBytes } = T.target;
  const bytes = 2 * ((bm + stages * bn) * (width + rotary) + bm * bn) + 1024;
  const hasGroups = hasAsyncTensorCores && !hasTensorMemory && largestCluster > 1;
  return hasGroups && bm === groupRows && width === 2 * widestOfGroup && bytes <= sharedBytes;
}

export function attendInRoles({ queries, walk, scale, store }: LatentBlock, bn: number): void {
  const [{ dtype }, [bm, width]] = [queries[0], queries[0].shape];
  const half = width / 2;
  const held = queries.map(({ shape }) => B.shared(dtype, shape));
  const rings = queries.map(({ shape }) => B.shared(dtype, [stages, bn, shape[1]]));
  const [weights, factors] = [B.shared(dtype, [bm, bn]), B.shared(f32, [bm, 1])];
  const [begun, full, empty] = [B.barriers(1), B.barriers(stages), B.barriers(stages, { arrivals: 2 })];
  const [passed, taken] = [B.barriers(1), B.barriers(1)].map((barriers) => () => barriers.at(0));
  const valuesOf = (turn: Tile, side: number): View => rings[0].at(turn.rem(stages)).tile([0, side], [bn, half]);

  /** Gives how many turns there were. */
  function eachTurn(body: (turn: Tile, step: Tile, walk: Walk) => void): Tile {
    const own = walk();
    const [first, end] = own.steps;
    const turns = end.sub(first).maximum(0);
    for (const turn of T.serial(turns)) body(turn, first.add(turn), own);
    return turns;
  }

  B.role({ warps: 1 }, () => {
    for (const [at, query] of queries.entries()) begun.at(0).copy(query, held[at]);
    begun.at(0).arrive();
    eachTurn((turn, step, { tokens }) => {
      empty.at(turn).wait(turn.div(stages).sub(1));
      for (const [at, part] of tokens(step).entries()) full.at(turn).copy(part, rings[at].at(turn.rem(stages)));
      full.at(turn).arrive();
    });
  });

  B.role({ warps: 4 }, () => {
    const softmax = new RunningSoftmax([bm, half], scale);
    begun.at(0).wait(0);
    const turns = eachTurn((turn, step, { hide }) => {
      full.at(turn).wait(turn.div(stages));
      const [latent, rotary] = rings.map((ring) => ring.at(turn.rem(stages)).transposed);
      const scores = T.gemm(held[1], rotary, { add: T.gemm(held[0], latent) });
      softmax.add(hide(scores, step), valuesOf(turn, 0), (own, decay) => {
        taken().wait(turn.sub(1));
        weights.set(own);
        factors.set(decay);
        passed().arrive();
      });
      empty.at(turn).arrive();
    });
    taken().wait(turns.sub(1));
    factors.set(softmax.shareOrZero);
    passed().arrive();
    storePart(softmax, store);
  });

  B.role({ warps: 4 }, () => {
    const sum = T.fragment(f32, [bm, half], 0).named("sum");
    const turns = eachTurn((turn) => {
      full.at(turn).wait(turn.div(stages));
      passed().wait(turn);
      sum.set(accumulated(sum.load(), factors.load(), weights, valuesOf(turn, 1)));
      taken().arrive();
      empty.at(turn).arrive();
    });
    passed().wait(turns);
    store(sum.mul(factors), half);
  });
}
