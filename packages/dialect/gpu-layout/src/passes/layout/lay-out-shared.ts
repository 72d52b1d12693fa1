/** Gives each shared buffer a layout: rows the way its data arrives, and the widest swizzle that all its readers can take. */

import { gcd, type Value } from "@core/ir";
import { fitToBanks } from "../../analysis/fit-banks.ts";
import { analyseWindows, globalRun } from "../../analysis/windows.ts";
import { Allocate, Copy, extentsInBase, Store, Window, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import { Dot } from "../../ir/block/tiles.ts";
import { isTile, SharedType, sharedType, tileType } from "../../ir/block/types.ts";
import { panelLayout, panelsOf, widestSwizzle } from "../../layout/shared.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { copiesAsynchronously, type Target } from "../../target/target.ts";

/** The axis of the buffer along which whatever writes through this window has neighbours. */
function writtenAlong(window: WindowOp): number | undefined {
  for (const user of window.result.users) {
    if (user.is(Copy)) return window.axes[globalRun(windowOf(user.source)).axis];
    const layout = user.is(Store) && isTile(user.value) ? tileType(user.value).layout : undefined;
    const runs = layout?.shape.map((_, axis) => layout.run(axis, ["register", "lane"]) * layout.run(axis));
    if (runs) return window.axes[runs.lastIndexOf(Math.max(...runs))];
  }
  return undefined;
}

const windowsOf = (buffer: Value): WindowOp[] => [...buffer.users].filter((user) => user.is(Window));
const claimedAxis = (buffer: Value): number | undefined => buffer.definedBy(Allocate)?.inner;

/**
 * Settles that elements will be neighbours along an axis of the window. It fails if the buffer's layout, another claim,
 * or a copy from a tensor has them along another. A store from registers can go any way.
 */
export function claimInnerAxis({ base, axes }: WindowOp, along: number): boolean {
  const { element, layout } = sharedType(base);
  if (layout) return panelsOf(layout, element)?.order[0] === axes[along];
  const copiedTo = windowsOf(base).filter(({ result }) => [...result.users].some((user) => user.is(Copy)));
  const settled = [claimedAxis(base), ...copiedTo.map(writtenAlong)];
  if (settled.some((axis) => axis !== undefined && axis !== axes[along])) return false;
  base.definedBy(Allocate)?.update({ inner: axes[along] });
  return true;
}

function layOut(buffer: Value, target: Target): void {
  const { element, shape } = sharedType(buffer);
  const windows = windowsOf(buffer);
  const operands = windows.filter(({ result }) => [...result.users].some((user) => user.is(Dot)));
  // A tensor core reads the last two axes, so those must be the rows and columns of the panels.
  const allowed = [...shape.keys()].reverse().slice(0, operands.length > 0 ? 2 : undefined);
  const long = allowed.filter((axis) => shape[axis] > 1);
  const inner =
    [claimedAxis(buffer), ...windows.map(writtenAlong)].find((axis) => axis !== undefined && long.includes(axis)) ??
    long[0] ??
    0;
  const order = [...new Set([inner, ...long, ...[...shape.keys()].reverse()])];
  const run = operands.reduce((common, window) => gcd(common, extentsInBase(window)[inner]), shape[inner]);
  const swizzleBytes = widestSwizzle(shape, order, run, element);
  const panels = panelLayout(shape, element, { order, swizzleBytes });
  buffer.type = new SharedType(
    element,
    shape,
    copiesAsynchronously(target) ? panels : fitToBanks(buffer, panels, target),
  );
}

export const layOutShared: ProgramPass = {
  name: "lay-out-shared",
  run(program, { target }) {
    analyseWindows(program);
    for (const { result } of program.findAll(Allocate)) if (!sharedType(result).layout) layOut(result, target);
  },
};
