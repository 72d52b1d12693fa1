/**
 * What a kernel's body holds in its hands. A `Tile` is an immutable array, or with no axes a scalar. A `View` is a part
 * of a tensor, a shared buffer, a fragment or a tile, and is read each time that it is used. Both have all the
 * arithmetic of `Traced`.
 */
import { arith, bool, type DType, elementOf, type Value } from "@core/ir";
import { Stride, TensorType } from "../block/index.ts";
import { read, write } from "./access.ts";
import { entryPoints, refuse } from "./caller.ts";
import { isKnown, minus, times, toCoordinate, toCoordinates } from "./coordinate.ts";
import {
  anything,
  binary,
  bitcast,
  bits,
  convert,
  type Domain,
  floats,
  flooredQuotient,
  flooredRemainder,
  fusedMultiplyAdd,
  integers,
  numbers,
  reduce,
  roundWith,
  select,
  truncate,
  unary,
} from "./elementwise.ts";
import {
  describeBase,
  expand,
  formatExtents,
  narrow,
  type Placement,
  permute,
  pick,
  shapeOfPlacement,
  whole,
} from "./placement.ts";
import { checkDType, type Literal, type Term } from "./promotion.ts";
import { broadcast, checkAxis, checkShape, formatShape, rearrange, type Shape, shapeOf } from "./shapes.ts";
import { currentTrace, here } from "./trace.ts";

/** A traced value, or a JavaScript one, which takes the type of what it meets. */
export type Operand = Traced | Literal;
/** An integer scalar of a kernel, or a JavaScript number. */
export type Index = Traced | number;

export function termOf(operand: Operand): Term {
  if (operand instanceof Traced) return operand.toValue();
  if (["number", "bigint", "boolean"].includes(typeof operand)) return operand;
  return refuse(`expected a traced value or a number, not ${Array.isArray(operand) ? "a list" : String(operand)}`);
}

const map = (definition: arith.UnaryDefinition, domain: Domain, x: Operand): Tile =>
  new Tile(unary(definition, domain, termOf(x)));
const zip = (definition: arith.BinaryDefinition, domain: Domain, x: Operand, y: Operand): Tile =>
  new Tile(binary(definition, domain, termOf(x), termOf(y)));

/** What tiles and views share: arithmetic, reductions, and the ways to take a view. Operands broadcast as in NumPy. */
export abstract class Traced {
  abstract readonly dtype: DType;
  abstract readonly shape: Shape;
  /** @internal The IR's value for the contents, as they are at this point of the trace. */
  abstract toValue(): Value;
  /** @internal Where the contents lie. */
  abstract toPlacement(): Placement;

  add(other: Operand): Tile {
    return zip(arith.Add, numbers, this, other);
  }
  sub(other: Operand): Tile {
    return zip(arith.Sub, numbers, this, other);
  }
  mul(other: Operand): Tile {
    return zip(arith.Mul, numbers, this, other);
  }
  /** Integers truncate. */
  div(other: Operand): Tile {
    return zip(arith.Div, numbers, this, other);
  }
  /** Has the sign of the dividend. */
  rem(other: Operand): Tile {
    return zip(arith.Rem, numbers, this, other);
  }
  floorDiv(other: Operand): Tile {
    return new Tile(flooredQuotient(this.toValue(), termOf(other)));
  }
  /** Has the sign of the divisor. */
  mod(other: Operand): Tile {
    return new Tile(flooredRemainder(this.toValue(), termOf(other)));
  }
  ceilDiv(other: Operand): Tile {
    return zip(arith.CeilDiv, integers, this, other);
  }
  minimum(other: Operand): Tile {
    return zip(arith.Min, numbers, this, other);
  }
  maximum(other: Operand): Tile {
    return zip(arith.Max, numbers, this, other);
  }
  pow(other: Operand): Tile {
    return zip(arith.Pow, floats, this, other);
  }
  /** this · factor + addend, rounded once. */
  fma(factor: Operand, addend: Operand): Tile {
    return new Tile(fusedMultiplyAdd(this.toValue(), termOf(factor), termOf(addend)));
  }
  neg(): Tile {
    return map(arith.Neg, numbers, this);
  }
  abs(): Tile {
    return map(arith.Abs, numbers, this);
  }
  reciprocal(): Tile {
    return zip(arith.Div, floats, 1, this);
  }
  exp(): Tile {
    return map(arith.Exp, floats, this);
  }
  exp2(): Tile {
    return map(arith.Exp2, floats, this);
  }
  log(): Tile {
    return map(arith.Log, floats, this);
  }
  log2(): Tile {
    return map(arith.Log2, floats, this);
  }
  sqrt(): Tile {
    return map(arith.Sqrt, floats, this);
  }
  rsqrt(): Tile {
    return map(arith.Rsqrt, floats, this);
  }
  sin(): Tile {
    return map(arith.Sin, floats, this);
  }
  cos(): Tile {
    return map(arith.Cos, floats, this);
  }
  tanh(): Tile {
    return map(arith.Tanh, floats, this);
  }
  erf(): Tile {
    return map(arith.Erf, floats, this);
  }
  floor(): Tile {
    return new Tile(roundWith(arith.Floor, this.toValue()));
  }
  ceil(): Tile {
    return new Tile(roundWith(arith.Ceil, this.toValue()));
  }
  /** Ties go to even. */
  round(): Tile {
    return new Tile(roundWith(arith.Round, this.toValue()));
  }
  trunc(): Tile {
    return new Tile(truncate(this.toValue()));
  }

  // Bits and predicates

  and(other: Operand): Tile {
    return zip(arith.And, bits, this, other);
  }
  or(other: Operand): Tile {
    return zip(arith.Or, bits, this, other);
  }
  xor(other: Operand): Tile {
    return zip(arith.Xor, bits, this, other);
  }
  not(): Tile {
    return map(arith.Not, bits, this);
  }
  shiftLeft(other: Operand): Tile {
    return zip(arith.ShiftLeft, integers, this, other);
  }
  shiftRight(other: Operand): Tile {
    return zip(arith.ShiftRight, integers, this, other);
  }
  eq(other: Operand): Tile {
    return zip(arith.Equal, anything, this, other);
  }
  ne(other: Operand): Tile {
    return zip(arith.NotEqual, anything, this, other);
  }
  lt(other: Operand): Tile {
    return zip(arith.Less, numbers, this, other);
  }
  le(other: Operand): Tile {
    return zip(arith.LessEqual, numbers, this, other);
  }
  gt(other: Operand): Tile {
    return zip(arith.Less, numbers, other, this);
  }
  ge(other: Operand): Tile {
    return zip(arith.LessEqual, numbers, other, this);
  }
  select(whenTrue: Operand, whenFalse: Operand): Tile {
    return new Tile(select(this.toValue(), termOf(whenTrue), termOf(whenFalse)));
  }

  // Types

  /** A float becomes an integer by truncating, and saturates. An integer wraps. */
  to(dtype: DType): Tile {
    return new Tile(convert(this.toValue(), checkDType(dtype)));
  }
  bitcast(dtype: DType): Tile {
    return new Tile(bitcast(this.toValue(), checkDType(dtype)));
  }

  // Reductions, which keep their axis with extent 1

  sum(axis: number): Tile {
    return new Tile(reduce("add", this.toValue(), axis));
  }
  product(axis: number): Tile {
    return new Tile(reduce("mul", this.toValue(), axis));
  }
  min(axis: number): Tile {
    return new Tile(reduce("min", this.toValue(), axis));
  }
  max(axis: number): Tile {
    return new Tile(reduce("max", this.toValue(), axis));
  }

  // Shapes and views

  broadcast(shape: Shape): Tile {
    return new Tile(broadcast(this.toValue(), checkShape(shape)));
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
  return placement.indices === "gather" ? whole(read(placement)) : placement;
}

function part(traced: Traced, position: readonly Index[], shape: Shape, steps: Shape): View {
  const placement = placeOf(traced);
  const rank = placement.axes.length;
  if (checkShape(shape).length !== rank || position.length !== rank) {
    refuse(`a tile of ${traced} takes ${rank} positions and ${rank} extents`, "at(…) fixes the other axes first");
  }
  const origin = position.map((index, axis) => times(toCoordinate(termOf(index)), steps[axis] ?? 1));
  return new View(origin.reduce((view, offset, axis) => narrow(view, axis, offset, shape[axis]), placement));
}

/** An immutable array in a kernel, or with no axes a scalar. */
export class Tile extends Traced {
  readonly dtype: DType;
  readonly shape: Shape;
  readonly #value: Value;

  /** @internal `if (p)` and a forgotten `set` leave no mark but a value that nothing uses, so that is an error by default. */
  constructor(value: Value, { mayGoUnused = false } = {}) {
    super();
    this.dtype = elementOf(value.type);
    this.shape = shapeOf(value);
    this.#value = value;
    const what = this.dtype === bool ? "predicate" : this.shape.length > 0 ? "tile" : undefined;
    if (what && !mayGoUnused) currentTrace().expectUse(this, what);
  }

  /** Says what to call the value in dumps and in generated source. */
  named(name: string): this {
    this.#value.named(name);
    return this;
  }

  /** @internal */
  toValue(): Value {
    const trace = currentTrace();
    trace.checkInScope(this.#value);
    trace.markUsed(this);
    return this.#value;
  }

  /** @internal */
  toPlacement(): Placement {
    return whole(this.toValue());
  }

  override toString(): string {
    return this.dtype.name + (this.shape.length > 0 ? formatShape(this.shape) : "");
  }
}

export interface ReadOptions {
  /** What stands for each element past the view's edge. It is 0 if left out. */
  readonly fill?: Literal;
}

/** A part of a tensor, a shared buffer, a fragment or a tile. It is read each time that it is used. */
export class View extends Traced {
  readonly dtype: DType;
  readonly #placement: Placement;

  /** @internal */
  constructor(placement: Placement) {
    super();
    this.dtype = describeBase(placement.base).dtype;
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
    const { base, axes } = this.#placement;
    const { along } = axes[checkAxis(axis, axes.length)];
    if (!(base.type instanceof TensorType) || along < 0) refuse("only an axis of a tensor has a stride");
    return new Tile(here().value(Stride, { tensor: base, axis: along }));
  }

  /** The contents as they are now. */
  load({ fill }: ReadOptions = {}): Tile {
    return new Tile(read(this.toPlacement(), fill));
  }

  /** Converts and broadcasts `value` to fit. What falls past the view's edge is dropped. */
  set(value: Operand): void {
    write(this.toPlacement(), termOf(value));
  }

  /** Says what to call the buffer or fragment in dumps and in generated source. */
  named(name: string): this {
    this.#placement.base.named(name);
    return this;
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
