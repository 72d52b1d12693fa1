/** Writes to memory that may meet in one element: scatters and atomics. */
import { arithmetic, type DType, f32, isFloat, refuse, type Value } from "@core/ir";
import {
  Atomic,
  type AtomicKind,
  memoryOrders,
  memoryScopes,
  Scatter,
  Store,
  supportsAtomic,
  TensorType,
} from "@dialect/gpu-layout/block";
import * as z from "zod";
import { buildWindow, checkNotInput, checkWritable, coordinatesOf, hasWindow } from "../values/access.ts";
import { termOf } from "../values/arithmetic.ts";
import { converted, refuseSplitByte } from "../values/elements.ts";
import { checkPredicate, conform } from "../values/elementwise.ts";
import { checkOptions, option } from "../values/options.ts";
import { isInMemory, shapeOfPlacement } from "../values/placement.ts";
import { broadcast, rearrange, shapeOf } from "../values/shapes.ts";
import { here } from "../values/trace.ts";
import { type Operand, Tile, View } from "../values/traced.ts";

export interface ScatterOptions {
  /** Only where this is true. What lies past the view's edge is left out anyway. */
  readonly mask?: Operand;
}

export interface AtomicOptions extends ScatterOptions {
  /** `relaxed` by default. */
  readonly order?: (typeof memoryOrders)[number];
  /** `device` by default. */
  readonly scope?: (typeof memoryScopes)[number];
}

const scatterOptions = z.strictObject({ mask: option.operand });
const atomicOptions = scatterOptions.extend({
  order: z.enum(memoryOrders).default("relaxed"),
  scope: z.enum(memoryScopes).default("device"),
});

/** The operands of an access to a tensor's elements. One element counts as a tile of one. */
export interface Addresses {
  readonly base: Value;
  readonly mask: Value;
  readonly indices: Value[];
  readonly flat?: true;
  readonly isScalar: boolean;
}

/** A language's own way of naming elements, as the block language's pointers are. */
export abstract class Addressing {
  abstract readonly dtype: DType;
  /** @internal Its shape is that of this and `mask` together. */
  abstract addresses(mask?: Operand): Addresses;
}

type Destination = View | Addressing;

function addressesIn(target: View, onlyWhere: Operand | undefined): Addresses {
  const placement = target instanceof View ? target.toPlacement() : undefined;
  if (!placement || !isInMemory(placement.base))
    return refuse("this writes to a view of a tensor or a shared buffer, or through a pointer");
  const own = shapeOfPlacement(placement);
  const shape = own.length > 0 ? own : [1];
  const { indices, mask } = coordinatesOf(placement, shape);
  const asked = onlyWhere === undefined ? undefined : broadcast(checkPredicate(termOf(onlyWhere)), shape);
  return {
    base: placement.base,
    indices,
    mask: arithmetic(here()).all([broadcast(mask, shape), asked]),
    isScalar: own.length === 0,
  };
}

/** The operands that both ops have. */
function operandsFor(
  target: Destination,
  value: Operand,
  onlyWhere: Operand | undefined,
): Addresses & { value: Value } {
  if (target?.dtype?.bits < 8) refuseSplitByte(target.dtype);
  const addresses = target instanceof Addressing ? target.addresses(onlyWhere) : addressesIn(target, onlyWhere);
  if (addresses.base.type instanceof TensorType) checkNotInput(addresses.base);
  return { ...addresses, value: converted(termOf(value), target.dtype, shapeOf(addresses.mask)) };
}

/** Writes through a pointer, or to a view by any indices. Of two writes to one element, either wins. */
export function scatter(target: Destination, value: Operand, options: ScatterOptions = {}): void {
  here().create(Scatter, operandsFor(target, value, checkOptions(scatterOptions, options, "a store").mask));
}

/** `atomicAdd` to a view of a tensor of floats, which gives nothing back. A copy engine can then add a whole tile of f32. */
export function accumulate(target: View, value: Operand): void {
  const placement = target instanceof View ? target.toPlacement() : undefined;
  if (!(placement?.base.type instanceof TensorType && isFloat(target.dtype)))
    refuse("this adds to a view of a tensor of floats", "T.atomicAdd also takes integers");
  if (!hasWindow(placement) || target.dtype !== f32) return void atomic("add", target, value);
  checkWritable(placement);
  const added = conform(termOf(value), f32, shapeOfPlacement(placement));
  here().create(Store, { value: added, window: buildWindow(placement), adds: true });
}

function atomic(
  kind: AtomicKind,
  target: Destination,
  value: Operand,
  options: AtomicOptions = {},
  over?: Operand,
): Tile {
  const { mask, ...ordering } = checkOptions(atomicOptions, options, "an atomic");
  const operands = operandsFor(target, value, mask);
  if (!supportsAtomic(kind, target.dtype)) {
    refuse(
      `there is no atomic ${kind} of ${target.dtype.name}`,
      "integers of 32 and 64 bits have all; floats of 16 bits or more have add, min, max and exchange",
    );
  }
  const expected =
    kind === "compare_exchange" ? conform(termOf(over as Operand), target.dtype, shapeOf(operands.value)) : undefined;
  const old = here().value(Atomic, { ...operands, ...ordering, kind, expected });
  return new Tile(operands.isScalar ? rearrange(old, []) : old, { mayGoUnused: true });
}

const updating =
  (kind: AtomicKind) =>
  (target: Destination, value: Operand, options?: AtomicOptions): Tile =>
    atomic(kind, target, value, options);

/** Each gives what the elements held before, and zero for those left out. */
export const atomics = {
  atomicAdd: updating("add"),
  atomicMin: updating("min"),
  atomicMax: updating("max"),
  atomicAnd: updating("and"),
  atomicOr: updating("or"),
  atomicXor: updating("xor"),
  atomicExchange: updating("exchange"),
  /** Stores `value` only where the element is `expected`. */
  atomicCompareExchange: (target: Destination, expected: Operand, value: Operand, options?: AtomicOptions): Tile =>
    atomic("compare_exchange", target, value, options, expected),
};
