/** Finds the fixed masks of an attention that its kernel need not read. */

import {
  arith,
  arithmetic,
  type Builder,
  constantOf,
  evaluate,
  isFloat,
  type Operation,
  type Scalar,
  type Value,
} from "@core/ir";
import { range } from "@dialect/gpu-layout";
import { Evaluator } from "../dialect/evaluate.ts";
import { Iota, View } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { beforeReshapes, commonRow, mapOf, throughMap } from "../dialect/views.ts";
import { activationScale } from "./magnitude.ts";

/** A score this low has no weight beside a moderate one. */
const lowestSeen = -3e38;

/** A larger mask that is no plain comparison of positions would take the host too long, and is left for the kernel to read. */
const mostEvaluated = 8192 ** 2;

/** Along each row a value stays level, rises or falls evenly, or changes at most once. */
interface Rows {
  readonly course: "level" | "sloped" | "stepped";
  at(row: number, column: number): Scalar;
}

interface Masked {
  readonly scores: Value;
  readonly mask: Value;
  /** For an element of the mask: 0 if it leaves its score alone, and else what it adds or puts there. */
  penaltyOf(element: number): number;
}

function asMasked(given: Value): Masked | undefined {
  const op = beforeReshapes(given).producer;
  if (op?.definition === arith.Add) return { scores: op.operands[0], mask: op.operands[1], penaltyOf: (each) => each };
  if (!op?.is(arith.Select)) return undefined;
  const [whenTrue, whenFalse] = [op.whenTrue, op.whenFalse].map((side) => Number(constantOf(side)));
  const mask = op.condition;
  if (whenTrue <= lowestSeen) return { scores: op.whenFalse, mask, penaltyOf: (each) => (each ? whenTrue : 0) };
  if (whenFalse <= lowestSeen) return { scores: op.whenTrue, mask, penaltyOf: (each) => (each ? 0 : whenFalse) };
  return undefined;
}

export class Masks {
  readonly #fixed: ReadonlySet<Value>;
  readonly #evaluator = new Evaluator();
  readonly #isActivation = activationScale();

  constructor(fixed: ReadonlySet<Value>) {
    this.#fixed = fixed;
  }

  /** The scores before a fixed mask that hides nothing, or just what lies above the diagonal. */
  stripped(builder: Builder, given: Value, [rows, columns]: readonly number[]): { scores: Value; causal: boolean } {
    // A softmax widens narrow scores after they are masked.
    const narrow = beforeReshapes(given).definedBy(arith.Cast)?.source;
    const { element } = arrayType(given);
    if (narrow && isFloat(arrayType(narrow).element) && arrayType(narrow).element.bits < element.bits) {
      const { scores, causal } = this.stripped(builder, narrow, [rows, columns]);
      return { scores: scores === narrow ? given : arithmetic(builder).cast(scores, element), causal };
    }
    const masked = asMasked(given);
    if (!masked) return { scores: given, causal: false };
    const uniform = constantOf(masked.mask);
    if (uniform !== undefined && masked.penaltyOf(Number(uniform)) === 0)
      return { scores: masked.scores, causal: false };
    const causal = this.#isCausal(builder, masked, rows, columns);
    return { scores: causal ? masked.scores : given, causal };
  }

  #isCausal(builder: Builder, { scores, mask, penaltyOf }: Masked, rows: number, columns: number): boolean {
    // It must be the same for every batch.
    const plane = this.#fixed.has(mask) && columns >= rows && commonRow(builder, mask, rows * columns);
    if (!plane) return false;
    // Where another mask may hide all that a row sees, a finite penalty still leaves the rest some weight.
    const hidden = this.#isActivation(scores) ? lowestSeen : Number.NEGATIVE_INFINITY;
    const holds = (element: Scalar, row: number, column: number): boolean =>
      column <= row + columns - rows ? penaltyOf(Number(element)) === 0 : penaltyOf(Number(element)) <= hidden;
    const position = Position.variable("row", rows).times(columns).plus(Position.variable("column", columns));
    const stepped = this.#rowsOf(plane, position);
    if (stepped && stepped.course !== "sloped") {
      // A row that changes once, and does so at the diagonal, needs no more looking at.
      const edgesOf = (row: number): number[] => [
        0,
        row + columns - rows,
        Math.min(row + columns - rows + 1, columns - 1),
      ];
      return range(rows).every((row) => edgesOf(row).every((column) => holds(stepped.at(row, column), row, column)));
    }
    if (rows * columns > mostEvaluated) return false;
    return Array.prototype.every.call(this.#evaluator.values(plane), (element: Scalar, at: number) =>
      holds(element, Math.floor(at / columns), at % columns),
    );
  }

  /** How a value runs along the variable `column`, if that is simple. No more of it is computed than one column. */
  #rowsOf(value: Value, position: Position): Rows | undefined {
    const [op, uniform] = [value.producer as Operation, constantOf(value)];
    if (uniform !== undefined) return { course: "level", at: () => uniform };
    if (op.is(View)) return this.#rowsOf(op.source, throughMap(mapOf(op), position));
    if (!position.isLinear) return undefined;
    const [down, across] = [position.strideOf("row"), position.strideOf("column")];
    const placeOf = (row: number, column: number): number => position.constant + row * down + column * across;
    if (op.is(Iota)) return { course: across ? "sloped" : "level", at: (row, column) => BigInt(placeOf(row, column)) };
    if (across === 0) return { course: "level", at: (row) => this.#evaluator.values(value)[placeOf(row, 0)] };
    if (!op.definition.elementwise) return undefined;
    const operands: Rows[] = [];
    for (const operand of op.operands) {
      const own = this.#rowsOf(operand, position);
      if (!own) return undefined;
      operands.push(own);
    }
    const [course = "level", ...others] = operands.map((each) => each.course).filter((each) => each !== "level");
    const compares = op.definition === arith.Less || op.definition === arith.LessEqual;
    if (others.length > 0 || (course === "sloped" && !compares)) return undefined;
    const elementsAt = (row: number, column: number): Scalar[] => operands.map(({ at }) => at(row, column));
    return {
      course: course === "level" ? course : "stepped",
      at: (row, column) => evaluate(op, elementsAt(row, column)),
    };
  }
}
