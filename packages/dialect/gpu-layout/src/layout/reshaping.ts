/** Layouts of the same elements under other coordinates. Nothing moves between threads. */
import { withoutRegisters } from "./bases.ts";
import { type Coordinates, isCopy, type Layout, type PlacedDigit } from "./layout.ts";

/** The layout of a tile read row by row into another shape, as `block.reshape` allows. */
export function reshapedLayout(layout: Layout, shape: readonly number[]): Layout {
  return layout.mapBases(shape, (basis): Coordinates => {
    let flat = basis.reduce((total, step, axis) => total * layout.shape[axis] + step, 0);
    const coordinates = shape.map(() => 0);
    for (let axis = shape.length - 1; axis >= 0; flat = Math.floor(flat / shape[axis--]))
      coordinates[axis] = flat % shape[axis];
    return coordinates;
  });
}

/** The digits that move along an axis, from the least significant of its coordinate. */
export const digitsAlong = (layout: Layout, axis: number): PlacedDigit[] =>
  layout
    .placed("register", "lane", "warp")
    .filter(({ basis }) => basis[axis] > 0)
    .sort((a, b) => a.basis[axis] - b.basis[axis]);

/** What is left when one digit is taken out of a coordinate, and the digits above it move down. */
export function withoutDigit(layout: Layout, axis: number, { radix, basis: removed }: PlacedDigit): Layout {
  const shorter = layout.shape.with(axis, layout.shape[axis] / radix);
  const moved = (step: number): number => (step < removed[axis] ? step : step === removed[axis] ? 0 : step / radix);
  return layout.mapBases(shorter, (basis) => basis.with(axis, moved(basis[axis]))).withoutRegisterCopies();
}

/** The layout in which a lane digit that only copied takes over the last binary register digit, if there is one. */
export function scatteredOverLane(layout: Layout, { place }: PlacedDigit): Layout {
  const given = layout.placed("register").findLast((digit) => digit.radix === 2 && !isCopy(digit));
  if (!given) return layout;
  const lanes = layout.placed("lane").map((digit) => (digit.place === place ? given : digit));
  return withoutRegisters(layout, [given.basis]).withDigits("lane", lanes);
}

/** The layout in which each warp also holds what the warps that differ from it in `digits` did. */
export function gatheredAcrossWarps(layout: Layout, digits: readonly PlacedDigit[]): Layout {
  const warps = layout
    .placed("warp")
    .map((digit) => (digits.includes(digit) ? { ...digit, basis: digit.basis.map(() => 0) } : digit));
  return layout.withDigits("warp", warps).withDigits("register", [...layout.digits("register"), ...digits]);
}

/** The layout in which lanes that held copies hold what other warps did, for as many of the binary `digits` as they can take. */
export function gatheredIntoLanes(layout: Layout, digits: readonly PlacedDigit[]): Layout {
  const spare = layout.placed("lane").filter((digit) => digit.radix === 2 && isCopy(digit));
  const moved = digits.filter(({ radix }) => radix === 2).slice(0, spare.length);
  const lanes = layout.placed("lane").map((digit) => moved[spare.indexOf(digit)] ?? digit);
  return gatheredAcrossWarps(layout, moved).withDigits("register", layout.digits("register")).withDigits("lane", lanes);
}

/** The layout in which the first so many warps also hold what the later ones did. Undefined if no digit starts there. */
export function onFewerWarps(layout: Layout, warps: number): Layout | undefined {
  const later = layout.placed("warp").filter(({ place }) => place >= warps);
  const kept = layout.withDigits("warp", layout.digits("warp").slice(0, layout.digits("warp").length - later.length));
  if (kept.size("warp") !== warps) return undefined;
  return kept.withDigits("register", [...layout.digits("register"), ...later]).withoutRegisterCopies();
}
