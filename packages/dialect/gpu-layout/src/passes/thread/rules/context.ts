import {
  arithmetic,
  Builder,
  type DType,
  elementOf,
  i32,
  i64,
  type OpDefinition,
  type Operation,
  type Type,
  type Value,
} from "@core/ir";
import { describeTensor, fixedStride, Stride } from "../../../ir/block/program.ts";
import { layoutOf, TileType } from "../../../ir/block/types.ts";
import { Descriptor, type LaunchOp, lengthOf, Pick, VectorType } from "../../../ir/thread/ops.ts";
import type { Threads } from "../../../layout/distributed.ts";
import type { Target } from "../../../target/target.ts";

/** What the rules that lower one role's ops share. */
export class Context implements Threads {
  readonly target: Target;
  readonly launch: LaunchOp;
  /** The role's warps, and this thread's place among them. */
  readonly warps: number;
  readonly lane: Value;
  readonly warp: Value;
  /** What each block-level value has become. A future is several values, one for each instruction. */
  readonly #lowered = new Map<Value, readonly Value[]>();

  constructor(target: Target, launch: LaunchOp, warps: number, lane: Value, warp: Value) {
    this.target = target;
    this.launch = launch;
    this.warps = warps;
    this.lane = lane;
    this.warp = warp;
  }

  get waveSize(): number {
    return this.target.waveSize;
  }

  parts(value: Value): readonly Value[] {
    return this.#lowered.get(value) ?? [value];
  }

  get(value: Value): Value {
    return this.parts(value)[0];
  }

  set(value: Value, parts: readonly Value[]): void {
    for (const part of parts) part.name ??= value.name;
    this.#lowered.set(value, parts);
  }

  offsetType(tensor: Value): DType {
    return describeTensor(tensor).facts?.wide ? i64 : i32;
  }

  /** A tensor's stride, which the host passes in unless it is fixed. */
  stride(tensor: Value, axis: number): Value | 1 {
    const known = fixedStride(describeTensor(tensor).facts, axis);
    if (known === 1) return 1;
    if (known) return arithmetic(Builder.atStart(this.launch.body)).number(known, this.offsetType(tensor));
    const host = Builder.before(this.launch);
    return arithmetic(host)
      .cast(host.value(Stride, { tensor, axis }), this.offsetType(tensor))
      .named(`${tensor.name}_stride${axis}`);
  }

  descriptor(fields: Parameters<typeof Descriptor.create>[0]): Value {
    return Builder.before(this.launch).value(Descriptor, fields).named(`${fields.tensor.name}_map`);
  }
}

/** Emits what one op becomes, and returns what its one result becomes, if it has one. */
export interface Rule {
  readonly root: OpDefinition<never, Operation>;
  lower(op: Operation, builder: Builder, context: Context): unknown;
}

export function rule<Op extends Operation>(
  root: OpDefinition<never, Op>,
  lower:
    | ((op: Op, builder: Builder, context: Context) => Value | readonly Value[])
    | ((op: Op, builder: Builder, context: Context) => void),
): Rule {
  return { root, lower };
}

/** A tile becomes the vector of one thread's registers. */
export function threadType(value: Value): Type {
  return value.type instanceof TileType
    ? new VectorType(value.type.element, layoutOf(value).size("register"))
    : value.type;
}

/** A vector of the elements at `indices` of `sources`, laid end to end. */
export function pick(builder: Builder, sources: readonly Value[], indices: readonly number[]): Value {
  const [first] = sources;
  const isIdentity =
    sources.length === 1 && indices.length === lengthOf(first.type) && indices.every((at, place) => at === place);
  if (isIdentity && first.type instanceof VectorType) return first;
  return builder.value(Pick, { sources, indices }, new VectorType(elementOf(first.type), indices.length));
}

export const pickScalar = (builder: Builder, source: Value, at: number): Value =>
  builder.value(Pick, { sources: [source], indices: [at] }, elementOf(source.type));

/** A scalar if there is only one. */
export const pickRun = (builder: Builder, source: Value, indices: readonly number[]): Value =>
  indices.length === 1 ? pickScalar(builder, source, indices[0]) : pick(builder, [source], indices);

export function concatenate(builder: Builder, sources: readonly Value[]): Value {
  const total = sources.reduce((sum, { type }) => sum + lengthOf(type), 0);
  return pick(builder, sources, [...Array(total).keys()]);
}
