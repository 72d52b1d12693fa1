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
  elementOf,
  i64,
  index,
  isFloat,
  type Operation,
  type Value,
  widened,
} from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { Check, type CheckOp, Concat, type ConcatOp, Gather, Iota, Reduce, type ReduceOp } from "../dialect/ops.ts";
import { originOf } from "../dialect/origin.ts";
import { type Atom, Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { gatherReads, readsOf, rowLength, rowName, segmentsAt } from "../fusion/reads.ts";

const { TileType, tileType } = block;

export class TileElements {
  readonly builder: Builder;
  readonly #tensors: ReadonlyMap<Value, Value>;
  readonly #known: Map<string, Value>;
  /** The variables of extent 1, which no position mentions. */
  readonly #unit: Record<string, number> = {};

  /** `tensors` has the parameter of one axis that holds each of the kernel's buffers, and the words of each of its checks. */
  constructor(builder: Builder, tensors: ReadonlyMap<Value, Value>, known = new Map<string, Value>()) {
    this.builder = builder;
    this.#tensors = tensors;
    this.#known = known;
  }

  /** For a region inside this one's. */
  within(builder: Builder): TileElements {
    return new TileElements(builder, this.#tensors, new Map(this.#known));
  }

  /** A variable with the values of a tile or a scalar. They are not negative, and may pass `extent`. */
  variable(name: string, extent: number, values: Value): Position {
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

  /** Stores where `mask` holds, which must keep the position in range. */
  store(tensor: Value, position: Position, tile: Value, inside: Value): void {
    const [offsets, value, mask] = this.together([this.numberOf(position), tile, inside]);
    this.builder.create(block.Scatter, { base: tensor, mask, value, indices: [offsets], flat: true });
  }

  numberOf({ terms, constant: start, key }: Position): Value {
    const { add, mul } = arithmetic(this.builder);
    const size = (tile: Value): number => tileType(tile).shape[0] * tileType(tile).shape[1];
    return this.#remember(key, () =>
      terms
        .map(([atom, coefficient]) => mul(this.#atom(atom), coefficient))
        .sort((a, b) => size(a) - size(b))
        .reduce(
          (total, term) => add(...this.together([total, term])),
          constant(this.builder, start, new TileType(index, [1, 1])),
        ),
    );
  }

  /** Whether each of the named variables, by its values, is below its extent. */
  below(extents: Readonly<Record<string, number>>): Value {
    const { less } = arithmetic(this.builder);
    return this.all(Object.entries(extents).map(([name, extent]) => less(this.#known.get(name) as Value, extent)));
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
  nameRows(rows: Value, position: Position, height: number): Value {
    const { and, cast, less, lessEqual, min, max } = arithmetic(this.builder);
    const named = this.at(rows, position);
    this.variable(rowName(rows, position), height, cast(min(max(named, 0), height - 1), index));
    return and(lessEqual(0, named), less(named, height));
  }

  #remember(key: string, compute: () => Value): Value {
    const tile = this.#known.get(key) ?? compute();
    this.#known.set(key, tile);
    return tile;
  }

  #atom(atom: Atom): Value {
    if (atom.kind === "variable") return this.#known.get(atom.key) as Value;
    if (atom.kind === "assumed") return this.numberOf(atom.of);
    const { div, rem, sub } = arithmetic(this.builder);
    // Machines truncate, so a dividend that may be negative is first lifted by whole laps.
    const laps = Math.max(0, Math.ceil(-atom.of.least / atom.by));
    const lifted = this.numberOf(atom.of.plus(laps * atom.by));
    return atom.kind === "remainder" ? rem(lifted, atom.by) : sub(div(lifted, atom.by), laps);
  }

  /** What is always true of these is left for the compiler to prove. */
  #isInRange(position: Position): Value {
    const { less, lessEqual } = arithmetic(this.builder);
    const atoms = new Map(position.atoms.map((atom) => [atom.key, atom]));
    const bounded = [...atoms.values()].filter(({ kind }) => kind === "variable" || kind === "assumed");
    return this.all(
      bounded.flatMap((atom) => [lessEqual(0, this.#atom(atom)), less(this.#atom(atom), atom.greatest + 1)]),
    );
  }

  #compute(value: Value, position: Position): Value {
    const { builder } = this;
    const { element } = arrayType(value);
    const op = value.producer;
    if (!op) {
      const [offsets, mask] = this.together([this.numberOf(position), this.#isInRange(position)]);
      return builder.value(block.Gather, {
        base: this.#tensors.get(value) as Value,
        mask,
        indices: [offsets],
        flat: true,
      });
    }
    if (op.is(arith.Splat)) return constant(builder, constantOf(value) ?? Number.NaN, new TileType(element, [1, 1]));
    if (op.is(Iota)) return arithmetic(builder).cast(this.numberOf(position), i64);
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
    const [mask, value, positions] = this.together([inside, tile, ...placed]);
    const words = this.#tensors.get(result) as Value;
    this.builder.create(block.Check, { words, mask, value, positions, least, greatest });
    return tile;
  }

  #concatenated(concat: ConcatOp, position: Position): Value {
    const { less, select } = arithmetic(this.builder);
    const segments = segmentsAt(concat, position);
    const [last, ...earlier] = segments.reverse();
    return earlier.reduce(
      (later, { source, along, extent, position: own }) =>
        select(...this.together([less(this.numberOf(along), extent), this.at(source, own), later])),
      this.at(last.source, last.position),
    );
  }

  /** A short row that no schedule has reduced is combined by each thread for itself. */
  #reducedInTurn(op: ReduceOp, position: Position): Value {
    const math = arithmetic(this.builder);
    const { element } = arrayType(op.result);
    const length = rowLength(op);
    const terms = Array.from({ length }, (_, at) =>
      math.cast(this.at(op.source, position.times(length).plus(at)), widened(element)),
    );
    return math.cast(
      terms.reduce((total, term) => math[op.kind](...this.together([total, term]))),
      element,
    );
  }
}
