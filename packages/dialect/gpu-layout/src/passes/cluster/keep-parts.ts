/**
 * From a cluster's program, whose tiles have splits for layouts, to the program of one of its blocks.
 *
 * A block reads only its own shared memory, so tensor cores and copy engines need know nothing of clusters. A buffer is cut
 * where all that touch it are cut alike. Elsewhere each block has all of it, and a store goes to every block that does.
 */
import { arith, arithmetic, Builder, index, type Operand, type Operation, type Value } from "@core/ir";
import { Fold, type FoldOp } from "../../ir/block/combining.ts";
import { Allocate, Copy, isGlobal, Load, Store, Window, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { Dot, type DotOp, Iota, Reduce } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, matrixType, SharedType, sharedType, TileType, tileType } from "../../ir/block/types.ts";
import { freshWindow, isWholeAlong, subWindow } from "../../ir/block/windows.ts";
import { Rank } from "../../ir/schedule/ops.ts";
import type { Layout } from "../../layout/layout.ts";
import { copyBits, cutAlike, cutsAlong, keepingCuts, partShape, rankBits, unsplit } from "../../layout/split.ts";

/** Where a product has `b`, and `bScales`. */
const rightOperands = [1, 4];

/** A factor follows the product along the axis that they share, and is whole along K. Its positions or its scales go with it. A pair halves its right factor. */
export function factorSplit(dot: DotOp, operand: number, result: Layout): Layout {
  const [{ shape }, isRight] = [matrixType(dot.operands[operand]), rightOperands.includes(operand)];
  return result.mapBases(shape, (basis) =>
    isRight && dot.paired ? [0, shape[1] / 2] : basis.with(isRight ? 0 : 1, 0),
  );
}

class Parts {
  readonly #blocks: number;
  readonly #rank: Value;
  /** Of each tile and each buffer. */
  readonly #splits = new Map<Value, Layout>();

  constructor(grid: GridOp, blocks: number) {
    const top = Builder.atStart(grid.body);
    this.#blocks = blocks;
    this.#rank = arithmetic(top)
      .cast(top.value(Rank, { among: blocks }), index)
      .named("rank");
    const values = grid.nested.flatMap((op) => [...op.results, ...op.regions.flatMap((region) => region.arguments)]);
    for (const tile of values.filter(isTile)) this.#splits.set(tile, layoutOf(tile));
    for (const { result } of grid.findAll(Allocate)) this.#splits.set(result, this.#bufferSplit(result));
    for (const [value, split] of this.#splits) {
      const { type } = value;
      if (type instanceof SharedType) value.type = new SharedType(type.element, partShape(split), type.layout);
      else value.type = new TileType(tileType(value).element, partShape(split));
    }
  }

  rewrite(op: Operation): void {
    const builder = Builder.before(op);
    if (op.is(Iota)) {
      const first = this.#start(builder, this.#splitOf(op.result), op.axis);
      if (typeof first === "number") return;
      const { add, cast } = arithmetic(builder);
      const scalar = cast(first, tileType(op.result).element);
      op.replaceWith(add(builder.value(arith.Splat, { scalar }, op.result.type), builder.clone(op).result));
    } else if (op.is(Load)) {
      op.setOperand(0, this.#part(builder, op.window, this.#splitOf(op.result)));
    } else if (op.is(Store)) {
      const split = this.#splitOf(op.value);
      const window = this.#part(builder, op.window, split);
      const across = isGlobal(window) ? 0 : copyBits(this.#splitOf(windowOf(window).base)) & ~copyBits(split);
      op.setOperand(1, isGlobal(window) ? this.#inFirstCopy(builder, window, copyBits(split)) : window);
      op.update({ across: across || undefined });
    } else if (op.is(Copy)) {
      const { base, axes } = windowOf(op.target);
      const split = this.#splitOf(base).mapBases(matrixType(op.target).shape, (basis) =>
        axes.map((axis) => basis[axis] ?? 0),
      );
      op.update({ sharedBy: copyBits(split) }).setOperands(
        op.operands.map((window) => this.#part(builder, window, split)),
      );
    } else if (op.is(Dot)) {
      for (const side of [0, 1].filter((at) => !isTile(op.operands[at])))
        op.setOperand(side, this.#part(builder, op.operands[side], factorSplit(op, side, this.#splitOf(op.result))));
    } else if (op.is(Reduce) || op.is(Fold)) {
      this.#finishReduction(op);
    } else if ((op.is(Scatter) || op.is(Atomic)) && !(op.base.type instanceof SharedType)) {
      this.#updateOnce(builder, op);
    }
  }

  /** Every block has a copy of a scalar. */
  #splitOf(value: Value): Layout {
    return this.#splits.get(value) ?? unsplit([], this.#blocks);
  }

  #bufferSplit(buffer: Value): Layout {
    const { shape, layout } = sharedType(buffer);
    const windows = [...buffer.users].filter((user) => user.is(Window));
    const inBuffer = ({ axes }: WindowOp, split: Layout): Layout =>
      split.mapBases(shape, (basis) => shape.map((_, axis) => basis[axes.indexOf(axis)] ?? 0));
    // A copy from a tensor can fetch whatever part it is asked for.
    const cuts = windows.flatMap((window) =>
      [...window.result.users].flatMap((user) => {
        if (!user.is(Dot))
          return user.is(Copy) ? [] : inBuffer(window, this.#splitOf(user.is(Store) ? user.value : user.result));
        const sides = [0, 1].filter((side) => user.operands[side] === window.result);
        return sides.map((side) => inBuffer(window, factorSplit(user, side, this.#splitOf(user.result))));
      }),
    );
    const [first = unsplit(shape, this.#blocks)] = cuts;
    return keepingCuts(
      first,
      (axis) =>
        !layout &&
        windows.length === buffer.users.size &&
        windows.every((window) => isWholeAlong(window, axis)) &&
        cuts.every((cut) => cutAlike(cut, first, axis)),
    );
  }

  /** Where this block's part starts along an axis. */
  #start(builder: Builder, split: Layout, axis: number): Operand {
    const { add, mul, div, rem } = arithmetic(builder);
    const steps = cutsAlong(split, axis).map(({ place, basis }) => mul(rem(div(this.#rank, place), 2), basis[axis]));
    return steps.length === 0 ? 0 : steps.reduce((total, step) => add(total, step));
  }

  #part(builder: Builder, window: Value, split: Layout): Value {
    const { base, axes } = windowOf(window);
    const isCut = (axis: number): boolean => cutsAlong(this.#splitOf(base), axis).length > 0;
    const starts = axes.map((along, axis) => (isCut(along) ? 0 : this.#start(builder, split, axis)));
    return subWindow(builder, window, starts, partShape(split));
  }

  #isFirstCopy(builder: Builder, copies: number): Value {
    const { and, equal } = arithmetic(builder);
    return equal(and(this.#rank, copies), 0);
  }

  /** Empty in the other blocks. A branch would keep them from the barriers that may come before the store. */
  #inFirstCopy(builder: Builder, window: Value, copies: number): Value {
    if (copies === 0) return window;
    const { base, origin, start, end, axes } = windowOf(window);
    const edges = end.map((edge) => arithmetic(builder).select(this.#isFirstCopy(builder, copies), edge, 0));
    return builder.value(Window, { base, origin, start, end: edges, axes }, window.type);
  }

  /** Each block has reduced its own part. All are told each other's results, and reduce those. */
  #finishReduction(op: FoldOp | ReturnType<typeof Reduce.create>): void {
    const split = this.#splitOf(op.operands[0]);
    const cuts = cutsAlong(split, op.axis);
    if (cuts.length === 0) return;
    const builder = Builder.after(op);
    const readers = new Set(op.results.flatMap(({ users }) => [...users]));
    const own = arithmetic(builder).div(this.#start(builder, split, op.axis), partShape(split)[op.axis]);
    const gathered = op.results.map((value) => {
      const { element, shape: part } = tileType(value);
      const shape = part.with(op.axis, 2 ** cuts.length);
      const all = freshWindow(builder, new SharedType(element, shape), value.name);
      const window = subWindow(
        builder,
        all,
        part.map((_, axis) => (axis === op.axis ? own : 0)),
        part,
      );
      builder.create(Store, { value, window, across: rankBits(cuts) });
      return builder.value(Load, { window: all }, new TileType(element, shape));
    });
    const total = builder.clone(op);
    total.setOperands(gathered);
    for (const [at, result] of op.results.entries())
      result.replaceUsesWith(total.results[at], (user) => readers.has(user));
  }

  /** Of the blocks that hold an element only the first writes it, and tells the others what an atomic found. */
  #updateOnce(builder: Builder, op: Operation & { readonly mask: Value }): void {
    const copies = copyBits(this.#splitOf(op.mask));
    if (copies === 0) return;
    const isFirst = builder.value(arith.Splat, { scalar: this.#isFirstCopy(builder, copies) }, op.mask.type);
    op.setOperand(1, arithmetic(builder).and(op.mask, isFirst));
    const [found] = op.results;
    if (!found?.users.size) return;
    const after = Builder.after(op);
    const { element, shape } = tileType(found);
    const window = freshWindow(after, new SharedType(element, shape), found.name);
    const store = after.create(Store, {
      value: found,
      window: this.#inFirstCopy(after, window, copies),
      across: copies,
    });
    found.replaceUsesWith(after.value(Load, { window }, found.type), (user) => user !== store);
  }
}

export function keepParts(grid: GridOp, blocks: number): void {
  const operations = grid.nested;
  const parts = new Parts(grid, blocks);
  // From the end, so that each op still sees the operands whose splits are known.
  for (const op of operations.reverse()) parts.rewrite(op);
}
