/** Writes to elements that tiles of indices name: the counterparts of `block.gather`. */
import {
  arith,
  attribute,
  bool,
  type DType,
  defineOp,
  type Effect,
  elementOf,
  evaluate,
  isFloat,
  isInteger,
  type OpOf,
  type Scalar,
  Value,
} from "@core/ir";
import { indexCount, indexing } from "./memory.ts";
import { describeTensor } from "./program.ts";
import { memoryType, TensorType, tileType } from "./types.ts";

const { oneOf } = attribute;

interface Scattering {
  readonly base: Value;
  readonly mask: Value;
  readonly value: Value;
  readonly indices: readonly Value[];
  readonly flat?: boolean;
}

function checkScattering({ base, mask, value, indices, flat }: Scattering): string | false {
  const [rank, { element }] = [indexCount(base, flat), memoryType(base)];
  const isLikeMask = (tile: Value): boolean => tileType(tile).withElement(bool).equals(tileType(mask));
  const areIndices =
    indices.length === rank && indices.every((tile) => isLikeMask(tile) && isInteger(tileType(tile).element));
  if (base.type instanceof TensorType && describeTensor(base).parameter.role === "input")
    return "it writes to a shared buffer, or a tensor that is no input";
  return (
    !(areIndices && isLikeMask(value) && tileType(value).element === element) &&
    `it takes a mask, a tile of ${element.name} and ${rank} of integers, all of one shape`
  );
}

/** Stores where `mask` is true, and there the coordinates must lie within the base. Of two stores to one place, either wins. */
export const Scatter = defineOp("block.scatter", {
  operands: { base: "one", mask: "one", value: "one", indices: "many" },
  attributes: indexing,
  verify: checkScattering,
  effects: ({ base }) => [{ kind: "write", buffer: base }],
});

const atomicKinds = ["add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange"] as const;
export type AtomicKind = (typeof atomicKinds)[number];

/** `release` publishes all that the block wrote before, and `acquire` shows the block all that was published to it. */
export const memoryOrders = ["relaxed", "acquire", "release", "acq_rel"] as const;
export type MemoryOrder = (typeof memoryOrders)[number];
export const acquires = (order: MemoryOrder): boolean => order === "acquire" || order === "acq_rel";
export const releases = (order: MemoryOrder): boolean => order === "release" || order === "acq_rel";

/** Whom an order holds for. The update itself is always atomic for the whole device. */
export const memoryScopes = ["block", "device"] as const;

export const atomicAttributes = {
  kind: oneOf(...atomicKinds),
  order: oneOf(...memoryOrders),
  scope: oneOf(...memoryScopes),
};

export function supportsAtomic(kind: AtomicKind, dtype: DType): boolean {
  if (!isFloat(dtype) || dtype.bits < 16) return dtype.bits >= 32;
  return kind === "add" || kind === "min" || kind === "max" || kind === "exchange";
}

/**
 * Updates each element where `mask` is true, at once and in no particular order, and gives what it held before, or zero
 * where the mask is false. `compare_exchange` stores only over `expected`.
 */
export const Atomic = defineOp("block.atomic", {
  operands: { base: "one", mask: "one", value: "one", expected: "optional", indices: "many" },
  attributes: { ...atomicAttributes, ...indexing },
  results: ({ value }) => [value.type],
  verify: (op) =>
    checkScattering(op) ||
    (!supportsAtomic(op.kind, memoryType(op.base).element) &&
      `there is no atomic ${op.kind} of ${memoryType(op.base).element.name}`) ||
    (!(op.kind === "compare_exchange"
      ? op.expected && tileType(op.expected).equals(tileType(op.value))
      : !op.expected) &&
      "compare_exchange, and only that, expects a value"),
  effects: ({ base }): Effect[] => [{ kind: "write", buffer: base }],
});
export type AtomicOp = OpOf<typeof Atomic>;

/** A sum of floats that gives nothing back and orders nothing, which a target may do for several neighbours at once. */
export const isPlainSum = (op: AtomicOp): boolean =>
  op.kind === "add" && op.order === "relaxed" && op.result.users.size === 0 && isFloat(elementOf(op.value.type));

const updates = { add: arith.Add, min: arith.Min, max: arith.Max, and: arith.And, or: arith.Or, xor: arith.Xor };

/** For executors: what an atomic leaves in an element of `operand`'s type that held `old`. */
export function atomicUpdate(
  kind: AtomicKind,
  operand: Value,
): (old: Scalar, value: Scalar, expected?: Scalar) => Scalar {
  if (kind === "exchange") return (_, value) => value;
  if (kind === "compare_exchange") return (old, value, expected) => (old === expected ? value : old);
  const element = new Value(operand.owner, elementOf(operand.type));
  const op = updates[kind].create({ left: element, right: element });
  return (old, value) => evaluate(op, [old, value]);
}
