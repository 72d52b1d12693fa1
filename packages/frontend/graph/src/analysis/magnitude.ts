/** Tells activations from masks, squares and exponentials, by how they are made. */
import {
  arith,
  constantOf,
  convertScalar,
  type DType,
  elementOf,
  f32,
  formatOf,
  isFloat,
  type Operation,
  type Value,
} from "@core/ir";
import { Attend, Concat, Constant, Gather, type GraphOp, isProduct, Reduce, View } from "../dialect/ops.ts";
import { asScaling } from "../dialect/scaling.ts";
import type { Elements } from "../dialect/types.ts";

/** A constant above this may be a mask, and leaves a sum no room below f16's largest value. */
const greatestModerate = 2 ** 15;
/** Below this, f16 has ever fewer bits. */
const leastNormal = 2 ** -14;

/** Whether an element's magnitude is above `limit`, or NaN. An embedding has tens of millions, so they are read where they lie. */
function exceeds(elements: Elements, limit: number): boolean {
  const { dtype, bytes } = elements;
  const [cells, end] = [new DataView(bytes.buffer, bytes.byteOffset), bytes.length];
  const bound = formatOf(dtype)?.encode(limit) ?? 0;
  if (dtype === f32) {
    for (let at = 0; at < end; at += 4) if (!(Math.abs(cells.getFloat32(at, true)) <= limit)) return true;
  } else if (dtype.bits === 16) {
    for (let at = 0; at < end; at += 2) if ((cells.getUint16(at, true) & 0x7fff) > bound) return true;
  } else return elements.values().some((value: number | bigint) => !(Math.abs(Number(value)) <= limit));
  return false;
}

const holdsFloats = ({ type }: Value): boolean => isFloat(elementOf(type));

const gentle: readonly unknown[] = [
  ...[arith.Add, arith.Sub, arith.Mul, arith.Neg, arith.Abs, arith.Min, arith.Max, arith.Select],
  ...[Concat, Gather, View],
];
const bounded: readonly unknown[] = [arith.Tanh, arith.Erf, arith.Sin, arith.Cos];

/** Whether a float value is on the scale of an activation: made by gentle arithmetic from products, moderate constants and `given`. */
export function moderation(given: Iterable<Value> = []): (value: Value) => boolean {
  const judge = (op: Operation): boolean => {
    if (isProduct(op) || bounded.includes(op.definition)) return true;
    if (op.is(arith.Splat)) return Math.abs(Number(constantOf(op.result))) <= greatestModerate;
    if (op.is(Constant)) return !exceeds(op.elements, greatestModerate);
    const [first, second] = op.operands;
    if (op.is(arith.Cast)) return holdsFloats(first) && isModerate(first);
    if (op.definition === arith.Div) return Math.abs(Number(constantOf(second))) >= 1 && isModerate(first);
    return gentle.includes(op.definition) && !isSquare(op) && op.operands.filter(holdsFloats).every(isModerate);
  };
  const known = new Map([...given].map((value) => [value, true]));
  function isModerate(value: Value): boolean {
    const verdict = known.get(value) ?? (value.producer !== undefined && judge(value.producer));
    known.set(value, verdict);
    return verdict;
  }
  return isModerate;
}

/** Whether each element is one of some constants that a type holds exactly, as those of a mask of 0 and −∞ are. */
export function isExactIn(dtype: DType, value: Value): boolean {
  const reached = new Set([value]);
  for (const each of reached) {
    const [op, uniform] = [each.producer, constantOf(each)];
    if (op?.is(arith.Select) || op?.is(View))
      for (const operand of op.operands.filter(holdsFloats)) reached.add(operand);
    else if (uniform === undefined || convertScalar(uniform, dtype) !== uniform) return false;
  }
  return true;
}

/** What a value is a multiple of, or a view, or the magnitude. */
function baseOf(value: Value): Value {
  const op = value.producer;
  const keepsScale = op?.is(View) || op?.definition === arith.Neg || op?.definition === arith.Abs;
  const inner = keepsScale ? op?.operands[0] : asScaling(value)?.[0];
  return inner ? baseOf(inner) : value;
}

const isSquare = ({ definition, operands }: Operation): boolean =>
  definition === arith.Mul && baseOf(operands[0]) === baseOf(operands[1]);

/** A sum, or a choice, vanishes only where all its operands do. */
const additive: readonly unknown[] = [arith.Add, arith.Sub, arith.Max, arith.Select];

/** How fast a value goes to zero with an activation, as a power of that: 2 for a square, and ∞ for an exponential or a tiny constant. */
function degreeOf(op: Operation, operands: readonly number[]): number {
  const [{ definition }, [first, second]] = [op, operands];
  if (op.is(Constant)) return exceeds(op.elements, leastNormal) ? 1 : Infinity;
  if (op.is(arith.Splat)) return Math.abs(Number(constantOf(op.result))) > leastNormal ? 1 : Infinity;
  if (definition === arith.Exp || definition === arith.Exp2) return Infinity;
  if (definition === arith.Log || definition === arith.Log2 || definition === arith.Cos) return 1;
  if (definition === arith.Sqrt || definition === arith.Rsqrt) return first / 2;
  if (definition === arith.Pow) return first * (Math.abs(Number(constantOf(op.operands[1]) ?? Infinity)) || 1);
  // One such value over another is a share, as a softmax is.
  if (definition === arith.Div && first > 1 && second > 1) return 1;
  if (op.is(Attend)) return second;
  if (isSquare(op)) return first + second;
  return operands.reduce((a, b) => (additive.includes(definition) ? Math.min(a, b) : Math.max(a, b)), first ?? 1);
}

const scaling: readonly unknown[] = [
  ...[arith.Mul, arith.Div, arith.Sqrt, arith.Abs, arith.Min, arith.Max, arith.Select],
  ...[Concat, Reduce, View],
];

/** A logarithm tells the smallest values apart. These are what one reads, as far back as the factors of the nearest products. */
function beforeLogarithms(graph: GraphOp): Value[] {
  const logarithms = graph.body.operations.filter(
    ({ definition }) => definition === arith.Log || definition === arith.Log2,
  );
  const reached = new Set(logarithms.flatMap(({ operands }) => operands));
  const factors: Value[] = [];
  const isEpsilon = (value: Value): boolean => Math.abs(Number(constantOf(value))) <= leastNormal;
  for (const { producer: op } of reached) {
    if (op && isProduct(op)) factors.push(...op.operands);
    else if (op && (scaling.includes(op.definition) || (op.definition === arith.Add && op.operands.some(isEpsilon))))
      for (const operand of op.operands) reached.add(operand);
  }
  return [...reached, ...factors];
}

/** The values that may lie below f16's range, or far above, though the activations that they come from are ordinary. */
export function extremeValues(graph: GraphOp): Set<Value> {
  const degrees = new Map<Value, number>();
  // Zeros, as of padding, are the same in any type.
  const counts = (operand: Value): boolean => holdsFloats(operand) && constantOf(operand) !== 0;
  for (const op of graph.body.operations.filter(({ results }) => results.length === 1 && holdsFloats(results[0]))) {
    const operands = op.operands.filter(counts).map((operand) => degrees.get(operand) ?? 1);
    degrees.set(op.result, counts(op.result) ? Math.max(1, degreeOf(op, operands) || 1) : 1);
  }
  return new Set([
    ...[...degrees].flatMap(([value, degree]) => (degree > 1 ? [value] : [])),
    ...beforeLogarithms(graph),
  ]);
}
