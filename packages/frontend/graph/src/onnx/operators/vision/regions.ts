/** The operators that take regions out of images, or put them back. */
import { checkAxis, i32, i64, refuse } from "@core/ir";
import { elementCount, rowMajorStrides } from "@core/runtime";
import type { GraphBuilder } from "../../../builder/build.ts";
import { shapesAgree } from "../../../builder/shapes.ts";
import type { GraphValue } from "../../../builder/value.ts";
import { isAtMost, pinned } from "../../../sizes/decisions.ts";
import { type Shape, stridesOf } from "../../../sizes/shape.ts";
import { floorDiv, minus, plus, productOf, type Size, times } from "../../../sizes/size.ts";
import { biased, convolving, windowOf } from "../convolutions.ts";
import {
  along,
  axesFrom,
  decideOne,
  expectRank,
  expectShape,
  flag,
  float,
  integer,
  integers,
  needed,
  type OperatorTable,
  oneOf,
  operator,
  refuseDisputed,
  text,
  upTo,
  wide,
  widely,
} from "../operator.ts";

/** One of the pixels that a sample blends: its number, or one past them all if it lies outside the image. */
interface Corner {
  readonly pixel: GraphValue;
  readonly weight: GraphValue;
}

/** The corners around each of the points whose coordinates these are. `image` numbers the image of each, of which there are `images`. */
function cornersOf(coordinates: readonly GraphValue[], sides: Shape, image: GraphValue, images: Size): Corner[] {
  const [strides, pixels] = [stridesOf(sides), times(images, productOf(sides))];
  const steps = coordinates.map((at, axis) =>
    [0, 1].map((above): Corner => {
      const [place, past] = [at.floor().add(above), at.sub(at.floor())];
      const isInside = place.ge(0).and(place.lt(sides[axis]));
      return {
        pixel: isInside.select(place.to(i64).mul(strides[axis]), pixels),
        weight: above ? past : past.neg().add(1),
      };
    }),
  );
  return steps
    .reduce((outer, own) =>
      outer.flatMap((a) => own.map((b) => ({ pixel: a.pixel.add(b.pixel), weight: a.weight.mul(b.weight) }))),
    )
    .map(({ pixel, weight }) => ({ pixel: pixel.add(image.mul(productOf(sides))), weight }));
}

/** Each corner's share, with the channels as a last axis. The table has a row for each pixel. */
const sharesOf = (table: GraphValue, corners: readonly Corner[]): GraphValue[] =>
  corners.map(({ pixel, weight }) => table.gatherOrZero(0, pixel).mul(weight.expand(-1)));

const sumOf = (terms: readonly GraphValue[]): GraphValue => terms.reduce((sum, term) => sum.add(term));

/** More would come only from a region that lies far outside its image. */
const mostSamples = 1024;

/** Its arrays are [regions, rows, columns, samples down, samples across]. Where regions differ in their samples, all take as many as any does. */
const roiAlign = operator(
  3,
  {
    coordinate_transformation_mode: text(),
    mode: oneOf("avg", "max"),
    output_height: integer(1),
    output_width: integer(1),
    sampling_ratio: integer(0),
    spatial_scale: float(1),
  },
  ([images, boxes, indices], options, node) => {
    expectRank(images, 4, 4);
    const [{ graph }, [batch, channels, ...sides], regions] = [node, images.sizes, indices.count];
    const bins = [options.output_height, options.output_width];
    if (regions === 0) return graph.full(images.dtype, [0, channels, ...bins], 0);
    const isCentred =
      (options.coordinate_transformation_mode ?? (node.opset < 16 ? "" : "half_pixel")) === "half_pixel";
    const edges = wide(expectShape(boxes, [regions, 4], "regions"))
      .mul(options.spatial_scale)
      .sub(isCentred ? 0.5 : 0);
    const axes = [0, 1].map((axis) => {
      const [start, end] = [1 - axis, 3 - axis].map((at) => along(edges.slice(1, at, at + 1), 0, 5));
      const step = (isCentred ? end.sub(start) : end.sub(start).maximum(1)).div(bins[axis]);
      const count =
        options.sampling_ratio > 0 ? graph.full(step.dtype, [], options.sampling_ratio) : step.ceil().maximum(0);
      const most =
        options.sampling_ratio > 0
          ? options.sampling_ratio
          : decideOne(node, count.max().maximum(1).log2().ceil().exp2().round().to(i32));
      if (most > mostSamples) refuse(`a bin would take more than ${mostSamples} samples along one axis`);
      const [bin, sample] = [along(upTo(graph, bins[axis]), axis + 1, 5), along(upTo(graph, most), axis + 3, 5)].map(
        (list) => list.to(step.dtype),
      );
      const at = start.add(bin.mul(step)).add(sample.add(0.5).mul(step).div(count));
      const isTaken = sample.lt(count);
      return {
        at: at.maximum(0).minimum(minus(sides[axis], 1)),
        isTaken,
        count,
        isInside: isTaken.and(at.ge(-1)).and(at.le(sides[axis])),
      };
    });
    const [down, across] = axes;
    const table = wide(images).moveAxis(1, -1).reshape([-1, channels]);
    const shares = sharesOf(
      table,
      cornersOf([down.at, across.at], sides, along(indices.indexing(batch, 0), 0, 5), batch),
    );
    const blended = options.mode === "avg" ? sumOf(shares) : shares.reduce((most, share) => most.maximum(share));
    const samples = down.isInside.and(across.isInside).expand(-1).select(blended, 0);
    const counts = down.count.mul(across.count).expand(-1);
    const pooled =
      options.mode === "avg"
        ? samples.sum([3, 4]).div(counts.maximum(1))
        : counts.gt(0).select(down.isTaken.and(across.isTaken).expand(-1).select(samples, -Infinity).max([3, 4]), 0);
    return pooled.squeeze([3, 4]).moveAxis(-1, 1).to(images.dtype);
  },
);

const { auto_pad: _, ...deforming } = convolving;

const deformConv = operator(
  3,
  { ...deforming, offset_group: integer(1) },
  ([x, filters, offsets, bias, mask], options, { graph }) => {
    const { taps, strides, dilations, before } = windowOf(x, { ...options, auto_pad: "NOTSET" }, filters);
    const [[batch, channels, ...sides], places, { offset_group: sets, group }] = [
      x.sizes,
      offsets.sizes.slice(2),
      options,
    ];
    const [rank, depth] = [taps.length, pinned(channels)];
    const shape = [batch, sets, ...taps, ...places];
    const shifts = wide(offsets).reshape([batch, sets, ...taps, rank, ...places]);
    const coordinates = taps.map((count, axis) => {
      const [tap, place] = [
        along(upTo(graph, count), 2 + axis, shape.length),
        along(upTo(graph, places[axis]), 2 + rank + axis, shape.length),
      ];
      const usual = tap.mul(dilations[axis]).add(place.mul(strides[axis])).sub(before[axis]);
      return shifts
        .slice(2 + rank, axis, axis + 1)
        .reshape(shape)
        .add(usual.to(shifts.dtype));
    });
    const table = wide(x)
      .reshape([times(batch, sets), depth / sets, productOf(sides)])
      .transposed.reshape([-1, depth / sets]);
    const image = upTo(graph, times(batch, sets)).reshape([batch, sets, ...shape.slice(2).map(() => 1)]);
    const samples = sumOf(sharesOf(table, cornersOf(coordinates, sides, image, times(batch, sets))));
    const patches = (mask ? samples.mul(wide(mask).reshape([...shape, 1])) : samples).moveAxis(-1, 2);
    const length = (depth / group) * elementCount(taps);
    const sums = wide(filters)
      .reshape([group, -1, length])
      .matmul(patches.reshape([batch, group, length, productOf(places)]));
    return biased(sums.reshape([batch, filters.sizes[0], ...places]), bias).to(x.dtype);
  },
);

/** Each pixel sums, over the taps, the column of the one block that has it there. */
const col2Im = operator(
  3,
  { dilations: integers(), pads: integers(), strides: integers() },
  ([columns, image, block], options, node) => {
    expectRank(columns, 3, 3);
    const [{ graph }, sides, taps] = [node, node.sizesOf(image), node.decide(block)];
    const like = graph.full(columns.dtype, [1, 1, ...sides], 0);
    const { strides, dilations, before, after, spans } = windowOf(like, {
      ...options,
      kernel_shape: taps,
      auto_pad: "NOTSET",
    });
    const places = sides.map((side, axis) =>
      plus(floorDiv(plus(side, before[axis] + after[axis] - spans[axis]), strides[axis]), 1),
    );
    const [rank, count, [batch, depth]] = [sides.length, elementCount(taps), columns.sizes];
    const [blocks, channels] = [productOf(places), pinned(depth) / count];
    const list = expectShape(columns, [batch, depth, blocks], "columns").reshape([
      batch,
      channels,
      times(count, blocks),
    ]);
    const terms = sides.map((side, axis) => {
      const tap = along(upTo(graph, taps[axis]), rank + axis, 2 * rank);
      const offset = along(upTo(graph, side), axis, 2 * rank)
        .add(before[axis])
        .sub(tap.mul(dilations[axis]));
      const place = offset.div(strides[axis]);
      const isThere = offset.ge(0).and(offset.rem(strides[axis]).eq(0)).and(place.lt(places[axis]));
      return isThere.select(
        place.mul(stridesOf(places)[axis]).add(tap.mul(times(rowMajorStrides(taps)[axis], blocks))),
        list.sizes[2],
      );
    });
    return widely(list, (x) =>
      x
        .gatherOrZero(2, sumOf(terms))
        .sum(axesFrom(2 + rank, 2 + 2 * rank))
        .reshape([batch, channels, ...sides]),
    );
  },
);

function affineGrid(graph: GraphBuilder, matrices: GraphValue, sides: Shape, alignsCorners: boolean): GraphValue {
  const rank = sides.length;
  const columnOf = (at: number): GraphValue =>
    matrices.slice(2, at, at + 1).reshape([matrices.sizes[0], ...sides.map(() => 1), rank]);
  const terms = sides.map((side, axis) => {
    const doubled = along(upTo(graph, side), axis + 1, rank + 2)
      .to(matrices.dtype)
      .mul(2);
    const fromEdge = alignsCorners
      ? doubled.div(graph.full(doubled.dtype, [], minus(side, 1)).maximum(1))
      : doubled.add(1).div(side);
    return fromEdge.sub(1).mul(columnOf(rank - 1 - axis));
  });
  return sumOf([...terms.reverse(), columnOf(rank)]);
}

export const regions: OperatorTable = {
  RoiAlign: roiAlign,
  DeformConv: deformConv,
  Col2Im: col2Im,
  AffineGrid: operator(2, { align_corners: flag(false) }, ([theta, size], { align_corners }, node) => {
    const [batch, , ...sides] = node.sizesOf(size);
    return widely(expectShape(theta, [batch, sides.length, sides.length + 1], "theta"), (matrices) =>
      affineGrid(node.graph, matrices, sides, align_corners),
    );
  }),
  CenterCropPad: operator(2, { axes: integers() }, ([input, shape], { axes = [...input.sizes.keys()] }, node) =>
    node.sizesOf(expectShape(shape, [axes.length], "shape")).reduce((x, wanted, at) => {
      const axis = checkAxis(axes[at], x.rank);
      const surplus = minus(x.sizes[axis], wanted);
      if (isAtMost(0, surplus)) return x.slice(axis, floorDiv(surplus, 2), plus(floorDiv(surplus, 2), wanted));
      const before = floorDiv(times(surplus, -1), 2);
      return x.pad(axis, before, minus(times(surplus, -1), before));
    }, input),
  ),
  MaxUnpool: operator(
    2,
    { kernel_shape: needed(integers()), pads: integers(), strides: integers() },
    ([x, indices, stated], options, node) => {
      const { spans, strides, before, after } = windowOf(x, { ...options, dilations: undefined, auto_pad: "NOTSET" });
      const sides = x.sizes
        .slice(2)
        .map((side, axis) => plus(times(minus(side, 1), strides[axis]), spans[axis] - before[axis] - after[axis]));
      const shape = [...x.sizes.slice(0, 2), ...sides];
      if (stated && !shapesAgree(node.sizesOf(stated), shape))
        refuseDisputed(
          "which shape the indices count in, where output_shape is not the usual one",
          "write it as a ScatterElements",
        );
      return node.graph
        .full(x.dtype, [productOf(shape)], 0)
        .scatterOrSkip(indices.indexing(productOf(shape), 0), x)
        .reshape(shape);
    },
  ),
};
