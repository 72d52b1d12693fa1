import {
  type Builder,
  bool,
  checkAxis,
  type DType,
  f64,
  i32,
  i64,
  isBigInteger,
  refuse,
  type Value,
  widened,
} from "@core/ir";
import { elementCount, formatShape, type Strided } from "@core/runtime";
import type { block } from "@dialect/gpu-layout";
import { checkOptions, entryPoints, sameShape } from "@frontend/tracer";
import { z } from "zod";
import * as graph from "../dialect/ops.ts";
import type { Shape } from "../dialect/types.ts";
import { broadcast, permuted, reshaped, sliced, viewOf, wholeOf } from "../dialect/views.ts";
import { GraphArithmetic, type GraphOperand } from "./arithmetic.ts";
import { type ConvolutionOptions, convolve } from "./convolution.ts";
import { endOf, gathered, joined, multiplied, reduced, unlessEmpty } from "./emit.ts";
import { type Axes, checkAxes, checkShape, commonShape, perAxis } from "./shapes.ts";

export interface ResultOptions<R extends DType> {
  /** The type of the result, if not that of the factors. Narrow floats are summed in f32, and integers in i32. */
  readonly to?: R;
}

export interface WindowOptions {
  /** From one window to the next. */
  readonly stride?: number;
  /** From one element of a window to the next. */
  readonly dilation?: number;
}

/** These refuse a name that is misspelt. Each value is checked where it is used. */
const resultOptions = z.strictObject({ to: z.custom<DType>().optional() });
const windowOptions = z.strictObject({ stride: z.number().default(1), dilation: z.number().default(1) });
const eachAxis = z.union([z.number(), z.array(z.number())], "it is a number, or a list of them").optional();
const convolutionOptions = resultOptions.extend({
  strides: eachAxis,
  dilations: eachAxis,
  before: eachAxis,
  after: eachAxis,
  groups: z.number().optional(),
});

const checkIndices = (indices: GraphValue): GraphValue =>
  indices?.dtype === i32 || indices?.dtype === i64
    ? indices
    : refuse(`indices are an array of i32 or i64, not ${indices}`);

/** An array in a graph that is being built. It is immutable, and its shape is known. */
export class GraphValue<D extends DType = DType> extends GraphArithmetic<D> {
  // Views, none of which copies

  /** One extent may be -1, for whatever is left. */
  reshape(shape: Shape): GraphValue<D> {
    const stated = elementCount(
      checkShape(Array.isArray(shape) ? shape.map((extent) => (extent === -1 ? 1 : extent)) : shape),
    );
    const full = shape.includes(-1) ? shape.with(shape.indexOf(-1), this.size / stated) : shape;
    if (elementCount(full) !== this.size || !full.every((extent) => Number.isInteger(extent) && extent >= 0)) {
      refuse(`${this} cannot take the shape ${formatShape(shape)}`);
    }
    return this.#view(full, (builder, own) => reshaped(builder, own, checkShape(full)));
  }

  /** Adds axes of extent 1, which become those axes of the result. */
  expand(axes: Axes): GraphValue<D> {
    const added = checkAxes(axes, this.shape.length + [axes].flat().length).sort((a, b) => a - b);
    return this.reshape(added.reduce((shape, axis) => shape.toSpliced(axis, 0, 1), this.shape));
  }

  /** Drops axes of extent 1. */
  squeeze(axes: Axes): GraphValue<D> {
    const dropped = checkAxes(axes, this.shape.length);
    for (const axis of dropped) if (this.shape[axis] !== 1) refuse(`axis ${axis} of ${this} does not have extent 1`);
    return this.reshape(this.shape.filter((_, axis) => !dropped.includes(axis)));
  }

  /** Axis `i` of the result is axis `order[i]` of this. */
  permute(order: readonly number[]): GraphValue<D> {
    if (order?.length !== this.shape.length)
      refuse(`${formatShape([order].flat())} does not name each axis of ${this} once`);
    const axes = checkAxes(order, order.length);
    const shape = axes.map((axis) => this.shape[axis]);
    return this.#view(shape, (builder, own) => permuted(builder, own, axes));
  }

  /** Axis `from` becomes axis `to`, and the others keep their order. */
  moveAxis(from: number, to: number): GraphValue<D> {
    const [source, target] = [from, to].map((axis) => checkAxis(axis, this.shape.length));
    return this.permute([...this.shape.keys()].toSpliced(source, 1).toSpliced(target, 0, source));
  }

  /** With the last two axes swapped. */
  get transposed(): GraphValue<D> {
    if (this.shape.length < 2) refuse(`${this} has no two axes to swap`);
    return this.moveAxis(-1, -2);
  }

  /** Every `step`th position along `axis`, from `start` up to but not including `end`. */
  slice(axis: number, start: number, end?: number, step = 1): GraphValue<D> {
    const along = checkAxis(axis, this.shape.length);
    const stop = end ?? this.shape[along];
    if (
      ![start, stop, step].every(Number.isInteger) ||
      start < 0 ||
      stop < start ||
      stop > this.shape[along] ||
      step < 1
    )
      refuse(`axis ${axis} of ${this} has no slice from ${start} to ${stop} in steps of ${step}`);
    const count = Math.ceil((stop - start) / step);
    return this.#view(this.shape.with(along, count), (builder, own) => sliced(builder, own, along, start, count, step));
  }

  flip(axis: number): GraphValue<D> {
    const along = checkAxis(axis, this.shape.length);
    const extent = this.shape[along];
    return this.#view(this.shape, (builder, own) => sliced(builder, own, along, extent - 1, extent, -1));
  }

  broadcast(shape: Shape): GraphValue<D> {
    const added = checkShape(shape).length - this.shape.length;
    if (added < 0 || this.shape.some((extent, axis) => extent !== 1 && extent !== shape[axis + added])) {
      refuse(`${this} does not broadcast to ${formatShape(shape)}`);
    }
    return this.#view(shape, (builder, own) => broadcast(builder, own, checkShape(shape)));
  }

  /** Sliding windows of `length` elements. `axis` then counts the windows, and a new last axis runs through each. */
  windows(axis: number, length: number, options: WindowOptions = {}): GraphValue<D> {
    const { stride, dilation } = checkOptions(windowOptions, options, "windows");
    const along = checkAxis(axis, this.shape.length);
    perAxis("a window's length, stride and dilation", [length, stride, dilation], 3, 1);
    const span = (length - 1) * dilation + 1;
    if (span > this.shape[along]) refuse(`a window that spans ${span} does not fit in axis ${axis} of ${this}`);
    const { strides } = wholeOf(this.shape);
    const map: Strided = {
      shape: [...this.shape.with(along, Math.floor((this.shape[along] - span) / stride) + 1), length],
      strides: [...strides.with(along, strides[along] * stride), strides[along] * dilation],
      offset: 0,
    };
    return this.#view(map.shape, (builder, own) => viewOf(builder, own, map));
  }

  // Joining and indexing

  /** This, and then the others. */
  concat(axis: number, ...others: readonly GraphValue<D>[]): GraphValue<D> {
    const along = checkAxis(axis, this.shape.length);
    const parts = [this, ...others].map((part) => this.operand(part));
    const misfit = others.find(({ shape = [] }) => !sameShape(shape, this.shape.with(along, shape[along])));
    if (misfit) refuse(`${this} and ${misfit} cannot be joined along axis ${axis}`);
    return this.derive((builder) => joined(builder, parts, along));
  }

  /** With `fill` at that many positions before and after, along one axis. */
  pad(axis: number, before: number, after: number, fill: GraphOperand<D> = 0): GraphValue<D> {
    const along = checkAxis(axis, this.shape.length);
    const filling = this.derive(() => this.operand(fill));
    const [first, last] = perAxis("the padding", [before, after], 2, 0).map((extent) =>
      filling.broadcast(this.shape.with(along, extent)),
    );
    return first.concat(along, this, last);
  }

  /** NumPy's `take`: the axes of `indices` stand in for `axis`. A negative index counts from the end, and one out of range rejects the run. */
  gather(axis: number, indices: GraphValue): GraphValue<D> {
    return this.gatherOrZero(axis, checkIndices(indices).indexing(this.shape[checkAxis(axis, this.shape.length)]));
  }

  /** @internal A gather in which an index out of range gives zeros. */
  gatherOrZero(axis: number, indices: GraphValue): GraphValue<D> {
    const along = checkAxis(axis, this.shape.length);
    const others = this.shape.toSpliced(along, 1);
    const [table, rows] = [this.#asTable(along), this.#rows(along, indices)];
    const picked = this.derive((builder) => gathered(builder, table, rows));
    const axes = [...others.keys()].map((other) => other + indices.shape.length);
    return picked.reshape([...indices.shape, ...others]).permute(axes.toSpliced(along, 0, ...indices.shape.keys()));
  }

  /**
   * With `updates` replacing, or combined into, the positions of the first axis that `indices` names. A negative index
   * counts from the end, and one out of range rejects the run.
   */
  scatter(
    indices: GraphValue,
    updates: GraphOperand<D>,
    kind: block.ReductionKind | "replace" = "replace",
  ): GraphValue<D> {
    return this.scatterOrSkip(
      checkIndices(indices).indexing(this.shape[checkAxis(0, this.shape.length)]),
      updates,
      kind,
    );
  }

  /** @internal A scatter that leaves out an index out of range. */
  scatterOrSkip(
    indices: GraphValue,
    updates: GraphOperand<D>,
    kind: block.ReductionKind | "replace" = "replace",
  ): GraphValue<D> {
    const [table, rows] = [this.#asTable(checkAxis(0, this.shape.length)), this.#rows(0, indices)];
    if (!graph.Scatter.attributeGuards.kind.accepts(kind)) refuse(`a scatter cannot combine by "${kind}"`);
    if (kind !== "replace") this.expect("numbers", `a scatter by ${kind}`);
    const each = this.derive(() => this.operand(updates)).broadcast([...indices.shape, ...this.shape.slice(1)]);
    if (this.size === 0 || indices.size === 0) return this;
    const fields = { table, rows, updates: each.reshape([indices.size, -1]).toValue(), kind };
    return this.derive((builder) => builder.value(graph.Scatter, fields)).reshape(this.shape);
  }

  /** @internal These indices. The run is rejected unless each lies from `least` to below `extent`. */
  indexing(extent: number, least = -extent): GraphValue<D> {
    checkIndices(this);
    if (this.size === 0) return this;
    if (extent === 0) refuse("an axis of 0 has no index");
    return this.derive((builder, source) => builder.value(graph.Check, { source, least, greatest: extent - 1 }));
  }

  // Reductions, which keep their axes with extent 1. With no axes given, they take all.

  sum(axes?: Axes): GraphValue<D> {
    this.expect("numbers", "sum");
    return this.#reduce("add", axes);
  }
  product(axes?: Axes): GraphValue<D> {
    this.expect("numbers", "product");
    return this.#reduce("mul", axes);
  }
  min(axes?: Axes): GraphValue<D> {
    return this.#reduce("min", axes);
  }
  max(axes?: Axes): GraphValue<D> {
    return this.#reduce("max", axes);
  }
  mean(axes?: Axes): GraphValue<D> {
    const sums = this.to(widened(this.dtype)).sum(axes);
    return sums.div(sums.size && this.size / sums.size).to(this.dtype);
  }

  /** Running sums, each with its own element. */
  cumsum(axis: number): GraphValue<D> {
    this.expect("numbers", "cumsum");
    const rows = this.moveAxis(axis, -1);
    return rows.#view(rows.shape, (builder, source) => builder.value(graph.Cumsum, { source })).moveAxis(-1, axis);
  }

  softmax(axes: Axes): GraphValue<D> {
    this.expect("floats", "softmax");
    const scores = this.to(widened(this.dtype));
    const weights = scores.sub(scores.max(axes)).exp();
    return weights.div(weights.sum(axes)).to(this.dtype);
  }

  // Products

  /** As in NumPy: leading axes broadcast, and a vector is a row on the left and a column on the right. */
  matmul<R extends DType = D>(other: GraphValue<D>, options: ResultOptions<R> = {}): GraphValue<R> {
    const { to = this.dtype } = checkOptions(resultOptions, options, "matmul");
    this.expect("numbers", "matmul");
    const right = this.derive(() => this.operand(other));
    if (this.shape.length === 0 || this.shape.at(-1) !== (right.shape.at(-2) ?? right.shape[0])) {
      refuse(`${this} cannot multiply ${right}`);
    }
    if (right.shape.length === 1) return this.matmul(right.expand(1), options).squeeze(-1);
    if (this.shape.length === 1) return this.expand(0).matmul(right, options).squeeze(-2);
    const batch = commonShape([this.shape.slice(0, -2), right.shape.slice(0, -2)]);
    const [[height, depth], [, width]] = [this.shape.slice(-2), right.shape.slice(-2)];
    const [a, b] =
      elementCount(right.shape.slice(0, -2)) === 1
        ? [this.reshape([elementCount(batch) * height, depth]), right.reshape([depth, width])]
        : [this.broadcast([...batch, height, depth]), right.broadcast([...batch, depth, width])];
    // No matrix product takes 64-bit integers.
    const sums: GraphValue = isBigInteger(this.dtype)
      ? a.expand(-2).mul(b.transposed.expand(-3)).sum(-1)
      : this.derive((builder) => multiplied(builder, a.toValue(), b.toValue()));
    return sums.to(to).reshape([...batch, height, width]) as GraphValue<R>;
  }

  /** Images [N, C, …] and filters [F, C / groups, …] give [N, F, …]. As in PyTorch, the filters are not flipped. */
  convolve<R extends DType = D>(
    filters: GraphValue<D>,
    options: ConvolutionOptions & ResultOptions<R> = {},
  ): GraphValue<R> {
    const { to } = checkOptions(convolutionOptions, options, "convolve");
    this.expect("numbers", "convolve");
    if (isBigInteger(this.dtype)) refuse(`a convolution cannot take ${this.dtype.name}`, `convert it to ${f64.name}`);
    const sums = convolve(
      this,
      this.derive(() => this.operand(filters)),
      options,
      (fields) => this.derive((builder) => builder.value(graph.Convolution, fields)),
    );
    return sums.to(to ?? this.dtype) as GraphValue<R>;
  }

  /** @internal */
  protected derive<R extends DType = D>(make: (builder: Builder, own: Value) => Value): GraphValue<R> {
    const own = this.toValue();
    return new GraphValue(make(endOf(own.region), own));
  }

  #view(shape: Shape, make: (builder: Builder, own: Value) => Value): GraphValue<D> {
    return this.derive((builder, own) => unlessEmpty(builder, this.dtype, shape, () => make(builder, own)));
  }

  #reduce(kind: block.ReductionKind, axes: Axes = [...this.shape.keys()]): GraphValue<D> {
    const along = checkAxes(axes, this.shape.length);
    if (this.dtype !== bool || this.size === 0)
      return this.derive((builder, own) => reduced(builder, kind, own, along));
    return this.to(i32).#reduce(kind, along).to(this.dtype);
  }

  #asTable(axis: number): Value {
    const width = elementCount(this.shape.toSpliced(axis, 1));
    return this.moveAxis(axis, 0).reshape([this.shape[axis], width]).toValue();
  }

  #rows(axis: number, indices: GraphValue): Value {
    const wrapped = indices.lt(0).select(indices.add(this.shape[axis]), indices);
    return this.operand(wrapped.reshape([indices.size]), indices.dtype);
  }
}

entryPoints(GraphValue.prototype);
