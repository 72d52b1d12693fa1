/** Emits the primitives, for operands that are known to fit. None is made where its result or an operand is empty. */

import {
  arithmetic,
  Builder,
  callerLocation,
  constant,
  type DType,
  i64,
  type Region,
  refuse,
  type Scalar,
  type Value,
} from "@core/ir";
import { block } from "@dialect/gpu-layout";
import * as graph from "../dialect/ops.ts";
import type { Origin } from "../dialect/origin.ts";
import { ArrayType, arrayType } from "../dialect/types.ts";
import { permuted, reshaped } from "../dialect/views.ts";
import type { Shape } from "../sizes/shape.ts";
import { productOf, Symbolic, sumOf } from "../sizes/size.ts";

const mostOps = 250_000;
const opsBegun = new WeakMap<Region, number>();

const origins = new WeakMap<Region, Origin | undefined>();

/** Runs `work`, whose ops in `body` all come from one node of a model. */
export function withOrigin<Result>(body: Region, origin: Origin, work: () => Result): Result {
  const outer = origins.get(body);
  origins.set(body, origin);
  try {
    return work();
  } finally {
    origins.set(body, outer);
  }
}

/** Ops note the user's line, or where their graph comes from no source file, their node. */
export function endOf(body: Region): Builder {
  if (body.last?.definition.terminator) refuse("this value's graph is finished", "use it inside the graph's function");
  const count = (opsBegun.get(body) ?? 0) + 1;
  if (count > mostOps) refuse(`this graph has more than ${mostOps} operations`, "split the model into several");
  opsBegun.set(body, count);
  return new Builder(body, undefined, body.owner.location ? callerLocation() : origins.get(body));
}

export const uniform = (builder: Builder, dtype: DType, shape: Shape, value: Scalar | Symbolic): Value =>
  value instanceof Symbolic && !shape.includes(0)
    ? builder.value(graph.Extent, { size: value }, new ArrayType(dtype, shape))
    : constant(builder, value instanceof Symbolic ? 0 : value, new ArrayType(dtype, shape));

/** What `make` gives, or an empty array of that type. */
export const unlessEmpty = (builder: Builder, dtype: DType, shape: Shape, make: () => Value): Value =>
  shape.includes(0) ? uniform(builder, dtype, shape, 0) : make();

export function converted(builder: Builder, source: Value, to: DType): Value {
  const { element, shape } = arrayType(source);
  return element === to ? source : unlessEmpty(builder, to, shape, () => arithmetic(builder).cast(source, to));
}

export const positions = (builder: Builder, shape: Shape): Value =>
  unlessEmpty(builder, i64, shape, () => builder.value(graph.Iota, {}, new ArrayType(i64, shape)));

/** What nothing reduces to. A sum of nothing is 0, though a running one starts from −0. */
export const identityOf = (kind: block.ReductionKind, dtype: DType): Scalar =>
  kind === "add" ? 0 : block.identityOf(kind, dtype);

/** The axes stay, with extent 1. */
export function reduced(builder: Builder, kind: block.ReductionKind, source: Value, axes: readonly number[]): Value {
  const { element, shape, size } = arrayType(source);
  const result = shape.map((extent, axis) => (axes.includes(axis) ? 1 : extent));
  if (size === 0) return uniform(builder, element, result, identityOf(kind, element));
  const length = productOf(axes.map((axis) => shape[axis]));
  if (length === 1) return source;
  const kept = [...shape.keys()].filter((axis) => !axes.includes(axis));
  const ordered = permuted(builder, source, [...kept, ...axes.toSorted((a, b) => a - b)]);
  const rows = reshaped(builder, ordered, [...kept.map((axis) => shape[axis]), length]);
  return reshaped(builder, builder.value(graph.Reduce, { source: rows, kind }), result);
}

export function joined(builder: Builder, parts: readonly Value[], axis: number): Value {
  const { element, shape } = arrayType(parts[0]);
  const extent = sumOf(parts.map((part) => arrayType(part).shape[axis]));
  const sources = parts.filter((part) => arrayType(part).size !== 0);
  return unlessEmpty(builder, element, shape.with(axis, extent), () =>
    sources.length === 1 ? sources[0] : builder.value(graph.Concat, { sources, axis }),
  );
}

/** […, M, K] · […, K, N], in the type in which it is summed. */
export function multiplied(builder: Builder, a: Value, b: Value): Value {
  const [left, right] = [arrayType(a), arrayType(b)];
  if (left.size !== 0 && right.size !== 0) return builder.value(graph.Matmul, { a, b });
  return uniform(
    builder,
    block.accumulatorFor(left.element),
    [...left.shape.slice(0, -1), ...right.shape.slice(-1)],
    0,
  );
}

export function gathered(builder: Builder, table: Value, rows: Value): Value {
  const { element, shape, size } = arrayType(table);
  if (size !== 0 && arrayType(rows).size !== 0) return builder.value(graph.Gather, { table, rows });
  return uniform(builder, element, [arrayType(rows).size, shape[1]], 0);
}
