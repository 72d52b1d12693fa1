/** Work whose shape would leave most of a card idle is given another. */

import { applyPatterns, arithmetic, Builder, f32, isFloat, type Pattern, pattern, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { rowLength } from "../analysis/reads.ts";
import {
  Concat,
  Convolution,
  type ConvolutionOp,
  type GraphOp,
  groupsOf,
  isDepthwise,
  Matmul,
  Reduce,
} from "../dialect/ops.ts";
import { inWholePieces, paddedTo } from "../dialect/padding.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import { broadcast, permuted, reshaped, sliced, viewOf, wholeOf } from "../dialect/views.ts";
import { type Factor, factorsIn, hasTransposedRight, isGemv, suitsGemv } from "../fusion/memory-views.ts";
import { isUsuallyAtMost, pinned, pinnedAll } from "../sizes/decisions.ts";
import { stridesOf } from "../sizes/shape.ts";
import { contentOf, isNumber, productOf, type Size, times } from "../sizes/size.ts";

/** The shortest copy that runs at speed, and the boundary on which a copy engine wants each row to start. */
const [vectorBits, rowBits] = [64, 128];

/**
 * Space to depth: the pixels of one stride become the channels of one pixel, and the strides become 1. The filters get taps of zeros on
 * each side, up to whole strides. It gives nothing unless the strides divide the image, and the new pixel is at most one wide copy.
 */
function withoutStrides(builder: Builder, op: ConvolutionOp): Value | undefined {
  const [{ strides, dilations }, { element, shape }] = [op, arrayType(op.images)];
  const [, height, width, given] = pinnedAll(arrayType(op.filters).shape);
  const channels = 2 ** Math.ceil(Math.log2(given));
  const depth = strides[0] * strides[1] * channels;
  if (depth === channels || depth * element.bits > rowBits || dilations.some((step) => step > 1)) return undefined;
  const axes = [height, width].flatMap((taps, axis) => {
    const [stride, side, places] = [strides[axis], shape[axis + 1], arrayType(op.result).shape[axis + 1]];
    if (!isNumber(side) || !isNumber(places) || side % stride !== 0) return [];
    const before = Math.ceil(op.before[axis] / stride);
    const lead = before * stride - op.before[axis];
    const span = Math.ceil((lead + taps) / stride);
    const after = places - 1 + span - before - side / stride;
    return after < 0 ? [] : [{ before, after, zeros: [lead, span * stride - lead - taps] }];
  });
  if (axes.length < 2) return undefined;
  const folded = (source: Value): Value => {
    const [count, ...sides] = arrayType(source).shape;
    const [rows, columns] = [0, 1].map((axis) => pinned(sides[axis]) / strides[axis]);
    const split = reshaped(builder, paddedTo(channels * element.bits, builder, source), [
      count,
      rows,
      strides[0],
      columns,
      strides[1],
      channels,
    ]);
    return paddedTo(
      vectorBits,
      builder,
      reshaped(builder, permuted(builder, split, [0, 1, 3, 2, 4, 5]), [count, rows, columns, depth]),
    );
  };
  const padded = axes.reduce((source, { zeros }, axis) => {
    const [first, last] = zeros.map((count) =>
      arithmetic(builder).number(0, new ArrayType(element, arrayType(source).shape.with(axis + 1, count))),
    );
    return builder.value(Concat, { sources: [first, source, last], axis: axis + 1 });
  }, op.filters);
  const [before, after] = [axes.map((axis) => axis.before), axes.map((axis) => axis.after)];
  return builder.value(Convolution, {
    images: folded(op.images),
    filters: folded(padded),
    strides: [1, 1],
    dilations,
    before,
    after,
  });
}

/**
 * A pixel of few channels is too short to copy. Patches that do not overlap are gathered once, the pixels of a stride are taken as one, and
 * else channels of zeros are added.
 */
const widenPixels = pattern(Convolution, (op, rewrite) => {
  const { images, filters, strides, dilations, before, after } = op;
  const { element, shape } = arrayType(images);
  const [[features, ...taps], channels] = [pinnedAll(arrayType(filters).shape), pinned(shape[3])];

  // Wider types have no tensor core to keep fed.
  if ((channels * element.bits) % vectorBits === 0 || element.bits > 16 || groupsOf(op) > 1) return;
  const sides = arrayType(op.result).shape;
  if (
    [0, 1].every(
      (axis) => strides[axis] === taps[axis] && dilations[axis] === 1 && before[axis] === 0 && after[axis] === 0,
    )
  ) {
    const [image, row, column] = stridesOf(shape);
    const patches = viewOf(rewrite, images, {
      shape: [...sides.slice(0, 3), channels, taps[0], taps[1]],
      strides: [image, times(row, taps[0]), times(column, taps[1]), 1, row, column],
      offset: 0,
    });
    const depth = channels * taps[0] * taps[1];
    const a = reshaped(rewrite, patches, [productOf(sides.slice(0, 3)), depth]);
    const b = permuted(rewrite, reshaped(rewrite, permuted(rewrite, filters, [0, 3, 1, 2]), [features, depth]), [1, 0]);
    rewrite.replace(op, reshaped(rewrite, rewrite.value(Matmul, { a, b }), sides));
    return;
  }
  // A zero tap would spread an infinity to pixels that do not see it.
  const unstrided = isFloat(element) ? undefined : withoutStrides(rewrite, op);
  if (unstrided) rewrite.replace(op, unstrided);
  else op.setOperands(op.operands.map((factor) => paddedTo(vectorBits, rewrite, factor)));
});

/** A GEMV by a smaller matrix waits for the latency of memory, and not for its bandwidth. */
const largestTransposed = 4 * 2 ** 20;

const lineBits = 1024;

/** A copy with a row for each column. It has a gap after each, up to the next boundary, and so is never simplified back to a view. */
function transposedCopy(builder: Builder, matrix: Value, boundaryBits: number): Value {
  const { element, shape } = arrayType(matrix);
  const [[length, width], line] = [pinnedAll(shape), boundaryBits / element.bits];
  const gap = arithmetic(builder).number(0, new ArrayType(element, [width, line - (length % line)]));
  const rows = builder.value(Concat, { sources: [permuted(builder, matrix, [1, 0]), gap], axis: 1 });
  return permuted(builder, sliced(builder, rows, 1, 0, length), [1, 0]);
}

/** A strip of such a matrix takes a cache line for each vector. And a tensor core takes 8-bit and tf32 factors only with their terms side by side. */
const transposeWeights = (fixed: ReadonlySet<Value>, tf32: boolean): Pattern =>
  pattern(Matmul, (op, rewrite) => {
    const { element, shape, size } = arrayType(op.b);
    if (!fixed.has(op.b) || fixed.has(op.a) || shape.length > 2 || !isNumber(size)) return;
    if (!(isGemv(op) || element.bits === 8 || (tf32 && element === f32)) || hasTransposedRight(op) || shape.includes(1))
      return;
    if (!isGemv(op) || (size * element.bits) / 8 <= largestTransposed)
      op.replaceOperand(op.b, transposedCopy(rewrite, op.b, lineBits));
  });

/** A copy of a factor's first matrix whose rows or columns start on that boundary, and are whole vectors if either can be. Undefined if it is so. */
function alignedCopy(
  builder: Builder,
  weights: Value,
  { shape, strides }: Factor,
  mayTurn: boolean,
): Value | undefined {
  const isWhole = (length: Size): boolean => (contentOf(length) * arrayType(weights).element.bits) % rowBits === 0;
  const [height, width] = shape.map(isWhole);
  const turns = mayTurn && (strides[1] === 1 ? height && !width : width && !height);
  if (!turns && strides.every((stride) => stride === 1 || isWhole(stride))) return undefined;
  const matrix = viewOf(builder, weights, wholeOf(shape));
  if (mayTurn && height && !width) return transposedCopy(builder, matrix, lineBits);
  return permuted(
    builder,
    transposedCopy(builder, permuted(builder, matrix, [1, 0]), turns ? lineBits : rowBits),
    [1, 0],
  );
}

/** Weights that are not aligned so, as those for a vocabulary of 50,257, are stored anew. */
function alignWeights(graph: GraphOp): void {
  const fixed = fixedValues(graph);
  for (const op of graph.findAll(Matmul).filter(({ result }) => !fixed.has(result))) {
    for (const [side, factor] of factorsIn(op).entries()) {
      const [weights, builder] = [op.operands[side], Builder.before(op)];
      const { element, shape } = arrayType(weights);
      const isOneMatrix = fixed.has(weights) && factor.starts.length === 0 && factor.shape.every(isNumber);
      if (!isOneMatrix || element.bits > 16) continue;
      if (isGemv(op) && (side === 0 || hasTransposedRight(op))) continue;
      const copy = alignedCopy(builder, weights, factor, !isGemv(op) && element.bits === 16);
      if (copy) op.setOperand(side, broadcast(builder, copy, shape));
    }
  }
}

/** A thread of a depthwise convolution takes one tap of neighbouring filters at a time. */
function storeByTaps(graph: GraphOp): void {
  const fixed = fixedValues(graph);
  for (const op of graph.findAll(Convolution).filter((each) => isDepthwise(each) && fixed.has(each.filters))) {
    const [builder, { shape }] = [Builder.before(op), arrayType(op.filters)];
    const matrix = reshaped(builder, op.filters, [shape[0], productOf(shape.slice(1))]);
    op.setOperand(1, reshaped(builder, transposedCopy(builder, matrix, rowBits), shape));
  }
}

/** A block takes a row, so a few long rows are cut into pieces of this length, and the pieces' totals are reduced in turn. */
const pieceLength = 8192;
const [mostRows, fewestPieces] = [64, 16];

const splitLongRows = pattern(Reduce, (op, rewrite) => {
  const { kind } = op;
  const [{ element, shape, size: rows }, length] = [arrayType(op.result), rowLength(op)];
  if (isUsuallyAtMost(length, (fewestPieces - 1) * pieceLength) || !isUsuallyAtMost(rows, mostRows)) return;
  const { whole, pieces } = inWholePieces(rewrite, op, [rows, length], pieceLength);
  const totals = rewrite.value(Reduce, { source: reshaped(rewrite, whole, [...shape, pieces, pieceLength]), kind });
  rewrite.replace(op, arithmetic(rewrite).cast(rewrite.value(Reduce, { source: totals, kind }), element));
});

/** A product whose rows are free is compiled apart for one row, which is a GEMV. */
export function settleSingleRows(graph: GraphOp): void {
  for (const product of graph.findAll(Matmul)) {
    const rows = productOf(arrayType(product.a).shape.slice(0, -1));
    if (!isNumber(rows) && suitsGemv(product) && isUsuallyAtMost(rows, 1)) pinned(rows);
  }
}

export function reshapeWork(graph: GraphOp, isForProcessor = false, tf32 = false): void {
  applyPatterns(graph, isForProcessor ? [splitLongRows] : [widenPixels, splitLongRows]);
  storeByTaps(graph);
  if (isForProcessor) return;
  applyPatterns(graph, [transposeWeights(fixedValues(graph), tf32)]);
  alignWeights(graph);
}
