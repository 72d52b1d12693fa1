/**
 * The thread level: what one thread does. A value is a scalar or a vector of registers, and each op here is one
 * instruction on any target. A back end adds its own instructions beside these. This level is a dump, not a format.
 *
 * Arithmetic is on `bool` and on types of 32 and 64 bits. Narrower types are moved, cast to and from f32 or i32, and
 * computed on only where a whole word of them can be. Branches may diverge within a warp; a loop's bounds are the same for
 * all of its lanes.
 */
import {
  attribute,
  between,
  bool,
  CompoundType,
  type Dialect,
  type DType,
  defineOp,
  elementOf,
  f16,
  i32,
  i64,
  index,
  type OpOf,
  ordered,
  ShapedType,
  type Type,
  typeText,
  type Value,
} from "@core/ir";
import { sizeLimit } from "@core/runtime";
import { atomicAttributes } from "../block/scatter.ts";
import { TensorType } from "../block/types.ts";

const { boolean, count, integer, integers, listOf, oneOf, optional, scalar, string } = attribute;

export class VectorType extends ShapedType {
  readonly element: DType;
  readonly length: number;

  constructor(element: DType, length: number) {
    super();
    this.element = element;
    this.length = length;
  }

  withElement(element: DType): VectorType {
    return new VectorType(element, this.length);
  }

  protected print(): string {
    return `vector<${this.length}x${this.element.name}>`;
  }
}

/** Registers that an asynchronous product may be using. Only another product or a wait can take one. */
export class FutureType extends CompoundType {
  readonly content: Type;

  constructor(content: Type) {
    super();
    this.content = content;
  }

  protected print(): string {
    return `future<${typeText(this.content)}>`;
  }
}

export function contentOf({ type }: Value): Type {
  if (!(type instanceof FutureType)) throw new TypeError(`expected a future, not ${typeText(type)}`);
  return type.content;
}

export class DescriptorType extends CompoundType {
  protected print(): string {
    return "descriptor<>";
  }
}

/** A scalar counts as one element. */
export const lengthOf = (type: Type): number => (type instanceof VectorType ? type.length : 1);
export const bytesOf = (type: Type): number => (lengthOf(type) * elementOf(type).bits) / 8;

/**
 * A kernel. The host launches `blocks` blocks in a line, and none if that is 0; if `persistent`, no more than the card
 * holds at once, in whole clusters. The values from outside that the body uses become the kernel's parameters.
 */
export const Launch = defineOp("thread.launch", {
  boundary: true,
  operands: { blocks: "one" },
  attributes: {
    symbol: string,
    /** All of a block's warps, whatever their role. */
    warps: count,
    cluster: count,
    persistent: boolean,
    /** Whether its blocks may start before the launch ahead of it has ended. */
    early: optional(boolean),
    sharedBytes: optional(integer),
    /** The most registers that a thread starts with. */
    registers: optional(count),
    /** What the report should say. */
    notes: listOf(string),
  },
  regions: ["body"],
  verify: ({ blocks }) => blocks.type !== index && "its count of blocks is an index",
  effects: ordered,
});
export type LaunchOp = OpOf<typeof Launch>;

/** The lane in its warp, the warp in its block, the block in its launch, or the number of blocks launched. */
export const Id = defineOp("thread.id", {
  attributes: { of: oneOf("lane", "warp", "block", "blocks") },
  results: () => [i32],
  fact: (op) =>
    op.of === "lane" ? between(0, 63) : op.of === "warp" ? between(0, 31) : between(+(op.of === "blocks"), sizeLimit),
});

/**
 * Describes a tensor to the bulk copy engine, on the host. `axes` lists all the tensor's axes from the innermost, which
 * has unit stride. `box` is what one copy moves, in that order, and `swizzleBytes` how it lies in shared memory. With
 * `im2col` the tensor holds images, and a box is so many channels of so many pixels of that walk.
 */
export const Descriptor = defineOp("thread.descriptor", {
  operands: { tensor: "one" },
  attributes: {
    axes: integers,
    box: integers,
    swizzleBytes: oneOf(0, 32, 64, 128),
    im2col: attribute.optional(attribute.record({ lower: integers, upper: integers, steps: integers })),
  },
  results: () => [new DescriptorType()],
});

/** Renames registers: element `i` of the result is element `indices[i]` of the sources, laid end to end. */
export const Pick = defineOp("thread.pick", {
  operands: { sources: "many" },
  attributes: { indices: integers },
  results: "stated",
  verify({ sources, indices, result }) {
    const total = sources.reduce((sum, { type }) => sum + lengthOf(type), 0);
    const fits = indices.length === lengthOf(result.type) && indices.every((at) => at >= 0 && at < total);
    return (
      !(fits && sources.every(({ type }) => elementOf(type) === elementOf(result.type))) &&
      "its indices or types are off"
    );
  },
});

/** The value of the lane whose number differs by `mask`, for each element. All lanes take part. */
export const Shuffle = defineOp("thread.shuffle", {
  operands: { source: "one" },
  attributes: { mask: count },
  results: ({ source }) => [source.type],
  effects: () => [{ kind: "read" }],
});

/** The value of the lane that each lane names, for each element. All lanes take part. */
export const ShuffleFrom = defineOp("thread.shuffle_from", {
  operands: { source: "one", lane: "one" },
  results: ({ source }) => [source.type],
  verify: ({ source, lane }) =>
    !(elementOf(source.type).bits >= 32 && lane.type === i32) && "it moves whole words, from a lane that is an i32",
  effects: () => [{ kind: "read" }],
});

/** Whether `source` is true in any lane of the warp. All lanes take part, and a branch on the result does not diverge. */
export const Any = defineOp("thread.any", {
  operands: { source: "one" },
  results: () => [bool],
  verify: ({ source }) => source.type !== bool && "it takes one bool",
  effects: () => [{ kind: "read" }],
});

/** Whether an element of `source` is infinite, whatever the others are. Targets find that out two elements at a time. */
export const HoldsInfinity = defineOp("thread.holds_infinity", {
  operands: { source: "one" },
  results: () => [bool],
  verify: ({ source: { type } }) => !(elementOf(type) === f16 && lengthOf(type) % 2 === 0) && "it takes pairs of f16",
});

function checkAccess(type: Type, mask: Value | undefined): string | false {
  if (![1, 2, 4, 8, 16].includes(bytesOf(type)) || elementOf(type) === bool)
    return `${typeText(type)} is no one access`;
  return mask !== undefined && mask.type !== bool && "its mask is one bool";
}

export function checkGlobal(tensor: Value, offset: Value): string | false {
  return (
    !(tensor.type instanceof TensorType && (offset.type === i32 || offset.type === i64)) &&
    "it takes a tensor and an offset"
  );
}

export const checkAddress = ({ type }: Value): string | false => type !== i32 && "a shared address is an i32";

/**
 * Neighbouring elements, from `offset` elements past the tensor's first. Every access is aligned to its own size. Where
 * `mask` is false, memory is not touched, and each element is `fill`, or else zero.
 */
export const LoadGlobal = defineOp("thread.load_global", {
  operands: { tensor: "one", offset: "one", mask: "optional" },
  attributes: { fill: optional(scalar) },
  results: "stated",
  verify: (op) => checkGlobal(op.tensor, op.offset) || checkAccess(op.result.type, op.mask),
  effects: ({ tensor }) => [{ kind: "read", buffer: tensor }],
});

export const StoreGlobal = defineOp("thread.store_global", {
  operands: { tensor: "one", offset: "one", value: "one", mask: "optional" },
  verify: (op) => checkGlobal(op.tensor, op.offset) || checkAccess(op.value.type, op.mask),
  effects: ({ tensor }) => [{ kind: "write", buffer: tensor }],
});

/**
 * A relaxed atomic store of one integer. Threads may make these to one place with nothing to order them, and one of the values
 * stays there whole. Unlike an exchange it reads nothing, so it reaches the host's memory over a bus that has no atomics.
 */
export const StoreRelaxed = defineOp("thread.store_relaxed", {
  operands: { tensor: "one", offset: "one", value: "one" },
  verify: ({ tensor, offset, value: { type } }) =>
    checkGlobal(tensor, offset) || (type !== i32 && type !== i64 && "it stores one i32 or i64"),
  effects: ({ tensor }) => [{ kind: "write", buffer: tensor }],
});

/**
 * `block.atomic`, for one element, or for neighbours of a sum whose result is not used. An order holds for this
 * thread's own accesses. With no tensor, `offset` is an address in shared memory.
 */
export const Atomic = defineOp("thread.atomic", {
  operands: { tensor: "optional", offset: "one", mask: "one", value: "one", expected: "optional" },
  attributes: atomicAttributes,
  results: ({ value }) => [value.type],
  verify: (op) =>
    (op.tensor ? checkGlobal(op.tensor, op.offset) : checkAddress(op.offset)) || checkAccess(op.value.type, op.mask),
  effects: ({ tensor }) => [{ kind: "write", buffer: tensor }],
});

/** `address` counts bytes from the start of the block's shared memory, which is aligned to 1024. */
export const LoadShared = defineOp("thread.load_shared", {
  operands: { address: "one", mask: "optional" },
  attributes: { fill: optional(scalar) },
  results: "stated",
  verify: (op) => checkAddress(op.address) || checkAccess(op.result.type, op.mask),
  effects: () => [{ kind: "read" }],
});

export const StoreShared = defineOp("thread.store_shared", {
  operands: { address: "one", value: "one", mask: "optional" },
  verify: (op) => checkAddress(op.address) || checkAccess(op.value.type, op.mask),
  effects: () => [{ kind: "write" }],
});

/** Waits until `warps` warps have come to the barrier `id`, and orders their ordinary memory accesses. */
export const Barrier = defineOp("thread.barrier", { attributes: { id: integer, warps: count }, effects: ordered });

/** Orders the ordinary memory accesses of one warp's lanes. */
export const SyncWarp = defineOp("thread.sync_warp", { effects: ordered });

/** Hands registers over for asynchronous products to use. Their value is final from here on. */
export const Lend = defineOp("thread.lend", {
  operands: { source: "one" },
  results: ({ source }) => [new FutureType(source.type)],
  effects: () => [{ kind: "read" }],
});

/** Takes registers back. It waits for nothing: the product that wrote them must have been waited for already. */
export const Reclaim = defineOp("thread.reclaim", {
  operands: { future: "one" },
  results: ({ future }) => [contentOf(future)],
  effects: () => [{ kind: "read" }],
});

export const threadDialect: Dialect = {
  ops: [
    Launch,
    Id,
    Descriptor,
    Pick,
    Shuffle,
    ShuffleFrom,
    Any,
    HoldsInfinity,
    LoadGlobal,
    StoreGlobal,
    StoreRelaxed,
    Atomic,
    LoadShared,
    StoreShared,
    Barrier,
    SyncWarp,
    Lend,
    Reclaim,
  ],
  terms: {
    vector(parser) {
      const [length] = parser.extents();
      return new VectorType(parser.dtype(), length);
    },
    future: (parser) => new FutureType(parser.type()),
    descriptor: () => new DescriptorType(),
  },
};
