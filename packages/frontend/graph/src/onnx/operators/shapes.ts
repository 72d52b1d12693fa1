import { bool, checkAxis, convertScalar, i64, refuse } from "@core/ir";
import { elementCount, formatShape } from "@core/runtime";
import { checkAxes, commonShape, perAxis } from "../../builder/shapes.ts";
import type { GraphValue } from "../../builder/value.ts";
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
  tabulated,
} from "./operator.ts";

/** Python's slice: negative bounds count from the end, and then all are clamped. */
function slice(x: GraphValue, axis: number, start: number, end: number, step: number): GraphValue {
  const extent = x.shape[axis];
  const clamped = (bound: number, least: number, greatest: number): number =>
    Math.min(Math.max(bound < 0 ? bound + extent : bound, least), greatest);
  if (step > 0) {
    const first = clamped(start, 0, extent);
    return x.slice(axis, first, clamped(end, first, extent), step);
  }
  const first = clamped(start, 0, extent - 1);
  return x.flip(axis).slice(axis, extent - 1 - first, extent - 1 - clamped(end, -1, first), -step);
}

export function split(x: GraphValue, axis: number, lengths: readonly number[]): GraphValue[] {
  let end = 0;
  const parts = lengths.map((length) => {
    end += length;
    return x.slice(axis, end - length, end);
  });
  return end === x.shape.at(axis) ? parts : refuse(`axis ${axis} of ${x} does not split into ${formatShape(lengths)}`);
}

const mostParts = 2 ** 16;

/** Parts of one length, but for those that the extent does not reach. */
export const partsOf = (extent: number, length: number, count = Math.ceil(extent / length)): number[] =>
  count > mostParts
    ? refuse(`it splits into more than ${mostParts} parts`)
    : tabulated(count, (part) => Math.min(Math.max(extent - part * length, 0), length));

const modulo = (value: number, by: number): number => ((value % by) + by) % by;

/** Which position of an axis stands in for one that lies outside it. */
const borders = {
  edge: (at: number, extent: number): number => Math.min(Math.max(at, 0), extent - 1),
  wrap: modulo,
  reflect: (at: number, extent: number): number =>
    extent - 1 - Math.abs(modulo(at, 2 * extent - 2 || 1) - (extent - 1)),
};

export const shapes: OperatorTable = {
  Identity: generalOperator(1, {}, ([x]) => [x]),
  Dropout: operator(1, { ratio: ignored, seed: ignored }, ([x, ratio, training], _, node) => {
    if (training && decideOne(node, training) && (!ratio || decideOne(node, ratio))) {
      refuse("dropout in training mode is random, and is not supported", "export the model in evaluation mode");
    }
    return [x, node.graph.full(node.opset < 10 ? x.dtype : bool, x.shape, 1)];
  }),
  Shape: operator(1, { start: integer(0), end: integer() }, ([x], { start, end }, { graph }) => {
    const extents = x.shape.slice(start, end);
    return graph.from(i64, [extents.length], extents);
  }),
  Size: operator(1, {}, ([x], _, { graph }) => graph.full(i64, [], x.size)),
  Reshape: operator(2, { allowzero: flag(false) }, ([x, shape], { allowzero }, node) =>
    x.reshape(node.decide(shape).map((extent, axis) => (extent === 0 && !allowzero ? (x.shape[axis] ?? 0) : extent))),
  ),
  Flatten: operator(1, { axis: integer(1) }, ([x], { axis }) => {
    if (axis !== x.shape.length) checkAxis(axis, x.shape.length);
    return x.reshape([x.shape.slice(0, axis), x.shape.slice(axis)].map(elementCount));
  }),
  Squeeze: operator(1, { axes: integers() }, ([x, given], { axes }, node) => {
    if (given) return x.squeeze(node.decide(given));
    return axes?.length ? x.squeeze(axes) : x.reshape(x.shape.filter((extent) => extent !== 1));
  }),
  Unsqueeze: operator(1, { axes: integers() }, ([x, given], { axes }, node) =>
    x.expand(given ? node.decide(given) : (axes ?? refuse("it has no axes"))),
  ),
  Transpose: operator(1, { perm: integers() }, ([x], { perm }) => x.permute(perm ?? [...x.shape.keys()].reverse())),
  Expand: operator(2, {}, ([x, shape], _, node) => x.broadcast(commonShape([x.shape, node.decide(shape)]))),
  Tile: operator(2, {}, ([x, given], _, node) => {
    const repeats = perAxis("the repeats", node.decide(given), x.shape.length, 0);
    return x
      .reshape(x.shape.flatMap((extent) => [1, extent]))
      .broadcast(x.shape.flatMap((extent, axis) => [repeats[axis], extent]))
      .reshape(x.shape.map((extent, axis) => repeats[axis] * extent));
  }),
  Concat: operator(1, { axis: needed(integer()) }, (inputs, { axis }) => {
    // PyTorch joins an empty list to anything, as the cache of a decoder's first step.
    const parts = inputs.map(asTensor).filter(({ shape }) => `${shape}` !== "0");
    return (parts[0] ?? inputs[0]).concat(parts.length > 0 ? axis : 0, ...parts.slice(1));
  }),
  Split: operator(1, { axis: integer(0), split: integers(), num_outputs: integer() }, ([x, given], options, node) => {
    const extent = x.shape[checkAxis(options.axis, x.shape.length)];
    const count = node.outputCount;
    if ((options.num_outputs ?? count) !== count)
      refuse(`num_outputs is ${options.num_outputs}, but it names ${count}`);
    const lengths = given?.size ? node.decide(given) : options.split;
    return split(x, options.axis, lengths ?? partsOf(extent, Math.ceil(extent / count), count));
  }),
  Slice: operator(1, { starts: integers([]), ends: integers([]), axes: integers() }, ([x, ...given], options, node) => {
    const [
      starts = options.starts,
      ends = options.ends,
      axes = options.axes ?? [...starts.keys()],
      steps = starts.map(() => 1),
    ] = given.map((list) => list && node.decide(list));
    if ([ends, axes, steps].some(({ length }) => length !== starts.length) || steps.includes(0)) {
      refuse("it takes a start, an end and a step that is not 0 for each axis");
    }
    return checkAxes(axes, x.shape.length).reduce((y, axis, at) => slice(y, axis, starts[at], ends[at], steps[at]), x);
  }),
  Pad: operator(
    1,
    { mode: oneOf("constant", "edge", "reflect", "wrap"), pads: integers([]), value: float(0) },
    ([x, amounts, value, given], { mode, ...options }, node) => {
      const axes = given ? checkAxes(node.decide(given), x.shape.length) : [...x.shape.keys()];
      const pads = amounts ? node.decide(amounts) : options.pads;
      if (pads.length !== 2 * axes.length)
        refuse(`${formatShape(pads)} is not two pads for each of ${axes.length} axes`);
      const fill = value?.size ? value.reshape([]) : convertScalar(options.value, x.dtype);
      return axes.reduce((whole, axis, at) => {
        const [first, last] = [pads[at], pads[at + axes.length]];
        const y = whole.slice(axis, Math.max(-first, 0), whole.shape[axis] + Math.min(last, 0));
        const [before, after, extent] = [Math.max(first, 0), Math.max(last, 0), y.shape[axis]];
        if (mode === "constant" || before + after === 0) return y.pad(axis, before, after, fill);
        if (extent === 0) refuse(`axis ${axis} of ${y} has nothing to pad with`);
        const border = (start: number, length: number): GraphValue =>
          take(
            node.graph,
            y,
            axis,
            tabulated(length, (step) => borders[mode](start + step, extent)),
          );
        return border(-before, before).concat(axis, y, border(extent, after));
      }, x);
    },
  ),
  DepthToSpace: operator(
    1,
    { blocksize: needed(integer()), mode: oneOf("DCR", "CRD") },
    ([x], { blocksize: side, mode }) => {
      expectRank(x, 4, 4);
      const [batch, channels, height, width] = x.shape;
      const depth = channels / side ** 2;
      const blocks =
        mode === "DCR"
          ? x.reshape([batch, side, side, depth, height, width]).permute([0, 3, 4, 1, 5, 2])
          : x.reshape([batch, depth, side, side, height, width]).permute([0, 1, 4, 2, 5, 3]);
      return blocks.reshape([batch, depth, height * side, width * side]);
    },
  ),
  SpaceToDepth: operator(
    1,
    { blocksize: needed(integer()), mode: oneOf("DCR", "CRD") },
    ([x], { blocksize: side, mode }) => {
      expectRank(x, 4, 4);
      const [batch, channels, height, width] = x.shape;
      return x
        .reshape([batch, channels, height / side, side, width / side, side])
        .permute(mode === "DCR" ? [0, 3, 5, 1, 2, 4] : [0, 1, 3, 5, 2, 4])
        .reshape([batch, channels * side ** 2, height / side, width / side]);
    },
  ),
};
