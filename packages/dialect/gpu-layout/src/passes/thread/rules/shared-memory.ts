/** Loads and stores of tiles in shared memory: by matrix moves where the two layouts allow, and else by vectors. */
import type { Builder, Value } from "@core/ir";
import { hasEdges } from "../../../analysis/windows.ts";
import { LoadShared, StoreShared } from "../../../ir/thread/ops.ts";
import { digitAt, movesFor, storingMoves, suitsMove } from "../../../layout/banks.ts";
import { log2, range } from "../../../layout/extent.ts";
import type { MatrixMove } from "../../../layout/hardware.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { registerCoordinates } from "../../../layout/slicing.ts";
import { type Context, concatenate, pick } from "./context.ts";
import { isFirstCopy } from "./digits.ts";
import {
  type Accessor,
  assemble,
  firstElement,
  inBase,
  insideTest,
  type Place,
  recast,
  runsOf,
  runType,
  storedAs,
} from "./places.ts";
import {
  addressesFrom,
  type Buffer,
  bufferOf,
  coordinateTerms,
  isAligned,
  originAlignment,
  sharedAddresses,
  threadTerms,
} from "./shared-addresses.ts";

/** One instruction of a matrix move for each entry of `addresses`, each taking the next `registers`. */
interface Moves {
  readonly move: MatrixMove;
  readonly matrices: number;
  readonly registers: number;
  readonly addresses: readonly Value[];
}

interface Site {
  readonly buffer: Buffer;
  readonly place: Place;
  readonly layout: Layout;
  /** Where in the place the tile starts. */
  readonly shift: Coordinates;
}

const shifted = (step: Coordinates, shift: Coordinates): number[] => step.map((at, axis) => at + (shift[axis] ?? 0));

function planMoves(
  builder: Builder,
  context: Context,
  { buffer, place, layout, shift }: Site,
  moves: readonly MatrixMove[],
): Moves | undefined {
  if (hasEdges(place.window) || !isAligned(buffer, place, layout)) return undefined;
  const offsetOf = (step: Coordinates): number => buffer.offsets.of(inBase(place, step));
  const move = movesFor(place.element, moves).find((candidate) => {
    const length = 2 ** candidate.alongRow.length;
    return suitsMove(layout, offsetOf, candidate) && originAlignment(buffer, place, length) === length;
  });
  if (!move) return undefined;
  const ownBits = [...move.alongRow, ...move.acrossRows].filter(([input]) => input === "register").length;
  const next = range(log2(move.mostMatrices)).map((bit) => digitAt(layout, ["register", ownBits + bit]));
  const counting = next.slice(0, next.includes(undefined) ? next.indexOf(undefined) : undefined);
  const rowOfLane = [...move.acrossRows.map((bit) => digitAt(layout, bit)), ...counting];
  const thread = threadTerms(builder, context, buffer, layout, (digit) => {
    const basis = digit.input === "lane" ? rowOfLane[log2(digit.place)]?.basis : digit.basis;
    return basis ? offsetOf(basis) : 0;
  });
  const at = addressesFrom(builder, buffer, [...coordinateTerms(builder, buffer, place.origin), thread]);
  const registers = 2 ** (ownBits + counting.length);
  const firsts = registerCoordinates(layout).filter((_, register) => register % registers === 0);
  return {
    move,
    matrices: 2 ** counting.length,
    registers,
    addresses: firsts.map((step) => at(offsetOf(shifted(step, shift)))),
  };
}

export function sharedAccessor(
  builder: Builder,
  context: Context,
  place: Place,
  layout: Layout,
  shift: Coordinates = [],
  buffer = bufferOf(context, place.window.base),
): Accessor {
  const site = { buffer, place, layout, shift };
  const { matrixMoves } = context.target;
  const first = (): Value[] => firstElement(builder, context, place, layout);
  return {
    load(fill) {
      const moves = planMoves(builder, context, site, matrixMoves);
      if (moves)
        return concatenate(
          builder,
          moves.addresses.map((address) => moves.move.load(builder, address, moves.matrices, place.element)),
        );
      const { axis, length, address } = sharedAddresses(builder, context, buffer, place, layout);
      const mask = insideTest(builder, context, place, first);
      const runs = runsOf(layout, axis, length);
      const loaded = runs.map((run) => {
        const step = shifted(run.step, shift);
        return builder.value(
          LoadShared,
          { address: address(step), mask: mask(step), fill },
          runType(place.element, run),
        );
      });
      return assemble(builder, place.element, runs, loaded);
    },
    store(tile) {
      const stored = recast(builder, tile, storedAs(place.element));
      const moves = planMoves(builder, context, site, storingMoves(layout, matrixMoves));
      if (moves) {
        for (const [at, address] of moves.addresses.entries()) {
          moves.move.store?.(
            builder,
            address,
            pick(
              builder,
              [stored],
              range(moves.registers).map((register) => at * moves.registers + register),
            ),
          );
        }
        return;
      }
      const { axis, length, address } = sharedAddresses(builder, context, buffer, place, layout);
      const mask = insideTest(builder, context, place, first, isFirstCopy(builder, context, layout));
      for (const { step, registers } of runsOf(layout, axis, length)) {
        builder.create(StoreShared, {
          address: address(step),
          value: pick(builder, [stored], registers),
          mask: mask(step),
        });
      }
    },
  };
}
