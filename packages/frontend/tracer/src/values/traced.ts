/**
 * What a kernel's body holds in its hands. A `Tile` is an immutable array, or with no axes a scalar. A `View` is a part
 * of a tensor, a shared buffer, a fragment or a tile, and is read each time that it is used. Both have all the
 * methods of `Traced`.
 */
import { bool, checkAxis, type DType, decoded, elementOf, isCoded, refuse, u8, type Value } from "@core/ir";
import { Stride, TensorType } from "@dialect/gpu-layout/block";
import { entryPoints } from "../calls/entry-points.ts";
import { type Traits, traits } from "../logic/index.ts";
import { Arithmetic, describeOperand, termOf } from "./arithmetic.ts";
import { bitcast } from "./bits.ts";
import { indexValue, isKnown, minus, times, toCoordinate, toCoordinates } from "./coordinate.ts";
import { converted, read, readStored, write } from "./elements.ts";
import { checkOptions, option, optionsOf } from "./options.ts";
import {
  bytesOf,
  describeBase,
  expand,
  formatExtents,
  narrow,
  type Placement,
  permute,
  pick,
  shapeOfPlacement,
  unpacked,
} from "./placement.ts";
import { checkDType, type Literal } from "./promotion.ts";
import { broadcast, checkShape, formatShape, rearrange, type Shape, shapeOf } from "./shapes.ts";
import { currentTrace, here } from "./trace.ts";

/** A traced value, or a JavaScript one, which takes the type of what it meets. */
export type Operand = Traced | Literal;
/** An integer scalar of a kernel, or a JavaScript number. */
export type Index = Traced | number;

export const indexOf = (scalar: Index): Value => indexValue(toCoordinate(termOf(scalar)));

export function checkTraced(...operands: readonly Traced[]): void {
  for (const operand of operands) {
    if (!(operand instanceof Traced))
      refuse(`expected a tile or a view, not ${describeOperand(operand)}`, "T.full(dtype, shape, value) makes a tile");
  }
}

/** What tiles and views share: arithmetic, reductions, and the ways to take a view. */
export abstract class Traced extends Arithmetic {
  abstract readonly dtype: DType;
  abstract readonly shape: Shape;
  /** @internal Where the contents lie. */
  abstract toPlacement(): Placement;

  /** @internal */
  protected tileOf(value: Value): Tile {
    return new Tile(value);
  }

  /** A float becomes an integer by truncating, and saturates. An integer wraps. */
  to(dtype: DType): Tile {
    // Narrow integers convert a register at a time, so codes are not widened on the way.
    const source = isCoded(this.dtype) ? decoded(here(), readStored(this.toPlacement()), this.dtype) : this.toValue();
    return new Tile(converted(source, checkDType(dtype), shapeOf(source)), { dtype });
  }

  /** The same bits as another type. If its width differs, the last axis grows or shrinks to hold them. */
  bitcast(dtype: DType): Tile {
    const placement = this.toPlacement();
    // Codes that lie packed along that axis need not be unpacked first.
    const isPacked = placement.coding?.perByte === 8 / this.dtype.bits;
    const bytes = isPacked && placement.axes.at(-1)?.along === placement.bounds.length - 1 && bytesOf(placement);
    const bits = bitcast(readStored(bytes || placement), bytes ? u8 : this.dtype, checkDType(dtype));
    return new Tile(bits, { dtype });
  }

  broadcast(shape: Shape): Tile {
    return new Tile(broadcast(readStored(this.toPlacement()), checkShape(shape)), { dtype: this.dtype });
  }

  /** The only element, as a scalar. */
  item(): Tile {
    if (this.shape.some((extent) => extent > 1)) refuse(`item() takes one element, and this is ${this}`);
    return new Tile(rearrange(this.toValue(), []));
  }

  /** Fixes the leading axes, but for those given as `":"`. An index may be a tile, if every axis has an index. */
  at(...indices: readonly (Index | ":")[]): View {
    const placement = placeOf(this);
    if (indices.length > placement.axes.length) refuse(`${this} cannot take ${indices.length} indices`);
    const coordinates = indices.map((index) => (index === ":" ? undefined : toCoordinates(termOf(index))));
    return new View(pick(placement, coordinates));
  }

  /** The positions from `start` up to but not including `end`, which become the view's edges. */
  slice(axis: number, start: Index, end?: Index): View {
    const placement = placeOf(this);
    const along = checkAxis(axis, placement.axes.length);
    const first = toCoordinate(termOf(start));
    const limit = end === undefined ? placement.axes[along].extent : toCoordinate(termOf(end));
    return new View(narrow(placement, along, first, minus(limit, first)));
  }

  /** Cuts this into tiles of one shape, and takes the one that `position` counts to. */
  tile(position: readonly Index[], shape: Shape): View {
    return part(this, position, shape, shape);
  }

  /** The tile whose first element is at `origin`. */
  tileAt(origin: readonly Index[], shape: Shape): View {
    return part(this, origin, shape, []);
  }

  /** Axis `i` of the result is axis `order[i]` of this. */
  permute(order: readonly number[]): View {
    return new View(permute(placeOf(this), order));
  }

  /** With the last two axes swapped. */
  get transposed(): View {
    const placement = placeOf(this);
    if (placement.axes.length < 2) refuse(`${this} has no two axes to swap`);
    return new View(permute(placement, [...placement.axes.slice(2).keys(), -1, -2]));
  }

  /** Adds an axis of extent 1, which becomes axis `axis`. */
  expand(axis: number): View {
    return new View(expand(placeOf(this), axis));
  }

  [Symbol.toPrimitive](hint: string): string {
    if (hint === "string") return this.toString();
    return refuse(
      "JavaScript's operators do not work on a traced value, which is not known until the kernel runs",
      "write a.add(b) for a + b, a.mul(b) for a * b, a.lt(b) for a < b, and T.serial(n) to loop",
    );
  }
}

/** A gather has no geometry left to narrow, so a view of it is a view of what it reads. */
function placeOf(traced: Traced): Placement {
  const placement = traced.toPlacement();
  return placement.indices === "gather" ? unpacked(readStored(placement), traced.dtype) : placement;
}

function part(traced: Traced, position: readonly Index[], shape: Shape, steps: Shape): View {
  const placement = placeOf(traced);
  const rank = placement.axes.length;
  if (checkShape(shape).length !== rank || !Array.isArray(position) || position.length !== rank) {
    refuse(
      `a tile of ${traced} takes lists of ${rank} positions and ${rank} extents`,
      "at(…) fixes the other axes first",
    );
  }
  const origin = position.map((index, axis) => times(toCoordinate(termOf(index)), steps[axis] ?? 1));
  return new View(origin.reduce((view, offset, axis) => narrow(view, axis, offset, shape[axis]), placement));
}

const checkName = (name: string): string => (typeof name === "string" ? name : refuse("a name is a string"));

/** An immutable array in a kernel, or with no axes a scalar. */
export class Tile extends Traced {
  readonly dtype: DType;
  readonly shape: Shape;
  /** @internal */
  readonly mayGoUnused: boolean;
  readonly #value: Value;

  /**
   * @internal `if (p)` and a forgotten `set` leave no mark but a value that nothing uses, so that is an error by default.
   * If `dtype` is coded, `value` has the codes.
   */
  constructor(value: Value, { mayGoUnused = false, dtype = elementOf(value.type) } = {}) {
    super();
    this.dtype = dtype;
    this.shape = shapeOf(value);
    this.mayGoUnused = mayGoUnused;
    this.#value = value;
    const what = this.dtype === bool ? "predicate" : this.shape.length > 0 ? "tile" : undefined;
    if (what && !mayGoUnused) currentTrace().expectUse(this, what);
  }

  /** Says what to call the value in dumps and in generated source. */
  named(name: string): this {
    this.#value.named(checkName(name));
    return this;
  }

  /** @internal */
  [traits](): Traits {
    return { dtype: this.dtype, isScalar: this.shape.length === 0 };
  }

  /** @internal */
  toValue(): Value {
    return isCoded(this.dtype) ? read(this.toPlacement()) : this.#used();
  }

  /** @internal */
  toPlacement(): Placement {
    return unpacked(this.#used(), this.dtype);
  }

  #used(): Value {
    const trace = currentTrace();
    trace.checkInScope(this.#value);
    trace.markUsed(this);
    return this.#value;
  }

  override toString(): string {
    return this.dtype.name + (this.shape.length > 0 ? formatShape(this.shape) : "");
  }
}

export interface ReadOptions {
  /** What stands for each element past the view's edge. It is 0 if left out. */
  readonly fill?: Literal;
}

export const readOptions = optionsOf({ fill: option.literal });

/** A part of a tensor, a shared buffer, a fragment or a tile. It is read each time that it is used. */
export class View extends Traced {
  readonly dtype: DType;
  readonly #placement: Placement;

  /** @internal */
  constructor(placement: Placement) {
    super();
    this.dtype = placement.coding?.dtype ?? describeBase(placement).dtype;
    this.#placement = placement;
    if (this.dtype === bool && placement.axes.length === 0) currentTrace().expectUse(this, "predicate");
  }

  /** Refused if an extent is known only at run time. `size` gives those too. */
  get shape(): Shape {
    return shapeOfPlacement(this.#placement);
  }

  size(axis: number): Tile | number {
    const { extent } = this.#placement.axes[checkAxis(axis, this.#placement.axes.length)];
    return isKnown(extent) ? extent : new Tile(extent);
  }

  /** In elements. Only a view of a tensor has strides. */
  stride(axis: number): Tile {
    const { base, bounds, axes, coding } = this.#placement;
    const { along } = axes[checkAxis(axis, axes.length)];
    if (!(base.type instanceof TensorType) || along < 0) refuse("only an axis of a tensor has a stride");
    const stride = here().value(Stride, { tensor: base, axis: along });
    return new Tile(coding && along < bounds.length - 1 ? indexValue(times(stride, coding.perByte)) : stride);
  }

  /** The contents as they are now. */
  load(options: ReadOptions = {}): Tile {
    const { fill } = checkOptions(readOptions, options, "a load");
    return new Tile(readStored(this.toPlacement(), fill), { dtype: this.dtype });
  }

  /** Converts and broadcasts `value` to fit. What falls past the view's edge is dropped. */
  set(value: Operand): void {
    write(this.toPlacement(), termOf(value));
  }

  /** Says what to call the buffer or fragment in dumps and in generated source. */
  named(name: string): this {
    this.#placement.base.named(checkName(name));
    return this;
  }

  /** @internal */
  [traits](): Traits {
    return { dtype: this.dtype, isScalar: this.#placement.axes.length === 0 };
  }

  /** @internal */
  toValue(): Value {
    return read(this.toPlacement());
  }

  /** @internal */
  toPlacement(): Placement {
    const trace = currentTrace();
    trace.checkInScope(this.#placement.base);
    trace.markUsed(this);
    return this.#placement;
  }

  override toString(): string {
    return this.dtype.name + formatExtents(this.#placement);
  }
}

for (const { prototype } of [Traced, Tile, View]) entryPoints(prototype);
