/** Whatever moves elements where shuffles cannot, or would cost more, becomes a store to shared memory and a load, for later passes to place and guard. */
import { applyPatterns, Builder, pattern, sameType } from "@core/ir";
import { reasonFor } from "../../analysis/explain-conversions.ts";
import { Load } from "../../ir/block/memory.ts";
import { Atomic, type AtomicOp } from "../../ir/block/scatter.ts";
import type { Conversion } from "../../ir/block/tiles.ts";
import { ConvertLayout, Slice } from "../../ir/block/tiles.ts";
import { layoutOf, tileType } from "../../ir/block/types.ts";
import { subWindow, throughShared } from "../../ir/block/windows.ts";
import { note } from "../../ir/kernels.ts";
import { isCopy } from "../../layout/layout.ts";
import { describeRoute, routeBetween } from "../../layout/route.ts";
import { slicedLayout } from "../../layout/slicing.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

/** A conversion stays if its cheapest route keeps within each warp. */
function routeConversion(op: Conversion, reason: string, { matrixMoves, banks }: Target): void {
  const { shape, element } = tileType(op.source);
  const route = routeBetween(layoutOf(op.source), layoutOf(op.result), element, matrixMoves, banks);
  note(op, `a tile of ${shape.join("×")} changes its layout ${describeRoute(route)}, since ${reason}`);
  if (route.kind !== "shared") return;
  const builder = Builder.before(op);
  op.replaceWith(builder.value(Load, { window: throughShared(builder, op.source, route.buffer) }, op.result.type));
}

const sliceThroughShared = pattern(Slice, (op, rewrite) => {
  const { shape } = tileType(op.result);
  if (slicedLayout(layoutOf(op.source), op.origin, shape)) return;
  const window = subWindow(rewrite, throughShared(rewrite, op.source), op.origin, shape);
  rewrite.replace(op, rewrite.value(Load, { window }, op.result.type));
});

/** Of the threads that hold one element, only the first updates it, so the others must be told what it found. */
function shareOldValues(atomic: AtomicOp): void {
  const { result } = atomic;
  const readers = new Set(result.users);
  if (readers.size === 0 || !layoutOf(result).placed("lane", "warp").some(isCopy)) return;
  const builder = Builder.after(atomic);
  result.replaceUsesWith(builder.value(Load, { window: throughShared(builder, result) }, result.type), (user) =>
    readers.has(user),
  );
}

export const expandExchanges: ProgramPass = {
  name: "expand-exchanges",
  run(program, { target }) {
    const conversions = program
      .findAll(ConvertLayout)
      .filter(({ source, result }) => !sameType(source.type, result.type));
    // Reasons are read from the ties between tiles, which an exchange cuts.
    const reasons = conversions.map(reasonFor);
    for (const [at, op] of conversions.entries()) routeConversion(op, reasons[at], target);
    for (const atomic of program.findAll(Atomic)) shareOldValues(atomic);
    applyPatterns(program, [sliceThroughShared]);
  },
};
