import { i64, refuse } from "@core/ir";
import type { GraphBuilder } from "../../builder/build.ts";
import { recur } from "../../builder/recurrence.ts";
import type { GraphValue } from "../../builder/value.ts";
import { agree } from "../../sizes/decisions.ts";
import { productOf, times } from "../../sizes/size.ts";
import { expectRank, upTo } from "./operator.ts";
import { attains } from "./ranking.ts";

/** By elimination with partial pivoting. Each step emits its pivot, negated if it swaps two rows. */
export function determinants(graph: GraphBuilder, x: GraphValue): GraphValue {
  expectRank(x, 2);
  const [others, [side, width]] = [x.sizes.slice(0, -2), x.sizes.slice(-2)];
  if (!agree(side, width)) refuse(`${x} is not square`);
  if (side === 0) return graph.full(x.dtype, others, 1);
  const { emitted } = recur(
    x.reshape([productOf(others), times(side, side)]),
    side,
    {},
    ({ step, state, graph: inner }) => {
      const [matrix, rows] = [state.reshape([side, side]), upTo(inner, side)];
      const sizes = rows.ge(step).select(matrix.gatherOrZero(1, step).abs(), -1);
      const chosen: GraphValue = attains(sizes, sizes.max()).select(rows.to(x.dtype), side).min().reshape([]).to(i64);
      const [leading, swapped] = [
        matrix.gatherOrZero(0, chosen),
        matrix.gatherOrZero(0, rows.eq(chosen).select(step, rows)),
      ];
      const pivot = leading.gatherOrZero(0, step);
      const factors = pivot.eq(0).select(0, swapped.gatherOrZero(1, step).div(pivot));
      return {
        state: swapped.sub(factors.expand(1).mul(leading)),
        emitted: chosen.eq(step).select(pivot, pivot.neg()),
      };
    },
  );
  return emitted.product([1, 2]).reshape(others);
}
