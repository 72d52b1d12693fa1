/** What the kernels' references are written with. They compute in float64, an element at a time. */
import type { HostArray } from "@frontend/tracer";

export type Formula = (...coordinates: number[]) => number;

export const elementsOf =
  ({ shape, values }: HostArray): Formula =>
  (...coordinates) =>
    Number(values[coordinates.reduce((flat, at, axis) => flat * shape[axis] + at, 0)]);

export function tabulate(shape: readonly number[], formula: Formula): Float64Array {
  const values = new Float64Array(shape.reduce((count, extent) => count * extent, 1));
  const coordinates = shape.map(() => 0);
  for (let at = 0; at < values.length; at++) {
    values[at] = formula(...coordinates);
    for (let axis = shape.length - 1; axis >= 0 && ++coordinates[axis] === shape[axis]; axis--) coordinates[axis] = 0;
  }
  return values;
}

export function sumOver(count: number, term: (at: number) => number): number {
  let sum = 0;
  for (let at = 0; at < count; at++) sum += term(at);
  return sum;
}

/** A fraction in [0, 1) that looks random, and depends on its arguments alone. */
export const scattered = (at: number, seed: number): number =>
  (Math.imul(Math.imul(at + 1, 0x9e3779b1) ^ (at * at + seed), 0x85ebca6b) >>> 0) / 2 ** 32;
