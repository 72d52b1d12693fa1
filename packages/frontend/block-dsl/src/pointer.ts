/** Pointers and descriptors: the two ways in which a block program reaches a tensor. */

import { type DType, index, isInteger, refuse } from "@core/ir";
import {
  type Addresses,
  Addressing,
  broadcast,
  checkOptions,
  checkPredicate,
  checkShape,
  commonShape,
  commonType,
  conform,
  converted,
  entryPoints,
  gathered,
  type Index,
  type Operand,
  option,
  optionsOf,
  rearrange,
  refuseSubscripts,
  type Shape,
  select,
  shapeOf,
  Tile,
  Traced,
  termOf,
  type View,
  variable,
} from "@frontend/tracer";

/** One element of a tensor, or a tile of them, by their distance in elements from its first. */
export class Pointer extends Addressing {
  readonly dtype: DType;
  /** @internal */
  readonly tensor: View;
  /** @internal */
  readonly offsets: Traced | number;

  /** @internal */
  constructor(tensor: View, offsets: Traced | number = 0) {
    super();
    this.dtype = tensor.dtype;
    this.tensor = tensor;
    this.offsets = offsets;
  }

  get shape(): Shape {
    return typeof this.offsets === "number" ? [] : this.offsets.shape;
  }

  /** Offsets are summed as `index`, and so never wrap. */
  add(step: Index): Pointer {
    if (!isInteger(commonType([termOf(step)]))) refuse(`a pointer moves by integers, not by ${step}`);
    const { tensor, offsets } = this;
    if (step instanceof Traced) return new Pointer(tensor, step.to(index).add(offsets));
    return new Pointer(tensor, typeof offsets === "number" ? offsets + Number(step) : offsets.add(step));
  }

  /** The tensor's stride along an axis, in elements. */
  stride(axis: number): Tile {
    return this.tensor.stride(axis);
  }

  /** @internal */
  addresses(mask: Operand = true): Addresses {
    const own = commonShape([this.shape, mask instanceof Traced ? mask.shape : []]);
    const shape = own.length > 0 ? own : [1];
    return {
      base: this.tensor.toPlacement().base,
      mask: broadcast(checkPredicate(termOf(mask)), shape),
      indices: [conform(termOf(this.offsets), index, shape)],
      flat: true,
      isScalar: own.length === 0,
    };
  }

  [Symbol.toPrimitive](hint: string): string {
    return hint === "string"
      ? `a pointer into ${this.tensor}`
      : refuse("JavaScript's operators do not work on a pointer", "write p.add(n)");
  }
}

/** A pointer that a loop may move. It stays in one tensor, and keeps its shape. */
export class PointerVariable extends Pointer {
  readonly #offsets: View;

  /** @internal */
  constructor(initial: Pointer) {
    const offsets = variable(index, initial.shape, initial.offsets);
    super(initial.tensor, offsets);
    this.#offsets = offsets;
  }

  set(pointer: Pointer): void {
    if (!(pointer instanceof Pointer && pointer.tensor === this.tensor))
      refuse(`this variable holds ${this}, and cannot be set to ${pointer}`, "write p.set(p.add(step))");
    this.#offsets.set(pointer.offsets);
  }
}

export interface MaskedReadOptions {
  /** Only where this is true is memory read. There the pointer must lie within its tensor. */
  readonly mask?: Operand;
  /** What stands for the other elements. It is 0 if left out. */
  readonly other?: Operand;
}

const loadOptions = optionsOf({ mask: option.operand, other: option.operand });

export function load(pointer: Pointer, options: MaskedReadOptions = {}): Tile {
  if (!(pointer instanceof Pointer)) refuse("B.load takes a pointer", "a descriptor has a load of its own");
  const { mask, other } = checkOptions(loadOptions, options, "B.load");
  const { isScalar, ...operands } = pointer.addresses(mask);
  const { dtype, tensor } = pointer;
  const loaded = gathered(tensor.toPlacement(), operands, other instanceof Traced ? undefined : other);
  const merged =
    other instanceof Traced
      ? select(operands.mask, loaded, converted(other.toValue(), dtype, shapeOf(loaded)))
      : loaded;
  return new Tile(isScalar ? rearrange(merged, []) : merged, { dtype });
}

/** Moves blocks of one shape in and out of a tensor. Past the tensor's edges it reads zeros, and writes nothing. */
export class Descriptor {
  readonly #tensor: View;
  readonly #block: Shape;

  /** @internal */
  constructor(pointer: Pointer, block: Shape) {
    if (!(pointer instanceof Pointer && pointer.offsets === 0))
      refuse("a descriptor describes a whole tensor parameter");
    this.#tensor = pointer.tensor;
    this.#block = checkShape(block);
  }

  /** The block whose first element is at `origin`. A block with fewer axes than the tensor lies along its last. */
  load(origin: readonly Index[]): Tile {
    return this.at(origin).load();
  }

  store(origin: readonly Index[], value: Operand): void {
    this.at(origin).set(value);
  }

  /** That block as a view, which nothing has read yet. */
  at(origin: readonly Index[]): View {
    if (!Array.isArray(origin))
      refuse("a block's origin is a list of coordinates", "write descriptor.load([row, column])");
    const fixed = Math.max(0, origin.length - this.#block.length);
    return this.#tensor.at(...origin.slice(0, fixed)).tileAt(origin.slice(fixed), this.#block);
  }
}

for (const { prototype } of [Pointer, PointerVariable, Descriptor]) entryPoints(prototype);
refuseSubscripts(
  Pointer.prototype,
  "a pointer",
  "write B.load(x.add(i)) for x[i], and B.store(y.add(i), v) for y[i] = v",
);
refuseSubscripts(Descriptor.prototype, "a descriptor", "write descriptor.load(origin), or descriptor.store(origin, v)");
