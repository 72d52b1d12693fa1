/** Writes to a tensor that may meet in one element: scatters and atomics. */
import { arithmetic, type Value } from "@core/ir";
import { z } from "zod";
import {
  Atomic,
  type AtomicKind,
  describeTensor,
  memoryOrders,
  memoryScopes,
  Scatter,
  supportsAtomic,
  TensorType,
} from "../block/index.ts";
import { coordinatesOf } from "./access.ts";
import { refuse } from "./caller.ts";
import { checkPredicate, conform } from "./elementwise.ts";
import { checkOptions } from "./options.ts";
import { shapeOfPlacement } from "./placement.ts";
import { broadcast, rearrange, shapeOf } from "./shapes.ts";
import { here } from "./trace.ts";
import { type Operand, Tile, termOf, View } from "./traced.ts";

const scatterOptions = z.strictObject({
  /** Only where this is true. What lies past the view's edge is left out anyway. */
  mask: z.custom<Operand>().optional(),
});
export type ScatterOptions = z.input<typeof scatterOptions>;

const atomicOptions = scatterOptions.extend({
  order: z.enum(memoryOrders).default("relaxed"),
  scope: z.enum(memoryScopes).default("device"),
});
export type AtomicOptions = z.input<typeof atomicOptions>;

/** The operands that both ops have. One element counts as a tile of one. */
function operandsFor(
  target: View,
  value: Operand,
  onlyWhere: Operand | undefined,
): { base: Value; mask: Value; value: Value; indices: Value[] } {
  const placement = target instanceof View ? target.toPlacement() : undefined;
  if (!(placement?.base.type instanceof TensorType)) return refuse("this writes to a view of a tensor");
  const { base } = placement;
  const { name, role } = describeTensor(base).parameter;
  if (role === "input") refuse(`${name} is an input, and cannot be written`, "declare it with T.inout or T.output");
  const own = shapeOfPlacement(placement);
  const shape = own.length > 0 ? own : [1];
  const { indices, mask } = coordinatesOf(placement, shape);
  const asked = onlyWhere === undefined ? undefined : broadcast(checkPredicate(termOf(onlyWhere)), shape);
  return {
    base,
    indices,
    mask: arithmetic(here()).all([broadcast(mask, shape), asked]),
    value: conform(termOf(value), target.dtype, shape),
  };
}

/** Like `target.set(value)`, for a view by any indices. Of two writes to one element, either wins. */
export function scatter(target: View, value: Operand, options: ScatterOptions = {}): void {
  here().create(Scatter, operandsFor(target, value, checkOptions(scatterOptions, options, "T.scatter").mask));
}

function atomic(kind: AtomicKind, target: View, value: Operand, options: AtomicOptions = {}, over?: Operand): Tile {
  const { mask, ...ordering } = checkOptions(atomicOptions, options, "an atomic");
  const operands = operandsFor(target, value, mask);
  if (!supportsAtomic(kind, target.dtype)) {
    refuse(
      `there is no atomic ${kind} of ${target.dtype.name}`,
      "integers of 32 and 64 bits have all; floats have add, min, max and exchange",
    );
  }
  const expected = over === undefined ? undefined : conform(termOf(over), target.dtype, shapeOf(operands.value));
  const old = here().value(Atomic, { ...operands, ...ordering, kind, expected });
  return new Tile(target.shape.length > 0 ? old : rearrange(old, []), { mayGoUnused: true });
}

const updating =
  (kind: AtomicKind) =>
  (target: View, value: Operand, options?: AtomicOptions): Tile =>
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
  atomicCompareExchange: (target: View, expected: Operand, value: Operand, options?: AtomicOptions): Tile =>
    atomic("compare_exchange", target, value, options, expected),
};
