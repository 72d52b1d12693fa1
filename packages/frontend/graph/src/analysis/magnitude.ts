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
import { Attend, Concat, Constant, Gather, type GraphOp, isProduct, Matmul, Reduce, View } from "../dialect/ops.ts";
import type { Elements } from "../dialect/types.ts";
import { beforeViews, coversSource } from "../dialect/views.ts";
import { rescalesSums } from "./quantised.ts";

/** A constant above this may be a mask, and leaves a sum no room below f16's largest value. */
const greatestActivation = 2 ** 15;
/** Below this, f16 has ever fewer bits. */
const leastNormal = 2 ** -14;

/** The greatest magnitude, which NaN counts as. An embedding has tens of millions of elements, so they are read where they lie. */
function peakOf(elements: Elements): number {
  const { dtype, bytes } = elements;
  const [cells, end, format] = [new DataView(bytes.buffer, bytes.byteOffset), bytes.length, formatOf(dtype)];
  let peak = 0;
  if (dtype === f32) for (let at = 0; at < end; at += 4) peak = Math.max(peak, Math.abs(cells.getFloat32(at, true)));
  else if (format && dtype.bits === 16) {
    for (let at = 0; at < end; at += 2) peak = Math.max(peak, cells.getUint16(at, true) & 0x7fff);
    peak = format.decode(peak);
  } else for (const value of elements.values()) peak = Math.max(peak, Math.abs(Number(value)));
  return Number.isNaN(peak) ? Infinity : peak;
}

const peaks = new WeakMap<Elements, number>();

/** The greatest magnitude of a constant, and nothing of any other value. */
function constantPeak(value: Value): number | undefined {
  const [elements, uniform] = [value.definedBy(Constant)?.elements, constantOf(value)];
  if (!elements) return uniform === undefined ? undefined : Math.abs(Number(uniform));
  if (!peaks.has(elements)) peaks.set(elements, peakOf(elements));
  return peaks.get(elements);
}

const isConstant = (value: Value): boolean =>
  value.definedBy(Constant) !== undefined || constantOf(value) !== undefined;

/** Whether a constant has a greater magnitude. A weight's first few elements mostly tell, which spares reading the rest. */
function exceeds(value: Value, bound: number): boolean {
  const first = [...(value.definedBy(Constant)?.elements.values(16) ?? [])];
  return first.some((element) => Math.abs(Number(element)) > bound) || (constantPeak(value) ?? 0) > bound;
}

const holdsFloats = ({ type }: Value): boolean => isFloat(elementOf(type));

const keepingScale: readonly unknown[] = [
  ...[arith.Neg, arith.Abs, arith.Min, arith.Max, arith.Select],
  ...[Concat, Gather, View],
];
const bounded: readonly unknown[] = [arith.Tanh, arith.Erf, arith.Sin, arith.Cos];

/** In magnitude: a constant, or a sigmoid's 1 + exp(x). */
function isAtLeastOne(value: Value): boolean {
  const terms = value.producer?.definition === arith.Add ? value.producer.operands : [];
  const isSigmoids =
    terms.some((term) => constantOf(term) === 1) && terms.some((term) => term.producer?.definition === arith.Exp);
  return isSigmoids || Math.abs(Number(constantOf(value))) >= 1;
}

/** x · rsqrt(total), or x / sqrt(total) */
function normalises({ definition, operands }: Operation): boolean {
  const root = definition === arith.Mul ? arith.Rsqrt : definition === arith.Div ? arith.Sqrt : undefined;
  const scale = root && operands[1].definedBy(View)?.source.producer;
  return root !== undefined && scale?.definition === root;
}

/** Tells whether a float value is on the scale of an activation, as products' results and `activations` are. */
export function activationScale(activations: Iterable<Value> = []): (value: Value) => boolean {
  /** How large its result may be, if activations are about 1. */
  const estimate = (op: Operation): number => {
    if (isProduct(op) || rescalesSums(op) || normalises(op) || bounded.includes(op.definition)) return 1;
    const { definition, operands, results } = op;
    const sizes = (): number[] => operands.filter(holdsFloats).map(sizeOf);
    if (op.is(arith.Cast)) return sizes()[0] ?? Infinity;
    if (definition === arith.Add || definition === arith.Sub) return sizes().reduce((a, b) => a + b);
    if (definition === arith.Mul) return isSquare(op) ? Infinity : sizes().reduce((a, b) => a * b);
    if (definition === arith.Div) return isAtLeastOne(operands[1]) ? sizeOf(operands[0]) : Infinity;
    return keepingScale.includes(definition) ? Math.max(...sizes()) : (constantPeak(results[0]) ?? Infinity);
  };
  const known = new Map([...activations].map((value) => [value, 1]));
  function sizeOf(value: Value): number {
    const size = known.get(value) ?? (value.producer ? estimate(value.producer) : Infinity);
    known.set(value, size);
    return size;
  }
  return (value) => sizeOf(value) <= greatestActivation;
}

const chooses = (op: Operation): boolean =>
  op.is(arith.Select) || op.is(View) || op.is(Concat) || (op.is(Reduce) && (op.kind === "max" || op.kind === "min"));

/** Whether each element is chosen among some that a type holds exactly, as in a mask of 0 and −∞, or a max pooling of rounded values. */
export function isExactIn(dtype: DType, value: Value): boolean {
  const reached = new Set([value]);
  for (const each of reached) {
    const [op, uniform] = [each.producer, constantOf(each)];
    if (op?.is(arith.Cast) && elementOf(op.source.type) === dtype) continue;
    if (op && chooses(op)) for (const operand of op.operands.filter(holdsFloats)) reached.add(operand);
    else if (uniform === undefined || convertScalar(uniform, dtype) !== uniform) return false;
  }
  return true;
}

/** These give zero where all their float operands are zero. */
const keepingZero: readonly unknown[] = [
  ...[arith.Add, arith.Sub, arith.Neg, arith.Abs, arith.Min, arith.Max, arith.Select],
  ...[arith.Tanh, arith.Erf, arith.Sin],
];

/** The value, and those a few ops before it that it is about proportional to: x for relu(x), x·w and x − mean. */
function proportionalTo(value: Value, reach = 4): Value[] {
  const op = value.producer;
  if (isConstant(beforeViews(value))) return [];
  if (op?.is(View)) return coversSource(op) ? proportionalTo(op.source, reach) : [value];
  if (!op || reach === 0) return [value];
  // A mask of zeros and ones has no scale.
  if (op.is(arith.Cast)) return holdsFloats(op.source) ? proportionalTo(op.source, reach) : [];
  const operands = op.operands.filter((operand) => holdsFloats(operand) && constantOf(operand) !== 0);
  const before = operands.map((operand) => proportionalTo(operand, reach - 1));
  if (op.definition === arith.Div) return [value, ...proportionalTo(op.operands[0], reach - 1)];
  const follows =
    op.definition === arith.Mul || (keepingZero.includes(op.definition) && before.every(({ length }) => length > 0));
  return follows ? [value, ...before.flat()] : [value];
}

function isSquare(op: Operation): boolean {
  // x·xᵀ sums squares, and x·x does not.
  if (op.definition !== arith.Mul && !(op.is(Matmul) && op.a !== op.b)) return false;
  const [first, second] = op.operands.map((operand) => proportionalTo(operand));
  return first.some((value) => second.includes(value));
}

/** Whether a value is a reduction's or a product's result, or that and an epsilon. */
const isTotal = (value: Value): boolean =>
  [value, ...(beforeViews(value).producer?.operands ?? [])]
    .map((each) => beforeViews(each).producer)
    .some((op) => op !== undefined && (op.is(Reduce) || isProduct(op)));

/** A sum, or a choice, vanishes only where all its operands do. */
const additive: readonly unknown[] = [arith.Add, arith.Sub, arith.Max, arith.Select];

/** How fast a value goes to zero with an activation, as a power of that: 2 for a square, and ∞ for an exponential or a tiny constant. */
function degreeOf(op: Operation, operands: readonly number[]): number {
  const [{ definition }, [first, second]] = [op, operands];
  if (isConstant(op.result)) return exceeds(op.result, leastNormal) ? 1 : Infinity;
  if (rescalesSums(op)) return 1;
  if (definition === arith.Exp || definition === arith.Exp2) return Infinity;
  if (definition === arith.Log || definition === arith.Log2 || definition === arith.Cos) return 1;
  if (definition === arith.Sqrt || definition === arith.Rsqrt) return first / 2;
  if (definition === arith.Pow) return first * (Math.abs(Number(constantOf(op.operands[1]) ?? Infinity)) || 1);
  if (definition === arith.Div && exceeds(op.operands[1], 1 / leastNormal)) return Infinity;
  // One such value over a total of them is a share, as a softmax is.
  if (definition === arith.Div && first > 1 && second > 1 && isTotal(op.operands[1])) return 1;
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
