/**
 * A mask such as `row / 8 == column / 8` compares positions in a tile. In a thread each position is one scalar plus a number that is known
 * for each register, so the mask needs only the difference of the two scalars:
 *
 *   [r, r, r + 8, r + 8] == [c, c + 1, c, c + 1]   →   r − c == [0, 1, −8, −7]
 *
 * A vendor's compiler would compute each position and each quotient, and hold them in registers.
 */
import {
  applyPatterns,
  arith,
  arithmetic,
  type Builder,
  constantOf,
  elementOf,
  eliminateDeadCode,
  i32,
  type Operation,
  type Pass,
  pattern,
  type Value,
} from "@core/ir";
import type { ProgramOp } from "../../ir/block/program.ts";
import { Pick, VectorType } from "../../ir/thread/ops.ts";
import { isPowerOfTwo, log2 } from "../../layout/extent.ts";
import { pick } from "./rules/context.ts";

/** Element i is `(scalar >> shift) + offsets[i]`. */
interface Positions {
  readonly scalar: Value;
  readonly shift: number;
  readonly offsets: readonly number[];
}

/** Sums and differences of numbers below this cannot wrap. */
const limit = 2 ** 24;

function smallConstant(value: Value): number | undefined {
  const constant = constantOf(value);
  return typeof constant === "number" && constant >= 0 && constant < limit ? constant : undefined;
}

/** The bits that may be set in a small sum of fields of the lane's and the warp's numbers. */
function bitsOf({ producer: op }: Value): number | undefined {
  if (op?.is(arith.And)) return smallConstant(op.right);
  if (op?.is(arith.Add)) {
    const [left, right] = [op.left, op.right].map(bitsOf);
    return left !== undefined && right !== undefined && (left & right) === 0 ? left | right : undefined;
  }
  if (!op?.is(arith.Mul)) return undefined;
  const [bits, factor = 0] = [bitsOf(op.left), smallConstant(op.right)];
  return bits !== undefined && isPowerOfTwo(factor) && bits * factor < limit ? bits * factor : undefined;
}

function ofScalar(value: Value): Positions | undefined {
  const sum = value.definedBy(arith.Add);
  const offset = sum && smallConstant(sum.right);
  const scalar = sum && offset !== undefined ? sum.left : value;
  return bitsOf(scalar) === undefined ? undefined : { scalar, shift: 0, offsets: [offset ?? 0] };
}

function positionsOf(value: Value): Positions | undefined {
  const op = value.producer;
  if (!(value.type instanceof VectorType)) return ofScalar(value);
  if (op?.is(Pick)) {
    const [first, ...others] = op.sources.map(positionsOf);
    if (!first || !others.every((other) => other?.scalar === first.scalar && other.shift === first.shift))
      return undefined;
    const all = [first, ...others].flatMap((each) => each?.offsets ?? []);
    return { ...first, offsets: op.indices.map((at) => all[at]) };
  }
  if (!op?.is(arith.Div)) return undefined;
  const [whole, divisor = 0] = [positionsOf(op.left), smallConstant(op.right)];
  if (!whole || !isPowerOfTwo(divisor)) return undefined;
  // The two quotients add up only if the remainders carry nothing.
  const rest = ((bitsOf(whole.scalar) ?? 0) >> whole.shift) % divisor;
  if (whole.offsets.some((offset) => rest + (offset % divisor) >= divisor)) return undefined;
  const offsets = whole.offsets.map((offset) => Math.floor(offset / divisor));
  return { scalar: whole.scalar, shift: whole.shift + log2(divisor), offsets };
}

function vectorOf(builder: Builder, numbers: readonly number[]): Value {
  const distinct = [...new Set(numbers)];
  return pick(
    builder,
    distinct.map((each) => arithmetic(builder).number(each, i32)),
    numbers.map((each) => distinct.indexOf(each)),
  );
}

const compareByDifference = pattern<Operation>([arith.Equal, arith.NotEqual], (op, rewrite) => {
  const [{ type }] = op.operands;
  if (!(type instanceof VectorType) || elementOf(type) !== i32) return;
  const [left, right] = op.operands.map(positionsOf);
  if (!left || !right) return;
  const { shiftRight, sub } = arithmetic(rewrite);
  const scalar = sub(shiftRight(left.scalar, left.shift), shiftRight(right.scalar, right.shift));
  const gaps = right.offsets.map((offset, at) => offset - left.offsets[at]);
  op.setOperands([rewrite.value(arith.Splat, { scalar }, type), vectorOf(rewrite, gaps)]);
});

export const comparePositions: Pass<unknown, ProgramOp> = {
  name: "compare-positions",
  run(program) {
    applyPatterns(program, [compareByDifference]);
    eliminateDeadCode(program);
  },
};
