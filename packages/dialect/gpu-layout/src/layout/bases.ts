/** Plain layouts, whose bases are single bits. Two of one tile have the same bases, dealt out differently. */
import { type Coordinates, type Digit, inputs, isCopy, type Layout } from "./layout.ts";

/**
 * Whether each binary digit is a copy, or else alone moves one bit of one axis. The coordinates of a thread and of a
 * register may then be added, which all code for tiles in registers does. Every constructor's layout is plain.
 */
export function isPlain(layout: Layout): boolean {
  const moving = layout.placed(...inputs).filter((digit) => digit.radix === 2 && !isCopy(digit));
  const steps = moving.flatMap(({ basis }) => basis.filter((step) => step > 0));
  return (
    steps.length === moving.length &&
    steps.every((step) => (step & (step - 1)) === 0) &&
    distinct(moving.map(({ basis }) => basis)).length === moving.length
  );
}

export const sameBasis = (a: Coordinates, b: Coordinates): boolean => a.every((step, axis) => step === b[axis]);

export const isAmong = (bases: readonly Coordinates[], basis: Coordinates): boolean =>
  bases.some((other) => sameBasis(other, basis));

export const distinct = (bases: readonly Coordinates[]): Coordinates[] =>
  bases.filter((basis, at) => !isAmong(bases.slice(0, at), basis));

/** The bases of the binary digits that are no copies. */
export const binaryBases = (digits: readonly Digit[]): Coordinates[] =>
  digits.filter((digit) => digit.radix === 2 && !isCopy(digit)).map(({ basis }) => basis);

export const hasBit = (coordinates: Coordinates, bit: Coordinates): boolean =>
  bit.some((step, axis) => step & coordinates[axis]);

export const flipped = (coordinates: Coordinates, bit: Coordinates): number[] =>
  coordinates.map((at, axis) => at ^ bit[axis]);

/** What is left of a layout when some bits of the register's number are taken out. It no longer covers its tile. */
export const withoutRegisters = (layout: Layout, bits: readonly Coordinates[]): Layout =>
  layout.withDigits(
    "register",
    layout.digits("register").filter(({ basis }) => !isAmong(bits, basis)),
  );
