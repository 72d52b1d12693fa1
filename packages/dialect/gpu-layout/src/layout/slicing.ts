/** Parts of a tile that each thread can take from its own registers. */
import { binaryPart, primeFactors, range } from "./extent.ts";
import { type Coordinates, type Digit, inputs, Layout } from "./layout.ts";

/** The layout of the part of `shape` at `origin`, if cutting it out moves nothing between threads. */
export function slicedLayout(whole: Layout, origin: Coordinates, shape: readonly number[]): Layout | undefined {
  // Along a cut axis, threads may differ only below the part's binary extent. Registers cover the rest.
  const isCut = (axis: number): boolean => shape[axis] < whole.shape[axis];
  const isWithin = ({ radix, basis }: Digit): boolean =>
    basis.every((step, axis) => step === 0 || !isCut(axis) || (radix === 2 && step < binaryPart(shape[axis])));
  const isAligned = shape.every(
    (extent, axis) => origin[axis] % binaryPart(extent) === 0 && whole.shape[axis] % binaryPart(extent) === 0,
  );
  if (!isAligned || !whole.placed("lane", "warp", "block").every(isWithin)) return undefined;
  const odd = shape.flatMap((extent, axis) => {
    let step = binaryPart(extent);
    return primeFactors(isCut(axis) ? extent / step : 1).map((radix) => {
      const basis = shape.map((_, at) => (at === axis ? step : 0));
      step *= radix;
      return { radix, basis };
    });
  });
  const digits = Object.fromEntries(inputs.map((input) => [input, whole.digits(input)]));
  return new Layout(shape, { ...digits, register: [...whole.digits("register").filter(isWithin), ...odd] });
}

const registerTables = new WeakMap<Layout, readonly Coordinates[]>();

/** The element in each register of the first thread. Any other thread's are these, moved by its own first element. */
export function registerCoordinates(layout: Layout): readonly Coordinates[] {
  const table =
    registerTables.get(layout) ?? range(layout.size("register")).map((register) => layout.apply({ register }));
  registerTables.set(layout, table);
  return table;
}

/** A thread's registers, grouped by the aligned run along `axis` that they lie in. With a product's layout, they are not neighbours. */
export function registersByRun(layout: Layout, axis: number, run: number): number[][] {
  const groups = new Map<string, number[]>();
  for (const [register, step] of registerCoordinates(layout).entries()) {
    const key = `${step.with(axis, Math.floor(step[axis] / run))}`;
    groups.set(key, [...(groups.get(key) ?? []), register]);
  }
  return [...groups.values()];
}

/** Finds the register in which the first thread holds an element. */
export function registerFinder(layout: Layout): (coordinates: Coordinates) => number {
  const key = (coordinates: Coordinates): number =>
    coordinates.reduce((total, at, axis) => total * layout.shape[axis] + at, 0);
  const registers = new Map(registerCoordinates(layout).map((coordinates, register) => [key(coordinates), register]));
  return (coordinates) => {
    const register = registers.get(key(coordinates));
    if (register === undefined) throw new Error(`[${coordinates}] is not in the first thread of ${layout.text}`);
    return register;
  };
}
