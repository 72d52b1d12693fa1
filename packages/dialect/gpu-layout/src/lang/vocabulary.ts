/** The part of `T` that every kernel language has. */
import { type DType, index } from "@core/ir";
import type { TargetInfo } from "@core/runtime";
import { Iota, TileType } from "../block/index.ts";
import { entryPoints } from "./caller.ts";
import { branch, grid, requirement, serial } from "./control.ts";
import { conform, select } from "./elementwise.ts";
import { declarations } from "./parameters.ts";
import { checkDType } from "./promotion.ts";
import { checkAxis, checkShape, type Shape } from "./shapes.ts";
import { currentTrace, here } from "./trace.ts";
import { type Operand, Tile, termOf } from "./traced.ts";

const sharedWords = {
  ...declarations,
  grid,
  serial,
  if: branch,
  require: requirement,

  /** A tile of `index` in which each element is its own coordinate along `axis`, which is by default the last. */
  iota(shape: Shape, axis = -1): Tile {
    const type = new TileType(index, checkShape(shape));
    return new Tile(here().value(Iota, { axis: checkAxis(axis, shape.length) }, type));
  },

  /** A scalar of a stated type. */
  constant: (dtype: DType, value: Operand): Tile => new Tile(conform(termOf(value), checkDType(dtype), [])),

  full: (dtype: DType, shape: Shape, value: Operand): Tile =>
    new Tile(conform(termOf(value), checkDType(dtype), checkShape(shape))),

  select: (condition: Operand, whenTrue: Operand, whenFalse: Operand): Tile =>
    new Tile(select(termOf(condition), termOf(whenTrue), termOf(whenFalse))),
};

export type Vocabulary<Words> = typeof sharedWords & Words & { readonly target: TargetInfo };

/** A language's `T`: the shared words and its own, each of which notes its caller's line. */
export function vocabulary<Words extends object>(words: Words): Vocabulary<Words> {
  return entryPoints({
    ...sharedWords,
    ...words,
    get target(): TargetInfo {
      return currentTrace().target;
    },
  });
}
