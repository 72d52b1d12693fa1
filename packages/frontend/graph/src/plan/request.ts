/** A request, as a scope sees it: the shape of each input, and then the elements of those that it takes as sizes. */
import { sizeLimit } from "@core/runtime";
import { type Shapes, SizeScope, type SizeValues } from "../sizes/scope.ts";
import { type Size, times } from "../sizes/size.ts";
import type { Blueprint } from "./blueprint.ts";
import type { FreeAxes } from "./free-sizes.ts";
import type { GivenInput, GivenTensor } from "./source.ts";

const numbersIn = (given: GivenTensor): number[] =>
  Array.from<number | bigint, number>(given.elements().values(), Number);

/** No shape has more axes. */
const longestLifted = 16;

/** Whether an input's elements can stand for free sizes. */
const suitsLifting = (given: GivenTensor): boolean =>
  given.dtype.class !== "bool" &&
  given.shape.reduce((count, extent) => count * extent, 1) <= longestLifted &&
  numbersIn(given).some((number) => number !== 0) &&
  numbersIn(given).every((number) => Number.isInteger(number) && Math.abs(number) <= sizeLimit);

/** Only a positive entry of a row is free. So the magnitudes come first, and then a -1 or a 0 for each sign, which stays fixed. */
const rowOf = (numbers: readonly number[]): number[] => [
  ...numbers.map(Math.abs),
  ...numbers.map((number) => (number < 0 ? -1 : 0)),
];

/** The elements that a lifted input's row stands for. */
export const elementsIn = (row: readonly Size[]): Size[] =>
  row.slice(0, row.length / 2).map((size, at) => (row[row.length / 2 + at] === 0 ? size : times(size, -1)));

export const rowsOf = (given: readonly GivenTensor[], lifted: readonly number[]): Shapes => [
  ...given.map(({ shape }) => shape),
  ...lifted.map((input) => (suitsLifting(given[input]) ? rowOf(numbersIn(given[input])) : [])),
];

/** It is thrown through an import that asks for an input's elements as sizes. */
class Lift {}

/** Runs `work` on a request's inputs, with as much left free as it allows. Without `freeAxes`, nothing is. */
export function specialised<Result>(
  given: readonly GivenTensor[],
  freeAxes: FreeAxes | undefined,
  mayLift: boolean,
  work: (inputs: readonly GivenInput[], scope: SizeScope) => Result,
): Pick<Blueprint, "scope" | "settled" | "lifted"> & { result: Result } {
  const [lifted, settled] = [[] as number[], new Map<number, Uint8Array>()];
  const inputAt = (at: number, { shapes }: SizeScope): GivenInput => ({
    shape: shapes[at],
    sizes: lifted.includes(at) ? elementsIn(shapes[given.length + lifted.indexOf(at)]) : undefined,
    elements() {
      settled.set(at, given[at].elements().bytes);
      return given[at].elements();
    },
    lift() {
      if (!freeAxes || !mayLift || !suitsLifting(given[at])) return;
      lifted.push(at);
      throw new Lift();
    },
  });
  const nameOf: FreeAxes = (row, at) => (row < given.length ? freeAxes?.(row, at) : `element ${at} of ${row}`);
  for (;;) {
    try {
      const [scope, result] = SizeScope.of(rowsOf(given, lifted), nameOf).settle((scope) => {
        settled.clear();
        return work(
          given.map((_, at) => inputAt(at, scope)),
          scope,
        );
      });
      return { scope, lifted, settled: [...settled].map(([input, bytes]) => ({ input, bytes })), result };
    } catch (error) {
      if (!(error instanceof Lift)) throw error;
    }
  }
}

/** The sizes of a request, if the blueprint serves it. */
export function admitted(
  { scope, lifted, settled }: Blueprint,
  given: readonly GivenTensor[],
  which?: "all" | "required",
): SizeValues | undefined {
  const sizes = scope.admit(rowsOf(given, lifted), which);
  return sizes && firstChanged(settled, given) === undefined ? sizes : undefined;
}

/** The first input that has decided a shape or a branch, and now has another value. */
export const firstChanged = (settled: Blueprint["settled"], given: readonly GivenTensor[]): number | undefined =>
  settled.find(({ input, bytes }) => Buffer.compare(bytes, given[input].elements().bytes) !== 0)?.input;
