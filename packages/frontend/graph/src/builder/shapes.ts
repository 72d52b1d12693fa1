/** Checks on the shapes and axes that a graph's author states. */

import { checkAxis, refuse } from "@core/ir";
import { formatShape, rankLimit, sizeLimit } from "@core/runtime";
import { agree, exampleOf, isAtMost, positiveOrNumber } from "../sizes/decisions.ts";
import type { Shape } from "../sizes/shape.ts";
import { plus, productOf, type Size, Symbolic } from "../sizes/size.ts";

/** One axis or several. Negative ones count from the end. */
export type Axes = number | readonly number[];

export const isSize = (size: unknown): size is Size => Number.isInteger(size) || size instanceof Symbolic;

/** For a message, with the numbers of this request. */
export const describeShape = (shape: Shape): string =>
  formatShape(shape.map((extent) => (extent instanceof Symbolic ? exampleOf(extent) : extent)));

export function checkShape(given: Shape): Shape {
  const isExtent = (extent: Size): boolean => isSize(extent) && isAtMost(0, extent) && isAtMost(extent, sizeLimit);
  if (!Array.isArray(given) || !given.every(isExtent)) {
    const text = Array.isArray(given) ? describeShape(given) : given;
    refuse(`${text} is not a shape: each extent is a whole number from 0 to ${sizeLimit}`);
  }
  if (given.length > rankLimit) refuse(`an array has at most ${rankLimit} axes, not ${given.length}`);
  if (!isAtMost(productOf(given), Number.MAX_SAFE_INTEGER))
    refuse(`${describeShape(given)} has more than 2⁵³ elements`);
  return given.map((extent) => positiveOrNumber(plus(extent, 0)));
}

/** Whether two shapes are equal, as they must be. */
export const shapesAgree = (a: Shape, b: Shape): boolean =>
  a.length === b.length && a.every((extent, axis) => agree(extent, b[axis]));

/** Whether an axis is as long as `wanted`, or else has one position to repeat. */
export const stretchesTo = (extent: Size, wanted: Size): boolean =>
  extent === 1 || agree(extent, wanted) || agree(extent, 1);

/** The shape to which all of these broadcast. */
export function commonShape(shapes: readonly Shape[]): Shape {
  const rank = Math.max(0, ...shapes.map((shape) => shape.length));
  return Array.from({ length: rank }, (_, axis) => {
    const extents = shapes.map((shape) => shape[axis - rank + shape.length] ?? 1).filter((extent) => extent !== 1);
    const common = extents.find((extent) => exampleOf(extent) !== 1) ?? extents[0] ?? 1;
    if (extents.every((extent) => stretchesTo(extent, common))) return common;
    return refuse(
      `the shapes ${shapes.map(describeShape).join(" and ")} do not broadcast together`,
      "axes are matched from the last; x.expand(axis) adds one of extent 1",
    );
  });
}

export function checkAxes(axes: Axes, rank: number): number[] {
  const checked = [axes].flat().map((axis) => checkAxis(axis, rank));
  if (new Set(checked).size < checked.length) refuse(`${formatShape([axes].flat())} names an axis twice`);
  return checked;
}

/** One whole number for each of `count` axes, given as a list or as one for all. */
export function perAxis(what: string, given: number | readonly number[], count: number, least: number): number[] {
  const list = typeof given === "number" ? Array<number>(count).fill(given) : [...given];
  if (list.length === count && list.every((entry) => Number.isSafeInteger(entry) && entry >= least)) return list;
  return refuse(`${what} should be ${count} whole numbers of at least ${least}, not ${formatShape(list)}`);
}
