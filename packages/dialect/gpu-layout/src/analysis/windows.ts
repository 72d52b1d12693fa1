/** Proves what it can of each window: which edges need no check, and how its rows are aligned. */
import { arithmetic, Builder, gcd, type IntegerFacts, index, provesAtMost, type Value } from "@core/ir";
import { extentsInBase, sizesOf, Window, type WindowOp } from "../ir/block/memory.ts";
import { describeTensor, factsOf, type ProgramOp } from "../ir/block/program.ts";
import { binaryPart } from "../layout/extent.ts";

export type WindowAccess = NonNullable<WindowOp["access"]>;

/** Stands for the divisor of zero. No tile is this long. */
const anyMultiple = 2 ** 20;

export function accessOf(window: WindowOp): WindowAccess {
  if (!window.access) throw new Error("this window has not been analysed");
  return window.access;
}

export const hasEdges = (window: WindowOp): boolean =>
  accessOf(window).checkStart.length + accessOf(window).checkEnd.length > 0;

function analyse(window: WindowOp, facts: IntegerFacts): void {
  const { max, min, number } = arithmetic(Builder.before(window));
  const [start, end] = [[...window.start], [...window.end]];
  const [sizes, extents] = [sizesOf(window.base), extentsInBase(window)];
  const access = { checkStart: [] as number[], checkEnd: [] as number[], baseEdges: true, multiples: [] as number[] };
  for (const [axis, origin] of window.origin.entries()) {
    const size = sizes[axis];
    const bounds = [origin];
    if (!provesAtMost(start[axis], origin, facts) || !provesAtMost(0, origin, facts)) {
      const isBaseEdge = provesAtMost(start[axis], 0, facts);
      start[axis] = isBaseEdge ? number(0, index) : max(start[axis], 0);
      access.checkStart.push(axis);
      access.baseEdges &&= isBaseEdge;
      bounds.push(start[axis]);
    }
    const reachesEdge = (edge: Value | number): boolean => !provesAtMost(origin, edge, facts, extents[axis]);
    if (reachesEdge(end[axis]) || reachesEdge(size)) {
      const isBaseEdge = provesAtMost(size, end[axis], facts) || !reachesEdge(end[axis]);
      const sizeValue = typeof size === "number" ? number(size, index) : size;
      end[axis] = isBaseEdge ? sizeValue : provesAtMost(end[axis], size, facts) ? end[axis] : min(end[axis], sizeValue);
      access.checkEnd.push(axis);
      access.baseEdges &&= isBaseEdge;
      bounds.push(end[axis]);
    }
    access.multiples.push(
      binaryPart(bounds.reduce((common, bound) => gcd(facts.of(bound).divisor, common), anyMultiple)),
    );
  }
  window.setOperands([window.base, ...window.origin, ...start, ...end]);
  window.update({ access });
}

/** How many neighbours one access may take along the unit axis of a window's tensor, and which axis of the window that is. */
export function globalRun(window: WindowOp): { readonly axis: number; readonly run: number } {
  const { facts, parameter } = describeTensor(window.base);
  const axis = facts && facts.unitAxis >= 0 ? window.axes.indexOf(facts.unitAxis) : -1;
  if (!facts || axis < 0) return { axis: window.axes.length - 1, run: 1 };
  const aligned = (facts.alignment * 8) / parameter.dtype.bits;
  const extent = extentsInBase(window)[facts.unitAxis];
  return { axis, run: Math.min(aligned, accessOf(window).multiples[facts.unitAxis], binaryPart(extent)) };
}

/** A pass asks for this before it reads a window's access. What was proved of a window stays true, so only new ones cost anything. */
export function analyseWindows(program: ProgramOp): void {
  const facts = factsOf(program);
  for (const window of program.findAll(Window)) if (!window.access) analyse(window, facts);
}
