/** Arithmetic on coordinates. What is known while tracing stays a number, since a tile's shape must be one. */
import { arith, constantOf, index, isInteger, refuse, safeIntegerOf, type Value } from "@core/ir";
import { binary, convert, integers } from "./elementwise.ts";
import { commonType, scalarOf, type Term } from "./promotion.ts";
import { formatShape, shapeOf } from "./shapes.ts";

/** A number, or a value whose elements have the type `index`. */
export type Coordinate = number | Value;

export const isKnown = (coordinate: Coordinate): coordinate is number => typeof coordinate === "number";

/** Widens first, so that no offset computed from it can overflow. */
export function toCoordinates(term: Term): Coordinate {
  const dtype = commonType([term]);
  if (!isInteger(dtype)) refuse(`expected an integer, not ${typeof term === "object" ? dtype.name : term}`);
  return typeof term === "object" ? convert(term, index) : Number(scalarOf(term, index));
}

export function toCoordinate(term: Term): Coordinate {
  const shape = typeof term === "object" ? shapeOf(term) : [];
  if (shape.length === 0) return toCoordinates(term);
  return refuse(`expected a scalar, not a tile of shape ${formatShape(shape)}`, "x.item() reads a tile of one element");
}

export const indexValue = (coordinate: Coordinate): Value => convert(coordinate, index);

export function plus(a: Coordinate, b: Coordinate): Coordinate {
  if (isKnown(a) && isKnown(b)) return a + b;
  if (a === 0 || b === 0) return a === 0 ? b : a;
  // a + (end − a), so that a slice's far edge is the very value that the user gave.
  const difference = isKnown(b) ? undefined : b.definedBy(arith.Sub);
  return difference?.right === a ? difference.left : binary(arith.Add, integers, a, b);
}

export function minus(a: Coordinate, b: Coordinate): Coordinate {
  if (isKnown(a) && isKnown(b)) return a - b;
  if (b === 0) return a;
  // (b + 64) − b, so that `slice(axis, b, b.add(64))` has a shape.
  const sum = isKnown(a) ? undefined : a.definedBy(arith.Add);
  const difference = sum?.left === b ? constantOf(sum.right) : undefined;
  return difference === undefined ? binary(arith.Sub, integers, a, b) : Number(difference);
}

export function times(a: Coordinate, factor: number): Coordinate {
  return isKnown(a) ? a * factor : factor === 1 ? a : binary(arith.Mul, integers, a, factor);
}

/** a / divisor, where the way that `a` was computed shows that nothing remains. */
export function exactQuotient(a: Coordinate, divisor: number): Coordinate | undefined {
  const known = isKnown(a) ? a : safeIntegerOf(a);
  if (known !== undefined) return known % divisor === 0 ? known / divisor : undefined;
  const op = (a as Value).producer;
  const definition = [arith.Add, arith.Sub, arith.Mul, arith.Min, arith.Max].find((each) => each === op?.definition);
  if (!op || !definition) return undefined;
  const [left, right] = op.operands.map((operand) => exactQuotient(operand, divisor));
  const combined = (x?: Coordinate, y?: Coordinate): Coordinate | undefined =>
    x === undefined || y === undefined ? undefined : binary(definition, integers, indexValue(x), y);
  return definition === arith.Mul
    ? (combined(op.operands[0], right) ?? combined(left, op.operands[1]))
    : combined(left, right);
}

export function least(a: Coordinate, b: Coordinate): Coordinate {
  return isKnown(a) && isKnown(b) ? Math.min(a, b) : binary(arith.Min, integers, a, b);
}

export function greatest(a: Coordinate, b: Coordinate): Coordinate {
  return isKnown(a) && isKnown(b) ? Math.max(a, b) : binary(arith.Max, integers, a, b);
}
