/** Checks on the shapes and axes that a graph's author states. */

import { checkAxis, refuse } from "@core/ir";
import { elementCount, formatShape, rankLimit, sizeLimit } from "@core/runtime";
import type { Shape } from "../dialect/types.ts";

export { commonShape } from "@frontend/tracer";

/** One axis or several. Negative ones count from the end. */
export type Axes = number | readonly number[];

export function checkShape(shape: Shape): Shape {
  const isExtent = (extent: number): boolean => Number.isInteger(extent) && extent >= 0 && extent <= sizeLimit;
  if (!Array.isArray(shape) || !shape.every(isExtent)) {
    const given = Array.isArray(shape) ? formatShape(shape) : shape;
    refuse(`${given} is not a shape: each extent is a whole number from 0 to ${sizeLimit}`);
  }
  if (shape.length > rankLimit) refuse(`an array has at most ${rankLimit} axes, not ${shape.length}`);
  if (elementCount(shape) > Number.MAX_SAFE_INTEGER) refuse(`${formatShape(shape)} has more than 2⁵³ elements`);
  return shape.map((extent) => extent + 0);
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
