/**
 * Finds the accesses by tiles of offsets that can move vectors: along some axis the offsets count up from a multiple of
 * the run, and the mask is the same all through each run. Where the offsets are the same too, one load serves the run.
 * In a shared buffer it is the last coordinate that counts up, while the others stay.
 */

import { arith, elementOf, gcd, type IntegerFacts, isFloat, type Value } from "@core/ir";
import { longestSumOf } from "../../analysis/atomic-sums.ts";
import { backwardSlice } from "../../analysis/dependence.ts";
import { analyseWindows } from "../../analysis/windows.ts";
import { Gather } from "../../ir/block/memory.ts";
import { describeTensor, factsOf, type GridOp } from "../../ir/block/program.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { Broadcast, Iota, Permute } from "../../ir/block/tiles.ts";
import { isTile, memoryType, SharedType, tileType } from "../../ir/block/types.ts";
import { gridsOf, note } from "../../ir/kernels.ts";
import { binaryPart, product } from "../../layout/extent.ts";
import { pieceBytes } from "../../layout/shared.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

/** What holds along an axis, for each aligned run whose length divides these. A 0 is as long as any, being a multiple of all. */
interface Runs {
  /** The elements count up from a multiple of the length. */
  readonly counting: number;
  /** The elements are equal. */
  readonly steady: number;
}

const unknown: Runs = { counting: 1, steady: 1 };
const level: Runs = { counting: 1, steady: 0 };

const longer = (a: number, b: number): number => (a === 0 || b === 0 ? 0 : binaryPart(a) > binaryPart(b) ? a : b);

class RunAnalysis {
  readonly #facts: IntegerFacts;
  readonly #known = new Map<string, Runs>();

  constructor(facts: IntegerFacts) {
    this.#facts = facts;
  }

  of(tile: Value, axis: number): Runs {
    const key = `${tile.id} ${axis}`;
    const runs = this.#known.get(key) ?? this.#derive(tile, axis);
    this.#known.set(key, runs);
    return runs;
  }

  #derive(tile: Value, axis: number): Runs {
    const op = tile.producer;
    if (tileType(tile).shape[axis] === 1 || op?.is(arith.Splat)) return level;
    if (op?.is(Iota)) return op.axis === axis ? { counting: 0, steady: 1 } : level;
    if (op?.is(Broadcast)) return this.of(op.source, axis);
    if (op?.is(Permute)) return this.of(op.source, op.order[axis]);
    if (!op || !(op.definition.elementwise || op.is(Gather))) return unknown;
    const operands = op.operands.filter(isTile);
    const steady = operands.reduce((run, operand) => gcd(this.of(operand, axis).steady, run), 0);
    if (op.is(Gather) || operands.some(({ type }) => isFloat(elementOf(type)))) return { counting: 1, steady };

    /** The runs in which `counter` counts up, and passes no multiple of `step` but at the start. */
    const against = (counter: Value, step: Value): number =>
      gcd(gcd(this.of(counter, axis).counting, this.of(step, axis).steady), this.#facts.of(step).divisor);
    const [a, b] = operands;
    const { definition } = op;
    // i < edge and edge ≤ i both change just where i reaches the edge.
    if (definition === arith.Less) return { counting: 1, steady: longer(steady, against(a, b)) };
    if (definition === arith.LessEqual) return { counting: 1, steady: longer(steady, against(b, a)) };
    if (isFloat(elementOf(tile.type)) || !this.#facts.isExact(tile)) return { counting: 1, steady };
    if (definition === arith.Cast) return this.of(a, axis);
    if (definition === arith.Add) return { counting: longer(against(a, b), against(b, a)), steady };
    if (definition === arith.Sub) return { counting: against(a, b), steady };
    const divides = b !== undefined && this.#facts.of(a).least >= 0;
    if (divides && definition === arith.Rem) return { counting: against(a, b), steady };
    return { counting: 1, steady: divides && definition === arith.Div ? longer(steady, against(a, b)) : steady };
  }
}

function findIn(grid: GridOp, analysis: RunAnalysis, target: Target): void {
  const accesses = grid.nested
    .filter((op) => op.is(Gather) || op.is(Scatter) || op.is(Atomic))
    .filter((op) => op.flat || (op.base.type instanceof SharedType && !op.is(Atomic) && op.indices.length > 0));
  const inputs = backwardSlice(
    accesses.flatMap(({ indices, mask }) => [...indices, mask]),
    grid,
  );
  // In this order each tile's operands are known already, so an unrolled loop's chain takes no deep recursion.
  for (const tile of grid.nested.flatMap(({ results }) => results))
    if (inputs.has(tile) && isTile(tile)) for (const axis of tileType(tile).shape.keys()) analysis.of(tile, axis);
  for (const op of accesses) {
    const alignment = op.flat ? (describeTensor(op.base).facts?.alignment ?? 0) : pieceBytes;
    const aligned = (alignment * 8) / memoryType(op.base).element.bits || 1;
    const [last, ...others] = op.indices.toReversed();
    const along = (kind: keyof Runs, most: number): { axis: number; run: number }[] =>
      tileType(op.mask).shape.map((extent, axis) => {
        const limits = [
          analysis.of(last, axis)[kind],
          ...[op.mask, ...others].map((tile) => analysis.of(tile, axis).steady),
          extent,
        ];
        return { axis, run: binaryPart(limits.reduce((common, limit) => gcd(limit, common), most)) };
      });
    const isLong = ({ run }: { run: number }): boolean => run > 1;
    const longest = op.is(Atomic) ? longestSumOf(op, target) : aligned;
    const neighbours = along("counting", Math.min(aligned, longest)).findLast(isLong);
    if (op.is(Atomic) && longest > 1 && !neighbours && product(tileType(op.mask).shape) > 1)
      note(op, "this atomic adds one element at a time, since it is not known to reach aligned neighbours");
    const equals = op.is(Gather) && op.flat ? along("steady", 0).findLast(isLong) : undefined;
    op.update({ runs: neighbours ?? (equals && { ...equals, repeats: true }) });
  }
}

export const findRuns: ProgramPass = {
  name: "find-runs",
  run(program, { target }) {
    analyseWindows(program);
    const analysis = new RunAnalysis(factsOf(program));
    for (const grid of gridsOf(program)) findIn(grid, analysis, target);
  },
};
