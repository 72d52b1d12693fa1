import { bool, checkAxis, convertScalar, i64, refuse } from "@core/ir";
import { range } from "@dialect/gpu-layout";
import type { GraphBuilder } from "../../builder/build.ts";
import { checkAxes, commonShape, describeShape, perAxis } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
import {
  agree,
  areEqual,
  decided,
  exampleOf,
  greater,
  isAtMost,
  isBelow,
  lesser,
  pinned,
  positiveOrNumber,
} from "../../sizes/decisions.ts";
import { isSameShape } from "../../sizes/shape.ts";
import { ceilDiv, floorDiv, isNumber, minus, plus, productOf, type Size, sumOf, times } from "../../sizes/size.ts";
import { take } from "./indexing.ts";
import {
  asTensor,
  decideOne,
  expectRank,
  flag,
  float,
  generalOperator,
  ignored,
  integer,
  integers,
  needed,
  type OperatorTable,
  oneOf,
  operator,
  tableLength,
} from "./operator.ts";

/** Python's slice: negative bounds count from the end, and then all are clamped. */
function slice(x: GraphValue, axis: number, start: Size, end: Size, step: number): GraphValue {
  const [extent, last] = [x.sizes[axis], minus(x.sizes[axis], 1)];
  const clamped = (bound: Size, least: Size, greatest: Size): Size =>
    lesser(greater(isBelow(bound, 0) ? plus(bound, extent) : bound, least), greatest);
  if (step > 0) {
    const first = clamped(start, 0, extent);
    return x.slice(axis, first, clamped(end, first, extent), step);
  }
  const first = clamped(start, 0, last);
  return x.flip(axis).slice(axis, minus(last, first), minus(last, clamped(end, -1, first)), -step);
}

export function split(x: GraphValue, axis: number, lengths: readonly Size[]): GraphValue[] {
  let end: Size = 0;
  const parts = lengths.map((length) => {
    end = plus(end, length);
    return x.slice(axis, minus(end, length), end);
  });
  if (agree(end, x.sizes[checkAxis(axis, x.rank)])) return parts;
  return refuse(`axis ${axis} of ${x} does not split into ${describeShape(lengths)}`);
}

const mostParts = 2 ** 16;

/** Parts of one length, but for those that the extent does not reach. */
export const partsOf = (extent: Size, length: Size, count = decided(ceilDiv(extent, pinned(length)))): Size[] =>
  count > mostParts
    ? refuse(`it splits into more than ${mostParts} parts`)
    : range(count).map((part) => lesser(greater(minus(extent, times(part, length)), 0), length));

const modulo = (value: number, by: number): number => ((value % by) + by) % by;

/** Which position of an axis stands in for one that lies outside it. */
const borders = {
  edge: (at: number, extent: number): number => Math.min(Math.max(at, 0), extent - 1),
  wrap: modulo,
  reflect: (at: number, extent: number): number =>
    extent - 1 - Math.abs(modulo(at, 2 * extent - 2 || 1) - (extent - 1)),
};

/** Only the ends of a free axis are read, if that is longer than its padding. */
function bordered(
  graph: GraphBuilder,
  x: GraphValue,
  axis: number,
  [before, after]: readonly number[],
  mode: keyof typeof borders,
): GraphValue {
  const [extent, reach] = [x.sizes[axis], Math.max(before, after) + 1];
  if (extent === 0) refuse(`axis ${axis} of ${x} has nothing to pad with`);
  const length = !isNumber(extent) && isAtMost(reach, extent) ? reach : pinned(extent);
  const ends = [x.slice(axis, 0, length), x.slice(axis, minus(extent, length))];
  const [first, last] = mode === "wrap" ? ends.reverse() : ends;
  const border = (end: GraphValue, start: number, count: number): GraphValue =>
    take(
      graph,
      end,
      axis,
      Array.from({ length: tableLength(count) }, (_, step) => borders[mode](start + step, length)),
    );
  return border(first, -before, before).concat(axis, x, border(last, length, after));
}

export const shapes: OperatorTable = {
  Identity: generalOperator(1, {}, ([x]) => [x]),
  Dropout: operator(1, { ratio: ignored, seed: ignored }, ([x, ratio, training], _, node) => {
    if (training && decideOne(node, training) && (!ratio || decideOne(node, ratio))) {
      refuse("dropout in training mode is random, and is not supported", "export the model in evaluation mode");
    }
    return [x, node.graph.full(node.opset < 10 ? x.dtype : bool, x.sizes, 1)];
  }),
  Shape: operator(1, { start: integer(0), end: integer() }, ([x], { start, end }, { graph }) => {
    const extents = x.sizes.slice(start, end);
    if (extents.every(isNumber)) return graph.from(i64, [extents.length], extents);
    const [first, ...others] = extents.map((extent) => graph.full(i64, [1], extent));
    return first.concat(0, ...others);
  }),
  Size: operator(1, {}, ([x], _, { graph }) => graph.full(i64, [], x.count)),
  Reshape: operator(2, { allowzero: flag(false) }, ([x, shape], { allowzero }, node) =>
    x.reshape(
      node
        .sizesOf(shape)
        .map(positiveOrNumber)
        .map((extent, axis) => (extent === 0 && !allowzero ? (x.sizes[axis] ?? 0) : extent)),
    ),
  ),
  Flatten: operator(1, { axis: integer(1) }, ([x], { axis }) => {
    if (axis !== x.rank) checkAxis(axis, x.rank);
    return x.reshape([x.sizes.slice(0, axis), x.sizes.slice(axis)].map(productOf));
  }),
  Squeeze: operator(1, { axes: integers() }, ([x, given], { axes }, node) => {
    if (given) return x.squeeze(node.decide(given));
    return axes?.length ? x.squeeze(axes) : x.reshape(x.sizes.filter((extent) => !areEqual(extent, 1)));
  }),
  Unsqueeze: operator(1, { axes: integers() }, ([x, given], { axes }, node) =>
    x.expand(given ? node.decide(given) : (axes ?? refuse("it has no axes"))),
  ),
  Transpose: operator(1, { perm: integers() }, ([x], { perm }) => x.permute(perm ?? [...x.sizes.keys()].reverse())),
  Expand: operator(2, {}, ([x, shape], _, node) => x.broadcast(commonShape([x.sizes, node.sizesOf(shape)]))),
  Tile: operator(2, {}, ([x, given], _, node) => {
    const repeats = node.sizesOf(given);
    perAxis("the repeats", repeats.map(exampleOf), x.rank, 0);
    return x
      .reshape(x.sizes.flatMap((extent) => [1, extent]))
      .broadcast(x.sizes.flatMap((extent, axis) => [repeats[axis], extent]))
      .reshape(x.sizes.map((extent, axis) => times(repeats[axis], extent)));
  }),
  Concat: operator(1, { axis: needed(integer()) }, (inputs, { axis }) => {
    // PyTorch joins an empty list to anything, as the cache of a decoder's first step.
    const parts = inputs.map(asTensor).filter(({ sizes }) => !isSameShape(sizes, [0]));
    return (parts[0] ?? inputs[0]).concat(parts.length > 0 ? axis : 0, ...parts.slice(1));
  }),
  Split: operator(1, { axis: integer(0), split: integers(), num_outputs: integer() }, ([x, given], options, node) => {
    const extent = x.sizes[checkAxis(options.axis, x.rank)];
    const count = node.outputCount;
    if ((options.num_outputs ?? count) !== count)
      refuse(`num_outputs is ${options.num_outputs}, but it names ${count}`);
    const lengths = given?.count ? node.sizesOf(given) : options.split;
    return split(x, options.axis, lengths ?? partsOf(extent, ceilDiv(extent, count), count));
  }),
  Slice: operator(1, { starts: integers([]), ends: integers([]), axes: integers() }, ([x, ...given], options, node) => {
    const [starts = options.starts, ends = options.ends] = given.slice(0, 2).map((list) => list && node.sizesOf(list));
    const [axes = options.axes ?? [...starts.keys()], steps = starts.map(() => 1)] = given
      .slice(2)
      .map((list) => list && node.decide(list));
    if ([ends, axes, steps].some(({ length }) => length !== starts.length) || steps.includes(0)) {
      refuse("it takes a start, an end and a step that is not 0 for each axis");
    }
    return checkAxes(axes, x.rank).reduce((y, axis, at) => slice(y, axis, starts[at], ends[at], steps[at]), x);
  }),
  Pad: operator(
    1,
    { mode: oneOf("constant", "edge", "reflect", "wrap"), pads: integers([]), value: float(0) },
    ([x, amounts, value, given], { mode, ...options }, node) => {
      const axes = given ? checkAxes(node.decide(given), x.rank) : [...x.sizes.keys()];
      const pads = amounts ? node.sizesOf(amounts) : options.pads;
      if (pads.length !== 2 * axes.length)
        refuse(`${describeShape(pads)} is not two pads for each of ${axes.length} axes`);
      const fill = value?.count ? value.reshape([]) : convertScalar(options.value, x.dtype);
      return axes.reduce((whole, axis, at) => {
        const [first, last] = [pads[at], pads[at + axes.length]];
        const y = whole.slice(axis, greater(times(first, -1), 0), plus(whole.sizes[axis], lesser(last, 0)));
        const added = [greater(first, 0), greater(last, 0)];
        if (mode === "constant" || sumOf(added) === 0) return y.pad(axis, added[0], added[1], fill);
        return bordered(node.graph, y, axis, added.map(decided), mode);
      }, x);
    },
  ),
  DepthToSpace: operator(
    1,
    { blocksize: needed(integer()), mode: oneOf("DCR", "CRD") },
    ([x], { blocksize: side, mode }) => {
      expectRank(x, 4, 4);
      const [batch, channels, height, width] = x.sizes;
      const depth = pinned(channels) / side ** 2;
      const blocks =
        mode === "DCR"
          ? x.reshape([batch, side, side, depth, height, width]).permute([0, 3, 4, 1, 5, 2])
          : x.reshape([batch, depth, side, side, height, width]).permute([0, 1, 4, 2, 5, 3]);
      return blocks.reshape([batch, depth, times(height, side), times(width, side)]);
    },
  ),
  SpaceToDepth: operator(
    1,
    { blocksize: needed(integer()), mode: oneOf("DCR", "CRD") },
    ([x], { blocksize: side, mode }) => {
      expectRank(x, 4, 4);
      const [batch, channels, ...sides] = x.sizes;
      if (side < 1) refuse(`a block's side is at least 1, not ${side}`);
      const [height, width] = sides.map((extent) => floorDiv(extent, side));
      return x
        .reshape([batch, channels, height, side, width, side])
        .permute(mode === "DCR" ? [0, 3, 5, 1, 2, 4] : [0, 1, 3, 5, 2, 4])
        .reshape([batch, times(channels, side ** 2), height, width]);
    },
  ),
};
