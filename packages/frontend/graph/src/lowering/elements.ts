/**
 * Computes a fused group's values as tiles, at whatever positions a schedule asks for. Views only change the position, so
 * all that reaches memory is a load by offsets. Every tile has two axes, and is no larger than the variables in it make it.
 *
 * A load is masked by those atoms of its position that may leave their range. With each in range, so is the position.
 */
import {
  arith,
  arithmetic,
  type Builder,
  bool,
  constant,
  constantOf,
  convertScalar,
  type DType,
  elementOf,
  i64,
  index,
  isFloat,
  type Operand,
  type Operation,
  type Type,
  type Value,
  widened,
} from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { gatherReads, readsOf, rowLength, rowName, segmentsAt } from "../analysis/reads.ts";
import {
  Check,
  type CheckOp,
  Concat,
  type ConcatOp,
  Cumsum,
  Extent,
  Gather,
  Iota,
  Reduce,
  type ReduceOp,
  Scatter,
} from "../dialect/ops.ts";
import { originOf } from "../dialect/origin.ts";
import { type Atom, Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { isBelow, pinned } from "../sizes/decisions.ts";
import { contentOf, exactQuotient, isNumber, minus, plus, type Size, times } from "../sizes/size.ts";
import type { KernelSizes } from "./kernel-sizes.ts";

/** What all the tiles of one program share. */
export interface Surroundings {
  /** The parameter of one axis that holds each of the kernel's buffers, and the words of each of its checks. */
  readonly tensors: ReadonlyMap<Value, Value>;
  readonly sizes: KernelSizes;
  /** The values that the schedule gives itself, at any position. */
  readonly supplied?: ReadonlyMap<Value, (elements: TileElements, position: Position) => Value>;
}

const { TileType, tileType } = block;

function lapsBelowZero(least: Size, by: Size): number {
  if (isNumber(least) && isNumber(by)) return Math.max(0, Math.ceil(-least / by));
  let laps = 0;
  while (isBelow(plus(least, times(laps, by)), 0)) laps = 2 * laps || 1;
  return laps;
}

export class TileElements {
  readonly builder: Builder;
  readonly #around: Surroundings;
  readonly #known: Map<string, Value>;
  /** The variables of extent 1, which no position mentions. */
  readonly #unit: Record<string, number> = {};

  constructor(builder: Builder, around: Surroundings, known = new Map<string, Value>()) {
    this.builder = builder;
    this.#around = around;
    this.#known = known;
  }

  /** For a region inside this one's. */
  within(builder: Builder): TileElements {
    return new TileElements(builder, this.#around, new Map(this.#known));
  }

  /** A variable with the values of a tile or a scalar. They are not negative, and may pass `extent`. */
  variable(name: string, extent: Size, values: Value): Position {
    const tile = block.isTile(values)
      ? values
      : this.builder.value(arith.Splat, { scalar: values }, new TileType(index, [1, 1]));
    this.#known.set(name, tile);
    if (extent === 1) this.#unit[name] = extent;
    return Position.variable(name, extent);
  }

  /** Says what a value is at a position, which the schedule has computed itself. */
  bind(value: Value, position: Position, tile: Value): void {
    this.#known.set(`${value.id}${position.key}`, tile);
  }

  at(value: Value, position: Position): Value {
    return this.#remember(`${value.id}${position.key}`, () => this.#compute(value, position));
  }

  load(tensor: Value, position: Position): Value {
    const [offsets, mask] = this.together([this.numberOf(position), this.#isInRange(position)]);
    return this.builder.value(block.Gather, { base: tensor, mask, indices: [offsets], flat: true });
  }

  /** Stores where `mask` holds, which must keep the position in range. */
  store(tensor: Value, position: Position, tile: Value, inside: Value): void {
    const [offsets, value, mask] = this.together([this.numberOf(position), tile, inside]);
    this.builder.create(block.Scatter, { base: tensor, mask, value, indices: [offsets], flat: true });
  }

  /** A size as a number, or as a tile of that type. */
  sizeIn(size: Size, type: Type): Operand {
    const operand = this.#around.sizes.operand(size);
    if (typeof operand === "number") return operand;
    const scalar = arithmetic(this.builder).cast(operand, elementOf(type));
    return this.builder.value(arith.Splat, { scalar }, type);
  }

  numberOf({ terms, constant: start, key }: Position): Value {
    const { add, mul } = arithmetic(this.builder);
    const scaled = (tile: Value, factor: Size): Value => mul(tile, this.sizeIn(factor, tile.type));
    const size = (tile: Value): number => tileType(tile).shape[0] * tileType(tile).shape[1];
    return this.#remember(key, () =>
      terms
        .map(([atom, coefficient]) => scaled(this.#atom(atom), coefficient))
        .sort((a, b) => size(a) - size(b))
        .reduce((total, term) => add(...this.together([total, term])), this.#single(start, index)),
    );
  }

  /** Whether each of the named variables, by its values, is below its extent. */
  below(extents: Readonly<Record<string, Size>>): Value {
    return this.all(
      Object.entries(extents).map(([name, extent]) => this.#less(this.#known.get(name) as Value, extent)),
    );
  }

  all(conditions: readonly Value[]): Value {
    const always = constant(this.builder, 1, new TileType(bool, [1, 1]));
    return conditions.reduce(
      (total, condition) => arithmetic(this.builder).and(...this.together([total, condition])),
      always,
    );
  }

  /** The tiles, broadcast to one shape. */
  together<const Tiles extends readonly Value[]>(tiles: Tiles): { -readonly [At in keyof Tiles]: Value } {
    const shape = [0, 1].map((axis) => Math.max(...tiles.map((tile) => tileType(tile).shape[axis])));
    const spread = (source: Value): Value =>
      `${tileType(source).shape}` === `${shape}`
        ? source
        : this.builder.value(block.Broadcast, { source }, new TileType(elementOf(source.type), shape));
    return tiles.map(spread) as { -readonly [At in keyof Tiles]: Value };
  }

  /** Makes a variable of the rows that a list names at a position, and gives whether each exists. */
  nameRows(rows: Value, position: Position, height: Size): Value {
    const { and, cast, lessEqual, min, max } = arithmetic(this.builder);
    const named = this.at(rows, position);
    const last = this.sizeIn(minus(height, 1), named.type);
    this.variable(rowName(rows, position), height, cast(min(max(named, 0), last), index));
    return and(lessEqual(0, named), this.#less(named, height));
  }

  #single(size: Size, element: DType): Value {
    const type = new TileType(element, [1, 1]);
    const operand = this.sizeIn(size, type);
    return typeof operand === "number" ? constant(this.builder, convertScalar(operand, element), type) : operand;
  }

  #less(tile: Value, bound: Size): Value {
    return arithmetic(this.builder).less(tile, this.sizeIn(bound, tile.type));
  }

  #remember(key: string, compute: () => Value): Value {
    const tile = this.#known.get(key) ?? compute();
    this.#known.set(key, tile);
    return tile;
  }

  #atom(atom: Atom): Value {
    if (atom.kind === "variable") return this.#known.get(atom.key) as Value;
    if (atom.kind === "assumed") return this.numberOf(atom.of);
    const { add, div, mul, rem, sub } = arithmetic(this.builder);
    // Machines truncate, so a dividend that may be negative is first lifted by whole laps.
    const laps = lapsBelowZero(atom.of.least, atom.by);
    const lifted = this.numberOf(atom.of.plus(times(laps, atom.by)));
    const [run, { type }] = [contentOf(atom.by), lifted];
    const runs = exactQuotient(atom.by, run) as Size;
    if (runs === 1) return atom.kind === "remainder" ? rem(lifted, run) : sub(div(lifted, run), laps);
    // The number in a free divisor goes first, so that the compiler sees which neighbours stay together.
    const [high, by] = [div(lifted, run), this.sizeIn(runs, type)];
    if (atom.kind === "quotient") return sub(div(high, by), laps);
    return run === 1 ? rem(high, by) : add(mul(rem(high, by), run), rem(lifted, run));
  }

  /** What is always true of these is left for the compiler to prove. */
  #isInRange(position: Position): Value {
    const { lessEqual } = arithmetic(this.builder);
    const atoms = new Map(position.atoms.map((atom) => [atom.key, atom]));
    const bounded = [...atoms.values()].filter(({ kind }) => kind === "variable" || kind === "assumed");
    return this.all(
      bounded.flatMap((atom) => [lessEqual(0, this.#atom(atom)), this.#less(this.#atom(atom), plus(atom.greatest, 1))]),
    );
  }

  #compute(value: Value, position: Position): Value {
    const { builder } = this;
    const { element } = arrayType(value);
    const op = value.producer;
    const supply = this.#around.supplied?.get(value);
    if (supply) return supply(this, position);
    if (!op) return this.load(this.#around.tensors.get(value) as Value, position);
    if (op.is(arith.Splat)) return constant(builder, constantOf(value) ?? Number.NaN, new TileType(element, [1, 1]));
    if (op.is(Iota)) return arithmetic(builder).cast(this.numberOf(position), i64);
    if (op.is(Extent)) return this.#single(op.size, element);
    if (op.is(Concat)) return this.#concatenated(op, position);
    if (op.is(Reduce)) return this.#reducedInTurn(op, position);
    if (op.is(Check)) return this.#checked(op, position);
    if (op.is(Gather)) {
      const [[rows, which], table] = gatherReads(op, position);
      const [exists, found] = this.together([
        this.nameRows(rows, which, arrayType(op.table).shape[0]),
        this.at(...table),
      ]);
      return arithmetic(builder).select(exists, found, 0);
    }
    if (op.is(Scatter) || op.is(Cumsum)) throw new Error(`${op.name} has a schedule of its own, and no formula`);
    const operands = readsOf(op, position).map((read) => this.at(...read));
    return op.definition.elementwise ? this.#applied(op, operands) : operands[0];
  }

  #applied(op: Operation, elements: readonly Value[]): Value {
    const operands = this.together(elements);
    const resultTypes = [tileType(operands[0]).withElement(elementOf(op.result.type))];
    // A program serves the equal kernels of many nodes.
    const location = originOf(op) ? undefined : op.location;
    const { segments, attributes } = op;
    return this.builder.insert(op.definition.instantiate({ operands, segments, attributes, resultTypes, location }))
      .result;
  }

  #checked({ source, least, greatest, result }: CheckOp, position: Position): Value {
    const tile = this.at(source, position);
    const inside = this.all([this.#isInRange(position), this.below(this.#unit)]);
    const placed = isFloat(elementOf(tile.type)) ? [] : [arithmetic(this.builder).cast(this.numberOf(position), i64)];
    const isFixed = isNumber(least) && isNumber(greatest);
    const tested = isFixed ? tile : this.#offenders(tile, least, greatest);
    const [mask, value, positions] = this.together([inside, tested, ...placed]);
    const words = this.#around.tensors.get(result) as Value;
    const range = isFixed ? { least, greatest } : { least: 0, greatest: 0 };
    this.builder.create(block.Check, { words, mask, value, positions, ...range });
    return tile;
  }

  /** The indices that are out of range, and zero for the others. */
  #offenders(indices: Value, least: Size, greatest: Size): Value {
    const { and, lessEqual, select } = arithmetic(this.builder);
    const isInside = and(lessEqual(this.sizeIn(least, indices.type), indices), this.#less(indices, plus(greatest, 1)));
    return select(isInside, 0, indices);
  }

  #concatenated(concat: ConcatOp, position: Position): Value {
    const { select } = arithmetic(this.builder);
    const segments = segmentsAt(concat, position);
    const [last, ...earlier] = segments.reverse();
    return earlier.reduce(
      (later, { source, along, extent, position: own }) =>
        select(...this.together([this.#less(this.numberOf(along), extent), this.at(source, own), later])),
      this.at(last.source, last.position),
    );
  }

  /** A short row that no schedule has reduced is combined by each thread for itself. */
  #reducedInTurn(op: ReduceOp, position: Position): Value {
    const math = arithmetic(this.builder);
    const { element } = arrayType(op.result);
    const length = pinned(rowLength(op));
    const terms = Array.from({ length }, (_, at) =>
      math.cast(this.at(op.source, position.times(length).plus(at)), widened(element)),
    );
    return math.cast(
      terms.reduce((total, term) => math[op.kind](...this.together([total, term]))),
      element,
    );
  }
}
