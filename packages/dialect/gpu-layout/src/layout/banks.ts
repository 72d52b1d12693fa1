/** How a tile in registers meets a buffer in shared memory: which instruction moves it, and what the banks make of that. */

import { bool, type DType } from "@core/ir";
import { BitSpan } from "./bit-span.ts";
import type { Threads } from "./distributed.ts";
import { log2, product, range } from "./extent.ts";
import type { Banks, HardwareBit, MatrixMove } from "./hardware.ts";
import { type Coordinates, isCopy, type Layout, type PlacedDigit } from "./layout.ts";
import { bankBytes, bankCycleBytes, offsetMap, pieceBytes } from "./shared.ts";
import { Spread } from "./spread.ts";

export const plainBanks: Banks = { cycleBytes: bankCycleBytes };

/** How far a step in the tile moves in the buffer, in elements. */
type OffsetOf = (step: Coordinates) => number;

export const digitAt = (layout: Layout, [input, bit]: HardwareBit): PlacedDigit | undefined =>
  layout.placed(input).find(({ place, radix }) => place === 2 ** bit && radix === 2);

/** A bool is a byte in memory, but not in registers. */
export const movesFor = (element: DType, moves: readonly MatrixMove[]): MatrixMove[] =>
  moves.filter(({ elementBits }) => elementBits === element.bits && element !== bool);

/** Whether the elements that a matrix move takes as a row are neighbours in the buffer, and every row is aligned. */
export function suitsMove(layout: Layout, offsetOf: OffsetOf, { alongRow, acrossRows }: MatrixMove): boolean {
  const row = alongRow.map((bit) => digitAt(layout, bit));
  const others = layout.placed("register", "lane", "warp").filter((digit) => !row.includes(digit));
  return (
    acrossRows.every((bit) => digitAt(layout, bit)) &&
    row.every((digit, bit) => digit && offsetOf(digit.basis) === 2 ** bit) &&
    others.every(({ basis }) => offsetOf(basis) % 2 ** row.length === 0)
  );
}

/** A matrix store has no mask, with which all but one of an element's holders could keep still. */
export const storingMoves = (layout: Layout, moves: readonly MatrixMove[]): MatrixMove[] =>
  layout.placed("lane", "warp").some(isCopy) ? [] : moves.filter((move) => move.store);

/** The axis along which elements are neighbours in the buffer, and how many of them, up to `most`, one access may take. */
export function longestVector(layout: Layout, offsetOf: OffsetOf, most: number): { axis: number; length: number } {
  const digits = layout.placed("register", "lane", "warp").map(({ basis }) => ({ basis, offset: offsetOf(basis) }));
  const axis = digits.find(({ offset }) => offset === 1)?.basis.indexOf(1) ?? 0;
  const allows = (length: number): boolean =>
    length <= layout.run(axis) &&
    digits.every(({ basis, offset }) =>
      basis[axis] > 0 && basis[axis] < length ? offset === basis[axis] : offset % length === 0,
    );
  const lengths = range(log2(most) + 1).map((bits) => 2 ** bits);
  return { axis, length: lengths.findLast(allows) ?? 1 };
}

/** For a matrix that is loaded a bank's width at a time across `axis`, and stored a piece at a time along it. */
export function transposingLayout(shape: readonly number[], axis: number, { bits }: DType, threads: Threads): Layout {
  const across = 1 - axis;
  return new Spread(shape)
    .along("register", axis, (8 * pieceBytes) / bits)
    .along("register", across, (8 * bankBytes) / bits)
    .over("lane", [across, axis], threads.waveSize)
    .over("warp", [axis, across], threads.warps)
    .fill("register", [axis, across]);
}

/** A warp's whole store or load of a tile. */
export interface Traffic {
  readonly by: "vectors" | "matrices";
  /** Of one vector, or one row of a matrix. */
  readonly bytes: number;
  /** The steps between the vectors or rows that the banks serve together. */
  readonly together: readonly Coordinates[];
  /** Passes over the banks, and how many of them are owed to conflicts. */
  readonly passes: number;
  readonly conflicts: number;
}

export function trafficOf(
  direction: "store" | "load",
  layout: Layout,
  buffer: Layout,
  element: DType,
  moves: readonly MatrixMove[],
  { cycleBytes, wideLoadLanes }: Banks = plainBanks,
): Traffic {
  const offsetOf = offsetMap(buffer).of;
  const elementBytes = element.bits / 8;
  const move = movesFor(element, direction === "store" ? storingMoves(layout, moves) : moves).find((candidate) =>
    suitsMove(layout, offsetOf, candidate),
  );
  const length = move ? 2 ** move.alongRow.length : longestVector(layout, offsetOf, pieceBytes / elementBytes).length;
  // Neighbouring lanes, or a matrix's rows, are served together: as many as could fill the banks once.
  const unitBytes = Math.max(length * elementBytes, bankBytes);
  const slots = cycleBytes / unitBytes;
  const lanes = layout.placed("lane");
  const scattered = direction === "load" && unitBytes === pieceBytes ? wideLoadLanes : undefined;
  const served = move
    ? move.acrossRows.flatMap((bit) => digitAt(layout, bit) ?? [])
    : (scattered?.map((lane) => ({ basis: layout.apply({ lane }) })) ?? lanes.slice(0, log2(slots)));
  const waiting = lanes.slice(served.length).filter((digit) => direction === "load" || !isCopy(digit));
  const turns = move
    ? (layout.size("register") * layout.size("lane")) / (length * 2 ** served.length)
    : (layout.size("register") / length) * product(waiting.map(({ radix }) => radix));
  // Offsets are linear, so the units that share a slot are the kernel of the map from unit to slot.
  const units = served.map(({ basis }) => Math.floor((offsetOf(basis) * elementBytes) / unitBytes));
  const ways = 2 ** (new BitSpan(units).rank - new BitSpan(units.map((unit) => unit % slots)).rank);
  return {
    by: move ? "matrices" : "vectors",
    bytes: length * elementBytes,
    together: served.map(({ basis }) => basis),
    passes: turns * ways,
    conflicts: turns * (ways - 1),
  };
}
