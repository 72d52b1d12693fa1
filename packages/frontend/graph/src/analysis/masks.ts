/** Finds the fixed masks of an attention that its kernel need not read. */

import {
  arith,
  arithmetic,
  type Builder,
  constantOf,
  isFloat,
  type Operation,
  type Scalar,
  type Value,
} from "@core/ir";
import { Evaluator } from "../dialect/evaluate.ts";
import { arrayType } from "../dialect/types.ts";
import { beforeReshapes, commonRow } from "../dialect/views.ts";
import { isAtMost } from "../sizes/decisions.ts";
import type { Shape } from "../sizes/shape.ts";
import { isNumber, type Size, times } from "../sizes/size.ts";
import { dependsOnSizes } from "./fixed.ts";
import { activationScale } from "./magnitude.ts";
import { isWidening } from "./reads.ts";
import { Triangle } from "./triangle.ts";

/** A score this low has no weight beside a moderate one. */
export const lowestSeen = -3e38;

/** A larger mask that is no plain comparison of positions would take the host too long, and is left for the kernel to read. */
const mostEvaluated = 8192 ** 2;

export interface Masked {
  /** What applies the mask to the scores. */
  readonly op: Operation;
  readonly scores: Value;
  readonly mask: Value;
  /** For an element of the mask: 0 if it leaves its score alone, and else what it adds or puts there. */
  penaltyOf(element: number): number;
}

function asMasked(given: Value): Masked | undefined {
  const op = beforeReshapes(given).producer;
  if (op?.definition === arith.Add)
    return { op, scores: op.operands[0], mask: op.operands[1], penaltyOf: (each) => each };
  if (!op?.is(arith.Select)) return undefined;
  const [whenTrue, whenFalse] = [op.whenTrue, op.whenFalse].map((side) => Number(constantOf(side)));
  const mask = op.condition;
  if (whenTrue <= lowestSeen) return { op, scores: op.whenFalse, mask, penaltyOf: (each) => (each ? whenTrue : 0) };
  if (whenFalse <= lowestSeen) return { op, scores: op.whenTrue, mask, penaltyOf: (each) => (each ? 0 : whenFalse) };
  return undefined;
}

/** The one mask of scores that are moderate without it. A bias may be added before it, after it or to it. */
export function maskOnModerate(given: Value, isModerate: (value: Value) => boolean): Masked | undefined {
  const op = beforeReshapes(given).producer;
  if (op?.is(arith.Cast)) return isWidening(op) ? maskOnModerate(op.source, isModerate) : undefined;
  const masked = asMasked(given);
  if (!masked || op?.is(arith.Select)) return masked && isModerate(masked.scores) ? masked : undefined;
  const [scores, mask] = isModerate(masked.scores) ? [masked.scores, masked.mask] : [masked.mask, masked.scores];
  if (!isModerate(scores) || isModerate(mask)) return undefined;
  return maskOnModerate(mask, isModerate) ?? { ...masked, scores, mask };
}

export class Masks {
  readonly #fixed: ReadonlySet<Value>;
  readonly #evaluator = new Evaluator();
  readonly #isActivation = activationScale();

  constructor(fixed: ReadonlySet<Value>) {
    this.#fixed = fixed;
  }

  /** The scores before a fixed mask that hides nothing, or just what lies above the diagonal. */
  stripped(builder: Builder, given: Value, [rows, columns]: Shape): { scores: Value; causal: boolean } {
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

  #isCausal(builder: Builder, { scores, mask, penaltyOf }: Masked, rows: Size, columns: Size): boolean {
    // It must be the same for every batch.
    const plane = this.#fixed.has(mask) && commonRow(builder, mask, times(rows, columns));
    if (!plane || !isAtMost(rows, columns)) return false;
    // Where another mask may hide all that a row sees, a finite penalty still leaves the rest some weight.
    const hidden = this.#isActivation(scores) ? lowestSeen : Number.NEGATIVE_INFINITY;
    const holds = (element: Scalar, isSeen: boolean): boolean =>
      isSeen ? penaltyOf(Number(element)) === 0 : penaltyOf(Number(element)) <= hidden;
    const [seen, unseen] = [true, false].map((isSeen) => new Triangle(rows, columns, isSeen).elementOf(plane));
    if (seen !== undefined && unseen !== undefined) return holds(seen, true) && (rows === 1 || holds(unseen, false));
    if (!isNumber(rows) || !isNumber(columns) || rows * columns > mostEvaluated || dependsOnSizes(plane)) return false;
    return Array.prototype.every.call(this.#evaluator.values(plane), (element: Scalar, at: number) =>
      holds(element, at % columns <= Math.floor(at / columns) + columns - rows),
    );
  }
}
