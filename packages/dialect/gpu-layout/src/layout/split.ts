/**
 * How a tile is split among a cluster's blocks: a layout with nothing but `block` digits. Each halves an axis, from the top,
 * so that a block's part is a box. A digit that halves nothing makes copies. No two bases overlap, so they simply add, and
 * an extent with an odd part can be halved too.
 *
 *   block = [[0, 32], [64, 0]]   on 128×64        0 | 1
 *                                                 2 | 3      ← the rank of the block that holds each 64×32 part
 */
import { type Location, Refusal } from "@core/ir";
import { isPowerOfTwo, log2, range } from "./extent.ts";
import { type Digit, isCopy, Layout, type PlacedDigit } from "./layout.ts";

/** The digits that cut an axis. */
export const cutsAlong = (split: Layout, axis: number): PlacedDigit[] =>
  split.placed("block").filter(({ basis }) => basis[axis] > 0);

export const partShape = (split: Layout): number[] =>
  split.shape.map((extent, axis) => extent / 2 ** cutsAlong(split, axis).length);

/** The bits of a rank that some digits stand for. */
export const rankBits = (digits: readonly PlacedDigit[]): number => digits.reduce((bits, { place }) => bits | place, 0);

/** Each rank that has no bit but those, in rising order. */
export const ranksWithin = (bits: number): number[] => range(bits + 1).filter((rank) => (rank & bits) === rank);

/** Blocks whose ranks differ only in these bits hold the same part. */
export const copyBits = (split: Layout): number => rankBits(split.placed("block").filter(isCopy));

/** The split in which the axes that `isKept` rejects are whole. */
export const keepingCuts = (split: Layout, isKept: (axis: number) => boolean): Layout =>
  split.mapBases(split.shape, (basis) => basis.map((step, axis) => (isKept(axis) ? step : 0)));

export function cutAlike(a: Layout, b: Layout, axis: number): boolean {
  const [first, second] = [a, b].map((split) => keepingCuts(split, (other) => other === axis));
  return first.equals(second);
}

/** The split that a layout implies, less the cuts that would leave a block no box. */
export function splitOf(layout: Layout): Layout {
  const split = new Layout(layout.shape, { block: layout.digits("block") });
  return keepingCuts(split, (axis) => {
    const extent = layout.shape[axis];
    const cuts = cutsAlong(split, axis).sort((a, b) => b.basis[axis] - a.basis[axis]);
    const halves = ({ basis }: Digit, at: number): boolean =>
      basis.every((step, along) => step === (along === axis ? extent / 2 ** (at + 1) : 0));
    return cuts.every(halves);
  });
}

/** A half with an odd part must still be whole vectors. */
const canHalve = (extent: number): boolean => (isPowerOfTwo(extent) ? extent > 1 : extent % 32 === 0);

/** Halves a shape once for each bit of a rank, along the first axis that `choose` offers for the part so far. */
export function halving(
  shape: readonly number[],
  blocks: number,
  choose: (part: readonly number[]) => readonly number[],
): Layout {
  const part = [...shape];
  const block = range(log2(blocks)).map((): Digit => {
    const cut = choose(part).find((axis) => canHalve(part[axis]));
    if (cut !== undefined) part[cut] /= 2;
    return { radix: 2, basis: part.map((extent, axis) => (axis === cut ? extent : 0)) };
  });
  return new Layout(shape, { block });
}

export const unsplit = (shape: readonly number[], blocks: number): Layout => halving(shape, blocks, () => []);

/** The split of a layout that an author states. With no `block` digits, each block holds the whole tile. */
export function statedSplit(layout: Layout, blocks: number, location?: Location): Layout {
  const given = layout.size("block");
  if (given === 1) return unsplit(layout.shape, blocks);
  if (given !== blocks)
    throw new Refusal(`this layout is for a cluster of ${given} blocks, not of ${blocks}`, { location });
  const split = splitOf(layout);
  if (`${partShape(split)}` === `${partShape(layout)}` && withinBlock(layout).coversTile) return split;
  throw new Refusal("this layout gives a block a part that is not one box", {
    location,
    notes: ["each block basis is a half, or then a quarter, of an axis whose extent is a power of two"],
  });
}

/** How one block's threads hold its part. */
export const withinBlock = (layout: Layout): Layout =>
  layout.withDigits("block", []).mapBases(partShape(layout), (basis) => basis);
