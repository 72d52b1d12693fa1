/** The part of `T` that every kernel language has. */

import type { DType } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { entryPoints } from "../calls/entry-points.ts";
import { declarations } from "../kernel/parameters.ts";
import { termOf } from "../values/arithmetic.ts";
import { converted } from "../values/elements.ts";
import { select } from "../values/elementwise.ts";
import { iota } from "../values/iota.ts";
import { checkDType } from "../values/promotion.ts";
import { checkShape, type Shape } from "../values/shapes.ts";
import { currentTrace } from "../values/trace.ts";
import { type Operand, Tile } from "../values/traced.ts";
import { assembly } from "./assembly.ts";
import { argmax, argmin, cumsum, reduce, scan } from "./combining.ts";
import { branch, grid, requirement, serial, whileLoop } from "./control.ts";
import { assert, print } from "./messages.ts";
import { normal, randomBits, uniform } from "./random.ts";
import { gather, join, reshape, split } from "./reordering.ts";
import { accumulate, atomics, scatter } from "./scatter.ts";
import { histogram, topK } from "./selection.ts";
import { sort } from "./sorting.ts";
import { sparse } from "./sparse.ts";
import { convertLayout } from "./stated-layout.ts";

const sharedWords = {
  grid,
  serial,
  while: whileLoop,
  if: branch,
  require: requirement,
  ...{ print, assert },

  iota,
  ...{ reduce, scan, cumsum, argmax, argmin },
  ...{ reshape, join, split, gather, sort, convertLayout },
  ...{ topK, histogram, sparse },
  ...{ scatter, accumulate },
  asm: assembly,
  ...{ randomBits, uniform, normal },

  /** A scalar of a stated type. */
  constant: (dtype: DType, value: Operand): Tile =>
    new Tile(converted(termOf(value), checkDType(dtype), []), { dtype }),

  full: (dtype: DType, shape: Shape, value: Operand): Tile =>
    new Tile(converted(termOf(value), checkDType(dtype), checkShape(shape)), { dtype }),

  select: (condition: Operand, whenTrue: Operand, whenFalse: Operand): Tile =>
    new Tile(select(termOf(condition), termOf(whenTrue), termOf(whenFalse))),
};

export type Vocabulary<Words> = typeof declarations &
  typeof atomics &
  typeof sharedWords &
  Words & { readonly target: TargetInfo };

/** A language's `T`: the shared words and its own, each of which notes its caller's line. */
export function vocabulary<Words extends object>(words: Words): Vocabulary<Words> {
  return entryPoints({
    ...declarations,
    ...atomics,
    ...sharedWords,
    ...words,
    get target(): TargetInfo {
      return currentTrace().target;
    },
  });
}
