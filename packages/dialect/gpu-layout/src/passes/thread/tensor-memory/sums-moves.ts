/** Moving a warp's part of an accumulator between its registers and tensor memory. */
import type { Builder, Value } from "@core/ir";
import type { TileType } from "../../../ir/block/types.ts";
import { range } from "../../../layout/extent.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import type { MmaInstruction } from "../../../target/target.ts";
import type { TensorMemory } from "../../../target/tensor-memory.ts";
import { pick } from "../rules/context.ts";
import { fragmentsOf, pieceOrigins } from "../rules/product-rules.ts";

/** The instructions for which an accumulator is laid out. */
export interface Pieces {
  readonly mma: MmaInstruction;
  readonly width: number;
  /** The address that lies `offset` past this warp's part of a piece, which is known by its origin and by its number. */
  addressOf(origin: Coordinates, piece: number, offset: number): Value;
}

/** One warp's rows of an instruction, a move at a time. */
export const rowsMoved = ({ m, warps }: MmaInstruction, { lanesMoved }: TensorMemory): number[] =>
  range(m / warps, lanesMoved);

interface Move {
  readonly origin: Coordinates;
  readonly columns: number;
  readonly address: Value;
}

function movesOf(layout: Layout, memory: TensorMemory, { mma, width, addressOf }: Pieces): Move[] {
  const spans: [first: number, columns: number][] = [];
  for (let first = 0; first < width; first += spans[spans.length - 1][1])
    spans.push([first, Math.min(memory.widestMove, 2 ** Math.floor(Math.log2(width - first)))]);
  return pieceOrigins(layout, mma, width).flatMap(([top, left], piece) =>
    rowsMoved(mma, memory).flatMap((row) =>
      spans.map(([first, columns]) => ({
        origin: [top + row, left + first],
        columns,
        address: addressOf([top, left], piece, row * memory.laneStride + first),
      })),
    ),
  );
}

/** It does not wait for its stores. */
export function storeSums(
  builder: Builder,
  memory: TensorMemory,
  registers: Value,
  layout: Layout,
  pieces: Pieces,
): void {
  for (const { origin, columns, address } of movesOf(layout, memory, pieces))
    memory.storeSums(builder, address, fragmentsOf(builder, registers, layout, memory.sums(columns))(origin));
}

export function loadSums(builder: Builder, memory: TensorMemory, type: TileType, pieces: Pieces): Value {
  const layout = type.layout as Layout;
  const [moves, find] = [movesOf(layout, memory, pieces), registerFinder(layout)];
  const loaded = moves.map(({ address, columns }) => memory.loadSums(builder, address, columns, type.element));
  memory.awaitMoves(builder, "loads");
  const registers = moves.flatMap(({ origin: [top, left], columns }) =>
    registerCoordinates(memory.sums(columns)).map(([row, column]) => find([top + row, left + column])),
  );
  return pick(
    builder,
    loaded,
    registers.map((_, register) => registers.indexOf(register)),
  );
}
