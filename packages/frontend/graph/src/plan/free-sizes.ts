/** Which axes of a model's inputs are free, and what a caller has said of their sizes. */
import { Refusal } from "@core/ir";
import type { InputInfo, ModelSource, Stage } from "./source.ts";

/** Both ends count. */
export interface SizeRange {
  readonly min?: number;
  readonly max?: number;
}

export interface SizeOptions {
  /**
   * The range of each size, by its name. A request that leaves one is refused. In a `graphModel`, only the sizes that are named
   * here are free. With `"fixed"`, a model is compiled for each shape.
   */
  readonly sizes?: Readonly<Record<string, SizeRange>> | "fixed";
}

type Shaped = { readonly shape: readonly number[] };

/** What callers call each extent that an input leaves open. One with no name is `INPUT:AXIS`. */
export const extentsOf = ({ name, shape }: InputInfo): (number | string)[] | undefined =>
  shape?.map((extent, axis) => extent ?? `${name}:${axis}`);

export const sizeNamesIn = (inputs: readonly InputInfo[]): string[] => [
  ...new Set(inputs.flatMap((input) => extentsOf(input)?.filter((extent) => typeof extent === "string") ?? [])),
];

export const rangesOf = ({ sizes }: SizeOptions): ReadonlyMap<string, SizeRange> =>
  new Map(typeof sizes === "object" ? Object.entries(sizes) : []);

/** Names the axes that are free. */
export type FreeAxes = (input: number, axis: number) => string | undefined;

/** Axes that have no name are guessed to go together by their number. */
export function freeAxesOf(source: ModelSource, options: SizeOptions): FreeAxes {
  const ranges = rangesOf(options);
  return (input, axis) => {
    const extent = source.inputs[input].shape?.[axis];
    if (typeof extent === "number" || options.sizes === "fixed") return undefined;
    const { min = 0, max } = ranges.get(extent ?? `${source.inputs[input].name}:${axis}`) ?? {};
    if (min === max) return undefined;
    if (extent === undefined) return source.takesFreeSizes ? `:${axis}` : undefined;
    return source.takesFreeSizes || ranges.has(extent) ? extent : undefined;
  };
}

/** The same for a later stage, in which an axis is fixed if it has the extent that the stage before gave it. */
export const freeAxesIn =
  ({ inputs }: Stage, given: readonly Shaped[]): FreeAxes =>
  (input, axis) => {
    const extent = inputs[input].shape?.[axis];
    return extent === given[input].shape[axis] ? undefined : typeof extent === "string" ? extent : `:${axis}`;
  };

export function checkSizeNames({ name, inputs }: Pick<ModelSource, "name" | "inputs">, given: Iterable<string>): void {
  const known = sizeNamesIn(inputs);
  const stranger = [...given].find((size) => !known.includes(size));
  if (stranger === undefined) return;
  throw new Refusal(`${name} has no size ${JSON.stringify(stranger)}`, {
    notes: [
      known.length > 0
        ? `its sizes are ${known.map((size) => JSON.stringify(size)).join(", ")}`
        : "its shapes are fixed",
    ],
  });
}

/** Each named size of a request, wherever it stands. */
const sizesIn = (
  inputs: readonly InputInfo[],
  given: readonly Shaped[],
): { size: string; input: string; value: number }[] =>
  inputs.flatMap((input, at) =>
    (extentsOf(input) ?? []).flatMap((size, axis) =>
      typeof size === "string" ? { size, input: JSON.stringify(input.name), value: given[at].shape[axis] } : [],
    ),
  );

export function checkRanges(
  { name, inputs }: Pick<ModelSource, "name" | "inputs">,
  ranges: ReadonlyMap<string, SizeRange>,
  given: readonly Shaped[],
): void {
  for (const { size, input, value } of ranges.size > 0 ? sizesIn(inputs, given) : []) {
    const { min = 0, max = Infinity } = ranges.get(size) ?? {};
    if (value >= min && value <= max) continue;
    const bound = value < min ? `at least ${min}` : `at most ${max}`;
    throw new Refusal(
      `the size ${JSON.stringify(size)} of ${name} is ${bound}, and the input ${input} makes it ${value}`,
    );
  }
}

/** Real files give one name to sizes that differ, so these only explain a refusal. */
export function disagreementsIn(inputs: readonly InputInfo[], given: readonly Shaped[]): string[] {
  const all = sizesIn(inputs, given);
  return sizeNamesIn(inputs).flatMap((name) => {
    const [first, ...others] = all.filter(({ size }) => size === name);
    const other = others.find(({ value }) => value !== first.value);
    if (!other) return [];
    return `the size ${JSON.stringify(name)} is ${first.value} in the input ${first.input}, and ${other.value} in ${other.input}`;
  });
}
