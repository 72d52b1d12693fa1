/**
 * The buffer through which one plain layout best becomes another. An offset's bits fall in three fields:
 *
 *   | which line of the banks | which slot among the banks | within one vector or matrix row |
 *
 * Lanes that are served together must differ in the middle field. The storing lanes' bits get it first. A bit of the
 * loading lanes that finds no room there goes to the top, and also flips a slot bit that no loading lane moves.
 */
import type { DType } from "@core/ir";
import { digitAt, movesFor, plainBanks, type Traffic, trafficOf } from "./banks.ts";
import { binaryBases, distinct, flipped, hasBit, isAmong } from "./bases.ts";
import { BitSpan } from "./bit-span.ts";
import { log2, range } from "./extent.ts";
import type { Banks, MatrixMove } from "./hardware.ts";
import { type Coordinates, isCopy, Layout } from "./layout.ts";
import { bankBytes, pieceBytes } from "./shared.ts";

export interface Swizzle {
  readonly buffer: Layout;
  readonly store: Traffic;
  readonly load: Traffic;
}

/** What might fill the lowest field, for one side's sake: each vector that its threads hold, and each matrix row. */
function innermostBits(layout: Layout, element: DType, moves: readonly MatrixMove[]): Coordinates[][] {
  const vectors = layout.shape.flatMap((_, axis) => {
    const longest = Math.min(layout.run(axis), (pieceBytes * 8) / element.bits);
    const bits = range(log2(longest)).map((bit) => layout.shape.map((_, at) => (at === axis ? 2 ** bit : 0)));
    return bits.map((_, last) => bits.slice(0, last + 1));
  });
  const rows = movesFor(element, moves).map(({ alongRow }) =>
    binaryBases(alongRow.flatMap((bit) => digitAt(layout, bit) ?? [])),
  );
  return [...vectors, ...rows];
}

function swizzleAbove(
  innermost: readonly Coordinates[],
  from: Layout,
  to: Layout,
  element: DType,
  moves: readonly MatrixMove[],
  banks: Banks,
): Swizzle {
  const digits = from.placed("lane", "register", "warp");
  const bits = binaryBases(digits);
  const odd = digits.filter((digit) => digit.radix > 2 && !isCopy(digit));
  const through = (bases: readonly Coordinates[]): Swizzle => {
    const offset = [...bases.map((basis) => ({ radix: 2, basis })), ...odd];
    const buffer = new Layout(from.shape, { offset, block: from.digits("block") });
    return {
      buffer,
      store: trafficOf("store", from, buffer, element, moves, banks),
      load: trafficOf("load", to, buffer, element, moves, banks),
    };
  };
  // Taken from the top, the other bits will not by chance make a vector longer.
  const unswizzled = distinct([...innermost, ...bits.toReversed()]);
  const low = unswizzled.slice(0, Math.max(innermost.length, log2((bankBytes * 8) / element.bits)));
  // The lowest field settles each side's instruction, and so which of its lanes are served together.
  const { store, load } = through(unswizzled);
  const [storing, loading] = [store, load].map(({ together }) =>
    together.flatMap((step) => bits.filter((bit) => hasBit(step, bit))),
  );
  const order = distinct([...low, ...storing.filter((bit) => isAmong(loading, bit)), ...storing, ...loading, ...bits]);
  const lineBits = log2((banks.cycleBytes * 8) / element.bits);
  const maskOf = (step: Coordinates): number => bits.reduce((mask, bit, at) => mask | (+hasBit(step, bit) << at), 0);
  // Two loading lanes would meet in a bank if the step between them were one from line to line.
  const taken = [...low, ...load.together].map(maskOf);
  const lines = order.slice(lineBits).map((bit) => {
    const choices = [bit, ...order.slice(low.length, lineBits).map((slot) => flipped(bit, slot))];
    const span = new BitSpan(taken);
    const line = choices.find((choice) => span.express(maskOf(choice)) === undefined) ?? bit;
    taken.push(maskOf(line));
    return line;
  });
  return through([...order.slice(0, lineBits), ...lines]);
}

/** The swizzle with the fewest conflicts; among those, with the fewest passes; and then with the widest accesses. */
export function bestSwizzle(
  from: Layout,
  to: Layout,
  element: DType,
  moves: readonly MatrixMove[],
  banks: Banks = plainBanks,
): Swizzle {
  const conflicts = ({ store, load }: Swizzle): number => store.conflicts + load.conflicts;
  const passes = ({ store, load }: Swizzle): number => store.passes + load.passes;
  const accesses = ({ store, load }: Swizzle): number =>
    from.size("register") / store.bytes + to.size("register") / load.bytes;
  return [[], ...innermostBits(from, element, moves), ...innermostBits(to, element, moves)]
    .map((innermost) => swizzleAbove(innermost, from, to, element, moves, banks))
    .sort((a, b) => conflicts(a) - conflicts(b) || passes(a) - passes(b) || accesses(a) - accesses(b))[0];
}
