/** Proves that a matrix has one element throughout the part that a causal query sees, or throughout the rest, with none computed. */
import { arith, constantOf, evaluate, type Operation, type Scalar, type Value } from "@core/ir";
import { Evaluator } from "../dialect/evaluate.ts";
import { View } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType } from "../dialect/types.ts";
import { mapOf, throughMap } from "../dialect/views.ts";
import { provesAtMost, provesBelow } from "../sizes/bounds.ts";
import { isAtMost } from "../sizes/decisions.ts";
import { isNumber, minus, type Size, times } from "../sizes/size.ts";
import { dependsOnSizes } from "./fixed.ts";
import { linearAt } from "./linear.ts";

/** The side of the largest stored triangle that is read. */
const longestTable = 8192;

export class Triangle {
  readonly #columns: Size;
  readonly #isSeen: boolean;
  /** The query's own column, and the key's. */
  readonly #own: Position;
  readonly #column: Position;
  readonly #position: Position;
  readonly #known = new Map<string, Scalar | undefined>();

  /** The last row sees every column. */
  constructor(rows: Size, columns: Size, isSeen: boolean) {
    const row = Position.variable("row", rows);
    this.#columns = columns;
    this.#isSeen = isSeen;
    this.#own = row.plus(minus(columns, rows));
    this.#column = Position.variable("column", columns);
    this.#position = row.times(columns).plus(this.#column);
  }

  /** Of a value that depends on no input. Undefined where no proof is found. */
  elementOf(value: Value, position: Position = this.#position): Scalar | undefined {
    const key = `${value.id}${position.key}`;
    if (!this.#known.has(key)) this.#known.set(key, constantOf(value) ?? this.#derive(value, position));
    return this.#known.get(key);
  }

  #derive(value: Value, position: Position): Scalar | undefined {
    const op = value.producer as Operation;
    if (op.is(View)) return this.elementOf(op.source, throughMap(mapOf(op), position));
    if (!op.definition.elementwise) return this.#stored(value, position);
    if (op.definition === arith.Less || op.definition === arith.LessEqual) {
      const [left, right] = op.operands.map((operand) => linearAt(operand, position));
      if (left && right) return this.#isAtLeastZero(right.minus(left).minus(op.definition === arith.Less ? 1 : 0));
    }
    const elements = op.operands.map((operand) => this.elementOf(operand, position));
    if (op.is(arith.Select) && elements[0] !== undefined) return elements[elements[0] ? 1 : 2];
    return elements.every((element) => element !== undefined) ? evaluate(op, elements) : undefined;
  }

  /** As 1 or 0. The position is written as a multiple of the distance to the diagonal, whose sign is known, and a rest. */
  #isAtLeastZero(position: Position): Scalar | undefined {
    if (provesAtMost(0, position.least)) return 1;
    if (provesBelow(position.greatest, 0)) return 0;
    const distance = this.#isSeen ? this.#own.minus(this.#column) : this.#column.minus(this.#own).minus(1);
    const slope = times(position.strideOf("column"), this.#isSeen ? -1 : 1);
    const rest = position.minus(distance.times(slope));
    if (provesAtMost(0, slope) && provesAtMost(0, rest.least)) return 1;
    return provesAtMost(slope, 0) && provesBelow(rest.greatest, 0) ? 0 : undefined;
  }

  /** Some models store the mask of their longest sequence, and take a part that has the same diagonal. */
  #stored(table: Value, position: Position): Scalar | undefined {
    const { size } = arrayType(table);
    const side = isNumber(size) ? Math.sqrt(size) : Number.NaN;
    if (!Number.isInteger(side) || side < 2 || side > longestTable || dependsOnSizes(table)) return undefined;
    if (position.key !== this.#own.times(side).plus(this.#column).key || !isAtMost(this.#columns, side))
      return undefined;
    const elements = new Evaluator().values(table);
    const expected = elements[this.#isSeen ? 0 : 1];
    const isEven = Array.prototype.every.call(
      elements,
      (element: Scalar, at: number) => at % side <= Math.floor(at / side) !== this.#isSeen || element === expected,
    );
    return isEven ? expected : undefined;
  }
}
