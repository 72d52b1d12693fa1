/**
 * Exporters compute shapes with ordinary operators, on short lists. This follows such a list from `Shape` to where it is used, with
 * free sizes in it. A float is kept as a fraction, for as long as f32 would hold it exactly.
 */
import {
  type AnyOpDefinition,
  arith,
  bool,
  convertScalar,
  type DType,
  integerLimits,
  isFloat,
  type Operation,
  type Value,
} from "@core/ir";
import { range } from "@dialect/gpu-layout";
import { evaluateOp } from "../dialect/evaluate.ts";
import { Concat, Extent, Gather, hasFreeSizes, Reduce, View } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { areEqual, greater, isAtMost, isBelow, lesser, quotientOf } from "../sizes/decisions.ts";
import { ceilDiv, exactQuotient, floorDiv, isNumber, minus, plus, type Size, times } from "../sizes/size.ts";

type Fraction = readonly [numerator: Size, denominator: number];

const longestList = 64;
/** Below this, a quotient in f32 is never rounded to a whole number that it is not. */
const largestInFloat = 2 ** 22;

const whole = (size: Size | boolean): Fraction => [typeof size === "boolean" ? Number(size) : size, 1];

function fractionOf(number: number): Fraction | undefined {
  const denominator = range(13).find((bits) => Number.isInteger(number * 2 ** bits));
  return denominator === undefined ? undefined : [number * 2 ** denominator, 2 ** denominator];
}

function reduced([numerator, denominator]: Fraction): Fraction {
  const quotient = exactQuotient(numerator, denominator);
  return quotient === undefined ? [numerator, denominator] : whole(quotient);
}

/** Any other has been rounded, and only its floor and its ceiling are known. */
const isExact = ([, denominator]: Fraction): boolean => Number.isInteger(Math.log2(denominator));

const truncated = (size: Size, by: Size): Size =>
  isBelow(size, 0) ? times(quotientOf(times(size, -1), by), -1) : quotientOf(size, by);

/** On two numerators over one denominator. */
const onNumerators = new Map<AnyOpDefinition, (a: Size, b: Size) => Size | boolean>([
  [arith.Add, plus],
  [arith.Sub, minus],
  [arith.Min, lesser],
  [arith.Max, greater],
  [arith.Less, isBelow],
  [arith.LessEqual, isAtMost],
  [arith.Equal, areEqual],
  [arith.NotEqual, (a, b) => !areEqual(a, b)],
]);

const reducers = { add: arith.Add, mul: arith.Mul, min: arith.Min, max: arith.Max };

function combined(definition: AnyOpDefinition, dtype: DType, a: Fraction, b: Fraction): Fraction | undefined {
  const [left, right, denominator] = [times(a[0], b[1]), times(b[0], a[1]), a[1] * b[1]];
  const result = onNumerators.get(definition)?.(left, right);
  if (result !== undefined) return typeof result === "boolean" ? whole(result) : [result, denominator];
  if (definition === arith.Mul) return [times(a[0], b[0]), denominator];
  if (dtype === bool && definition === arith.And) return whole(left !== 0 && right !== 0);
  if (dtype === bool && definition === arith.Or) return whole(left !== 0 || right !== 0);
  if (dtype === bool && definition === arith.Xor) return whole(left !== right);
  if (![arith.Div, arith.Rem].some((each) => each === definition) || !isBelow(0, right)) return undefined;
  if (definition === arith.Rem) return [minus(left, times(truncated(left, right), right)), denominator];
  if (!isFloat(dtype)) return whole(truncated(left, right));
  const quotient = exactQuotient(left, right);
  return quotient !== undefined ? whole(quotient) : isNumber(right) ? [left, right] : undefined;
}

function applied({ definition }: Operation, dtype: DType, operands: readonly Fraction[]): Fraction | undefined {
  const [a, b, c] = operands;
  if (definition === arith.Select) return a[0] === 0 ? c : b;
  if (definition === arith.Floor) return whole(floorDiv(...a));
  if (definition === arith.Ceil) return whole(ceilDiv(...a));
  if (definition === arith.Cast && dtype === bool) return whole(!areEqual(a[0], 0));
  if (definition === arith.Cast) return isFloat(dtype) ? a : whole(truncated(...a));
  if (!operands.every(isExact)) return undefined;
  if (definition === arith.Neg) return [times(a[0], -1), a[1]];
  if (definition === arith.Abs) return [greater(a[0], times(a[0], -1)), a[1]];
  if (definition === arith.Not) return dtype === bool ? whole(a[0] === 0) : undefined;
  return b && combined(definition, dtype, a, b);
}

function fits([numerator]: Fraction, dtype: DType): boolean {
  const largest = isFloat(dtype) ? largestInFloat : Number.MAX_SAFE_INTEGER;
  const [least, greatest] = isFloat(dtype) ? [-largest, largest] : integerLimits(dtype).map(Number);
  return isAtMost(Math.max(least, -largest), numerator) && isAtMost(numerator, Math.min(greatest, largest));
}

/** An op that only moves elements is evaluated on their numbers. */
function moved(op: Operation, operands: readonly (readonly Fraction[])[]): Fraction[] | undefined {
  const table = [whole(0)];
  const cells = operands.map((elements, at) => {
    const numbers =
      op.is(Gather) && at === 1 ? elements.map(([row]) => row) : elements.map((each) => table.push(each) - 1);
    return (
      numbers.every(isNumber) && numbers.map((number) => convertScalar(number, arrayType(op.operands[at]).element))
    );
  });
  if (!cells.every((each) => each !== false)) return undefined;
  return Array.from(evaluateOp(op, cells), (number) => table[Number(number)]);
}

export class ShapeArithmetic {
  readonly #known = new WeakMap<Value, readonly Fraction[] | undefined>();
  readonly #constantsOf: (value: Value) => readonly number[] | undefined;

  /** `constantsOf` gives the elements of a value that depends on neither an input nor a size. */
  constructor(constantsOf: (value: Value) => readonly number[] | undefined) {
    this.#constantsOf = constantsOf;
  }

  /** The elements, if they are whole and follow from sizes alone. */
  sizesOf(value: Value): Size[] | undefined {
    const elements = this.#fractionsOf(value);
    return elements?.every(([, denominator]) => denominator === 1) ? elements.map(([size]) => size) : undefined;
  }

  #fractionsOf(value: Value): readonly Fraction[] | undefined {
    if (!this.#known.has(value)) {
      const elements = this.#derive(value);
      this.#known.set(value, elements?.every((each) => each !== undefined) ? elements : undefined);
    }
    return this.#known.get(value);
  }

  #derive(value: Value): readonly (Fraction | undefined)[] | undefined {
    const [op, { element, size }] = [value.producer, arrayType(value)];
    if (!op || !isNumber(size) || size > longestList || (isFloat(element) && element.bits < 32)) return undefined;
    const constants = this.#constantsOf(value);
    if (constants) return constants.map(fractionOf);
    const held = (result: Fraction | undefined): Fraction | undefined =>
      result && fits(result, element) ? reduced(result) : undefined;
    if (op.is(Extent)) return range(size).map(() => held(whole(op.size)));
    if (hasFreeSizes(op)) return undefined;
    const operands = op.operands.map((operand) => this.#fractionsOf(operand));
    if (!operands.every((elements) => elements !== undefined)) return undefined;
    if (op.is(View) || op.is(Concat) || op.is(Gather)) return moved(op, operands);
    const elementsAt = (at: number): Fraction[] => operands.map((elements) => elements[at]);
    if (op.definition.elementwise) return range(size).map((at) => held(applied(op, element, elementsAt(at))));
    if (!op.is(Reduce) || isFloat(element)) return undefined;
    const length = operands[0].length / size;
    return range(size).map((row) =>
      operands[0]
        .slice(row * length + 1, (row + 1) * length)
        .reduce<Fraction | undefined>(
          (a, b) => a && held(combined(reducers[op.kind], element, a, b)),
          operands[0][row * length],
        ),
    );
  }
}
