/**
 * The block program of a GEMV, one row times a matrix, as in decoding a token. A block takes a few rows of the weights, and
 * asks for all of them at once. They do not depend on the launch before, so with programmatic dependent launch they are on
 * their way while that still runs.
 */
import {
  arithmetic,
  type Builder,
  buildFor,
  constant,
  elementOf,
  type Operand,
  u8,
  type Value,
  widened,
} from "@core/ir";
import { type Blocking, binaryPart, block, blockedLayout, type Layout, roundUp } from "@dialect/gpu-layout";
import { beforeWidening, codesInByte, planesOf } from "../analysis/reads.ts";
import { type KernelOp, Matmul, type MatmulOp, Reduce } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { throughMap } from "../dialect/views.ts";
import { decodesWeights, destinationOf, factorsIn, hasTransposedRight } from "../fusion/memory-views.ts";
import { pinnedAll } from "../sizes/decisions.ts";
import type { TileElements } from "./elements.ts";
import type { KernelArgument } from "./kernel-argument.ts";
import { clamp, counting, launch, powerOfTwoFrom, type Site } from "./schedules.ts";

/** In elements: a chunk of a row is whole vectors for a warp, and at most this long. */
const [warpStep, widestChunk] = [256, 8192];
/** The weights that a block holds, unless that leaves so few blocks that a card would have idle multiprocessors. */
const [blockBytes, fewestBlocks] = [32 * 1024, 128];
/** With so few registers a thread, four blocks of the most warps share a multiprocessor. */
const [mostWarps, fewRegisters] = [8, 64];

/** Those whose weights lie in memory as they multiply them. */
export const storedProductsIn = (kernel: KernelOp): MatmulOp[] =>
  kernel.findAll(Matmul).filter((op) => !decodesWeights(op));

/** A product's right factor as it lies in memory, with a row for each element of the result. */
export function weightsOf(product: MatmulOp): KernelArgument {
  const [, { buffer, shape, strides, offset }] = factorsIn(product);
  const { position, type } = beforeWidening(buffer);
  return { slot: position, dtype: elementOf(type), shape: shape.toReversed(), strides: strides.toReversed(), offset };
}

/** A chunk of the row, and of each row of weights. Past the row's end its terms are the identity. */
type Terms = (elements: TileElements, column: Position, turn: Operand) => Value;

/** A block's tile of the weights: `height` elements of the result, by `width` terms of each. */
interface Tiling {
  readonly height: number;
  readonly width: number;
  readonly blocking?: Blocking;
}

interface Problem {
  readonly rows: number;
  readonly length: number;
  /** Of one element of every product's weights. */
  readonly bytes: number;
  /** The elements of one vector. */
  readonly run: number;
  readonly waveSize: number;
}

const widthFor = (length: number): number =>
  length < warpStep ? powerOfTwoFrom(length) : roundUp(length, Math.max(warpStep, powerOfTwoFrom(length) / 4));

export const heightFor = (rows: number): number => powerOfTwoFrom(rows / fewestBlocks / 2);

/** A sum's terms are neighbours. Warps divide a row before they divide the rows, since each must hold all that it needs of the left factor. */
function alongTerms({ rows, length, bytes, run, waveSize }: Problem): Tiling {
  const width = Math.min(widthFor(length), widestChunk);
  const height = Math.max(1, Math.min(blockBytes / (bytes * powerOfTwoFrom(width)), heightFor(rows)));
  const own = Math.min(run, width);
  const across = clamp(binaryPart(width) / own / waveSize, 1, mostWarps);
  const warps = [clamp(4 / across, 1, height), across];
  return { height, width, blocking: { perThread: [1, own], lanes: [1, waveSize], warps, order: [1, 0] } };
}

/** The terms of different sums are neighbours. A block takes a strip of one vector, or up to a cache line where that leaves enough blocks. */
function acrossTerms({ rows, length, bytes, run, waveSize }: Problem): Tiling {
  const height = Math.min(clamp(heightFor(rows), run, 8 * run), powerOfTwoFrom(rows));
  const width = Math.min(widthFor(length), blockBytes / (bytes * height));
  const own = Math.min(run, height);
  const lanes = [height / own, (waveSize * own) / height];
  const warps = [1, clamp(binaryPart(width) / lanes[1], 1, mostWarps)];
  return { height, width, blocking: { perThread: [own, 1], lanes, warps, order: [0, 1] } };
}

/** A core streams whole rows, and enough of them to repay the norm that it may take for itself. */
const onOneCore = ({ rows, length }: Problem): Tiling => ({
  height: Math.min(rows, 32),
  width: Math.min(length, widestChunk),
});

/**
 * Left alone, a vendor's compiler widens weights far ahead, and takes the registers in which other blocks would have their loads in
 * flight. A thread of a full block has at most 32 of weights. As many again hold a few sums, and a few terms that wait for their norm.
 */
function fitsFewRegisters(kernel: KernelOp, { length, run }: Problem, { height, width, blocking }: Tiling): boolean {
  const products = kernel.findAll(Matmul);
  if (blocking?.warps[1] !== mostWarps || width < length || length % run !== 0 || products.some(decodesWeights))
    return false;
  const [rows, terms] = [height / blocking.lanes[0], width / blocking.lanes[1] / mostWarps];
  return rows * products.length <= 8 && (terms <= 8 || kernel.findAll(Reduce).length === 0);
}

export function throughLayout(builder: Builder, tile: Value, layout: Layout): Value {
  const type = block.tileType(tile);
  const source = builder.value(block.ConvertLayout, { source: tile }, type.withLayout(layout));
  return builder.value(block.ConvertLayout, { source }, type);
}

export function gemv(site: Site, kernel: KernelOp): void {
  const products = kernel.findAll(Matmul);
  const [terms, rows] = pinnedAll(arrayType(products[0].b).shape.slice(-2));
  const codes = codesInByte(products[0].b);
  // A column is then a byte of weights, and has a term in each plane.
  const planes = planesOf(terms, codes ?? 1);
  const [length, dtype] = [terms / planes, codes ? u8 : weightsOf(products[0]).dtype];
  const tilingFor = site.target.processor ? onOneCore : hasTransposedRight(products[0]) ? alongTerms : acrossTerms;
  const problem = {
    rows,
    length,
    bytes: (products.length * dtype.bits) / 8,
    run: 128 / dtype.bits,
    waveSize: site.target.waveSize,
  };
  const tiling = tilingFor(problem);
  const { height, width, blocking } = tiling;
  if (fitsFewRegisters(kernel, problem, tiling))
    site.program.update({ options: { ...site.program.options, maxRegisters: fewRegisters } });
  const [top, number] = launch(site, Math.ceil(rows / height), blocking ? blocking.warps[0] * blocking.warps[1] : 1);
  const row = top.variable("row", rows, counting(top.builder, number, height, 0));
  const columnIn = (elements: TileElements, turn: Value | number): Position =>
    elements.variable("column", length, counting(elements.builder, turn, width, 1));
  const held = width >= length ? columnIn(top, 0) : undefined;

  /** Gives `result`, of which the block has `count` elements from `position` on. */
  function combine(result: Value, position: Position, count: number, kind: block.ReductionKind, terms: Terms): void {
    const { element } = arrayType(result);
    const type = new block.TileType(widened(element), [count, width]);
    const initial = [constant(top.builder, block.identityOf(kind, type.element), type)];
    const [source] = held
      ? [terms(top, held, 0)]
      : buildFor(top.builder, { upper: Math.ceil(length / width), initial }, (inner, turn, [total]) => {
          const elements = top.within(inner);
          return [arithmetic(inner)[kind](total, terms(elements, columnIn(elements, turn), turn))];
        }).results;
    top.bind(
      result,
      position,
      arithmetic(top.builder).cast(top.builder.value(block.Reduce, { source, kind, axis: 1 }), element),
    );
  }

  /** One for each plane. */
  const termsAt = (column: Position): Position[] =>
    Array.from({ length: planes }, (_, plane) => column.times(planes).plus(plane));

  function chunkOf(value: Value, kind: block.ReductionKind, elements: TileElements, term: Position): Value {
    const [{ cast, select }, wide] = [arithmetic(elements.builder), widened(arrayType(value).element)];
    const [inside, chunk] = elements.together([
      elements.below({ column: length }),
      cast(elements.at(value, term), wide),
    ]);
    return select(inside, chunk, constant(elements.builder, block.identityOf(kind, wide), chunk.type));
  }

  function weightsAt(op: MatmulOp, elements: TileElements, term: Position, turn: Operand): Value {
    if (decodesWeights(op) || planes > 1) return chunkOf(op.b, "add", elements, term.times(rows).plus(row));
    const tensor = site.weights[storedProductsIn(kernel).indexOf(op)];
    const weights = block.loadTile(elements.builder, tensor, [number, turn], [height, width]);
    return blocking ? throughLayout(elements.builder, weights, blockedLayout([height, width], blocking)) : weights;
  }

  for (const op of kernel.body.operations) {
    if (op.is(Reduce))
      combine(op.result, Position.variable("only", 1), 1, op.kind, (elements, column) =>
        termsAt(column)
          .map((term) => chunkOf(op.source, op.kind, elements, term))
          .reduce((total, chunk) => arithmetic(elements.builder)[op.kind](total, chunk)),
      );
    if (!op.is(Matmul)) continue;
    combine(op.result, row, height, "add", (elements, column, turn) => {
      const { add, cast, mul } = arithmetic(elements.builder);
      const productAt = (term: Position): Value => {
        const chunk = chunkOf(op.a, "add", elements, term);
        return mul(...elements.together([chunk, cast(weightsAt(op, elements, term, turn), elementOf(chunk.type))]));
      };
      return termsAt(column)
        .map(productAt)
        .reduce((total, product) => add(total, product));
    });
  }
  const { source, map } = destinationOf(kernel.body.terminator.operands[0]);
  top.store(site.outputs[0], throughMap(map, row), top.at(source, row), top.below({ row: rows }));
}
