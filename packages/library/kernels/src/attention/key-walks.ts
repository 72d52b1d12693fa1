/**
 * In which order a block of queries takes the keys, bn at a step, and which of them it masks.
 *
 *   forwards    |0 1 2 3|4 5 6 7|8 9 · ·|     every step starts on a multiple of bn
 *   backwards   |· · 0 1|2 3 4 5|6 7 8 9|     no step reads past the last key
 */
import { index } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { Index, Tile, View } from "@frontend/tracer";
import { minus, plus } from "../extents.ts";
import { positions } from "../positions.ts";
import type { MaskOptions, Tiles } from "./options.ts";

export interface KeyWalk {
  steps(): Tile;
  /** The first key of a step. */
  columnAt(step: Tile): Tile;
  /** Makes the scores of unseen keys −∞. A step that has none branches around the work. */
  mask(scores: View, column: Tile): void;
}

const hideUnless = (isSeen: Tile, scores: View): void => scores.set(isSeen.select(scores, Number.NEGATIVE_INFINITY));

/** For a `score` that loads, whose columns are then aligned and never negative. `first` is the block's first query. */
export function forwards(first: Tile, [L, S]: readonly Index[], causal: boolean, { bm, bn }: Tiles): KeyWalk {
  // Every row sees the keys before `common`, and none sees those from `end` on.
  const common = causal ? first.add(plus(minus(S, L), 1)) : T.constant(index, 0).add(S);
  const end = causal ? first.add(plus(minus(S, L), bm)).minimum(S) : common;
  return {
    steps: () => end.ceilDiv(bn),
    columnAt: (step) => step.mul(bn),
    mask(scores, column) {
      if (!causal && typeof S === "number" && S % bn === 0) return;
      T.if(column.add(bn).gt(common), () => {
        const seen = causal ? positions(common, bm, 0) : common;
        hideUnless(T.iota([bn]).lt(seen.sub(column)), scores);
      });
    },
  };
}

/** Only those steps of a forward walk that hold a key from `start` to before `end`. */
export function between(walk: KeyWalk, [start, end]: readonly Tile[], { bn }: Tiles): KeyWalk {
  const skipped = start.maximum(0).div(bn);
  return {
    ...walk,
    steps: () => end.maximum(0).ceilDiv(bn).minimum(walk.steps()).sub(skipped).maximum(0),
    // No step passes the last. Saying so spares the loads of a mask their tests.
    columnAt: (step) => walk.columnAt(step.add(skipped).minimum(walk.steps().sub(1).maximum(0))),
  };
}

/**
 * For keys whose padding may hold anything. The diagonal also crosses as few steps as it can.
 * `own` is where the block's first query stands among the keys, and none of its queries sees those from `end` on.
 */
export function backwards(own: Tile, end: Tile, { causal, window }: MaskOptions, { bm, bn }: Tiles): KeyWalk {
  const start = window === undefined ? 0 : own.sub(window - 1).maximum(0);
  return {
    steps: () => end.sub(start).ceilDiv(bn),
    columnAt: (step) => end.sub(step.add(1).mul(bn)),
    mask(scores, column) {
      const isCut = column.lt(window === undefined ? 0 : own.add(bm - window).maximum(0));
      T.if(causal ? isCut.or(column.add(bn - 1).gt(own)) : isCut, () => {
        const [keys, last] = [T.iota([bn]), causal ? positions(own.sub(column), bm, 0) : undefined];
        const oldest = last && window !== undefined ? last.sub(window - 1).maximum(column.neg()) : column.neg();
        hideUnless(last ? keys.ge(oldest).and(keys.le(last)) : keys.ge(oldest), scores);
      });
    },
  };
}
