/** Constant folding and the identities of arithmetic and control flow. None changes any bit of a result. */
import { provesAtMost } from "../analysis/inequality.ts";
import type { IntegerFacts } from "../analysis/integer-facts.ts";
import { constant, constantOf, safeIntegerOf } from "../arith/build.ts";
import * as arith from "../arith/ops.ts";
import { evaluate } from "../arith/semantics.ts";
import { bool, index, isFloat, isInteger, type Scalar } from "../dtype.ts";
import { carriedBy, counterOf, removeResult } from "../flow/build.ts";
import { For, If } from "../flow/ops.ts";
import type { OpOf } from "../structure/definition.ts";
import type { Operation, Region, Value } from "../structure/operation.ts";
import { elementOf } from "../structure/type.ts";
import { type Pattern, pattern, type Rewriter } from "./rewrite.ts";

const commutative = [
  arith.Add,
  arith.Mul,
  arith.Min,
  arith.Max,
  arith.And,
  arith.Or,
  arith.Xor,
  arith.Equal,
  arith.NotEqual,
];
const holdsFloats = (value: Value): boolean => isFloat(elementOf(value.type));

/** 2 + 3 → 5 */
const foldConstants = pattern(arith.elementwiseOps, (op, rewrite) => {
  const operands = op.operands.map(constantOf);
  if (operands.includes(undefined)) return;
  const folded = evaluate(op, operands as Scalar[]);
  // The text form keeps no NaN's payload, which a bitcast may have meant.
  if (op.is(arith.Bitcast) && Number.isNaN(folded)) return;
  rewrite.replace(op, constant(rewrite, folded, op.result.type));
});

/** splat(a) + splat(b) → splat(a + b) */
const computeOnScalars = pattern(arith.elementwiseOps, (op, rewrite) => {
  if (!op.operands.every((operand) => operand.definedBy(arith.Splat))) return;
  const scalars = new Map(op.operands.map((operand) => [operand, operand.producer?.operands[0] as Value]));
  const scalar = rewrite.clone(op, scalars).result;
  scalar.type = elementOf(scalar.type);
  rewrite.replace(op, rewrite.value(arith.Splat, { scalar }, op.result.type));
});

/** 2 · x → x · 2, so that the other rules look on one side only. */
const constantToTheRight = pattern(commutative, (op, rewrite) => {
  if (constantOf(op.left) === undefined || constantOf(op.right) !== undefined) return;
  op.setOperands([op.right, op.left]);
  rewrite.changed(op);
});

type Among = "all" | "integers" | "bools";
type Identity = readonly [op: arith.BinaryDefinition, right: number, among: Among, gives: "left" | number];

const identities: readonly Identity[] = [
  [arith.Add, 0, "integers", "left"], // not for floats: -0 + 0 is 0
  [arith.Sub, 0, "all", "left"],
  [arith.Mul, 1, "all", "left"],
  [arith.Mul, 0, "integers", 0], // not for floats: ∞ · 0 is NaN
  [arith.Div, 1, "all", "left"],
  [arith.CeilDiv, 1, "integers", "left"],
  [arith.Rem, 1, "integers", 0],
  [arith.And, 0, "all", 0],
  [arith.And, 1, "bools", "left"],
  [arith.Or, 0, "all", "left"],
  [arith.Or, 1, "bools", 1],
  [arith.Xor, 0, "all", "left"],
  [arith.ShiftLeft, 0, "integers", "left"],
  [arith.ShiftRight, 0, "integers", "left"],
];

const identityPatterns = identities.map(([definition, right, among, gives]) =>
  pattern(definition, (op, rewrite) => {
    if (!Object.is(Number(constantOf(op.right)), right)) return;
    const dtype = elementOf(op.left.type);
    if ((among === "integers" && !isInteger(dtype)) || (among === "bools" && dtype !== bool)) return;
    rewrite.replace(op, gives === "left" ? op.left : constant(rewrite, gives, op.result.type));
  }),
);

/** (x + 2) + 3 → x + 5, and likewise for products. */
const gatherConstants = pattern([arith.Add, arith.Mul], (outer, rewrite) => {
  const inner = outer.left.producer;
  if (inner?.definition !== outer.definition || holdsFloats(outer.result)) return;
  const [a, b] = [inner.operands[1], outer.right].map(constantOf);
  if (a === undefined || b === undefined) return;
  outer.setOperands([inner.operands[0], constant(rewrite, evaluate(outer, [a, b]), outer.result.type)]);
  rewrite.changed(outer);
});

/** min(x, x) → x */
const idempotent = pattern([arith.Min, arith.Max, arith.And, arith.Or], (op, rewrite) => {
  if (op.left === op.right) rewrite.replace(op, op.left);
});

/** select(true, a, b) → a, and select(c, a, a) → a */
const knownSelect = pattern(arith.Select, (op, rewrite) => {
  const condition = op.whenTrue === op.whenFalse ? 1 : constantOf(op.condition);
  if (condition !== undefined) rewrite.replace(op, condition ? op.whenTrue : op.whenFalse);
});

/** select(c, a, b) + select(c, b, a) → a + b */
const swappedOperands = pattern(commutative, (op, rewrite) => {
  const [left, right] = op.operands.map((operand) => operand.definedBy(arith.Select));
  if (!left || left.condition !== right?.condition) return;
  if (left.whenTrue !== right.whenFalse || left.whenFalse !== right.whenTrue) return;
  op.setOperands([left.whenTrue, left.whenFalse]);
  rewrite.changed(op);
});

/** A cast to the type that a value has already. */
const idleCast = pattern<OpOf<typeof arith.Cast | typeof arith.Bitcast>>([arith.Cast, arith.Bitcast], (op, rewrite) => {
  if (elementOf(op.source.type) === op.to) rewrite.replace(op, op.source);
});

function inline(op: Operation, region: Region, args: readonly Value[], rewrite: Rewriter): void {
  for (const [position, argument] of region.arguments.entries()) rewrite.replaceUses(argument, args[position]);
  const { terminator } = region;
  for (const inner of region.operations) if (inner !== terminator) rewrite.insert(inner);
  rewrite.replace(op, ...terminator.operands);
}

/** if (true) a else b → a */
const knownBranch = pattern(If, (op, rewrite) => {
  const condition = constantOf(op.condition);
  if (condition !== undefined) inline(op, condition ? op.whenTrue : op.whenFalse, [], rewrite);
});

/** A loop that runs no times is its initial values, and one that runs once is its body. */
const shortLoop = pattern(For, (loop, rewrite) => {
  const [lower, upper, step] = [loop.lower, loop.upper, loop.step].map((bound) => safeIntegerOf(bound) ?? Number.NaN);
  const isBarred = loop.guarded && Number(constantOf(loop.initial[0])) === 0;
  if (lower >= upper || isBarred) rewrite.replace(loop, ...loop.initial);
  // An annotated loop still has something to say to a later pass.
  else if (lower + step >= upper && !loop.guarded && Object.keys(loop.annotations).length === 0) {
    inline(loop, loop.body, [loop.lower, ...loop.initial], rewrite);
  }
});

/** A value that a loop carries and never changes need not be carried, unless it is the guard. */
const unchangedCarry = pattern(For, (loop, rewrite) => {
  for (const { initial, argument, yielded, result } of carriedBy(loop)
    .slice(loop.guarded ? 1 : 0)
    .reverse()) {
    if (yielded !== argument && yielded !== initial) continue;
    rewrite.replaceUses(argument, initial);
    rewrite.replaceUses(result, initial);
    removeResult(loop, result.position);
    rewrite.changed(loop);
    return;
  }
});

export const foldingPatterns: readonly Pattern[] = [
  foldConstants,
  computeOnScalars,
  constantToTheRight,
  ...identityPatterns,
  gatherConstants,
  idempotent,
  knownSelect,
  swappedOperands,
  idleCast,
  knownBranch,
  shortLoop,
  unchangedCarry,
];

/** The rules that need to know ranges. They are what drops a mask that is always true. */
export function rangePatterns(facts: IntegerFacts): readonly Pattern[] {
  const atMost = (left: Value | number, right: Value | number, offset = 0): boolean =>
    provesAtMost(left, right, facts, offset);

  /** i < n → true, where that is proved; and → false likewise. */
  const decidedComparison = pattern([arith.Less, arith.LessEqual], (op, rewrite) => {
    if (holdsFloats(op.left)) return;
    const gap = op.definition === arith.Less ? 1 : 0;
    const always = atMost(op.left, op.right, gap);
    if (always || atMost(op.right, op.left, 1 - gap)) rewrite.replace(op, constant(rewrite, +always, op.result.type));
  });

  /** min(a, b) → a, where a ≤ b */
  const decidedExtreme = pattern([arith.Min, arith.Max], (op, rewrite) => {
    if (holdsFloats(op.left)) return;
    const [low, high] = atMost(op.left, op.right) ? op.operands : atMost(op.right, op.left) ? [op.right, op.left] : [];
    if (low && high) rewrite.replace(op, op.definition === arith.Min ? low : high);
  });

  /** An integer with one possible value is that constant: x % 8 → 0 where 8 divides x. */
  const onlyValue = pattern([arith.Rem, arith.Div, arith.CeilDiv, arith.And, arith.ShiftRight], (op, rewrite) => {
    if (holdsFloats(op.result)) return;
    const { least, greatest } = facts.of(op.result);
    if (least === greatest) rewrite.replace(op, constant(rewrite, least, op.result.type));
  });

  /** x % n → x, where 0 ≤ x < n */
  const idleRemainder = pattern(arith.Rem, (op, rewrite) => {
    if (!holdsFloats(op.left) && atMost(0, op.left) && atMost(op.left, op.right, 1)) rewrite.replace(op, op.left);
  });

  /** x / 8 → x >> 3 and x % 8 → x & 7, where x ≥ 0. An index is left as it is, for the prover to read. */
  const divideByShifting = pattern([arith.Div, arith.Rem], (op, rewrite) => {
    const [{ left, right }, { type }] = [op, op.result];
    if (holdsFloats(left) || elementOf(type) === index) return;
    const divisor = BigInt(constantOf(right) ?? 0);
    if (divisor <= 0n || divisor & (divisor - 1n) || facts.of(left).least < 0) return;
    const [bitwise, operand] =
      op.definition === arith.Div ? [arith.ShiftRight, Math.log2(Number(divisor))] : [arith.And, divisor - 1n];
    rewrite.replace(op, rewrite.value(bitwise, { left, right: constant(rewrite, operand, type) }));
  });

  /** A loop's counter that has one possible value. */
  const onlyCount = pattern(For, (loop, rewrite) => {
    const counter = counterOf(loop);
    const { least, greatest } = facts.of(counter);
    if (least === greatest && counter.users.size > 0)
      rewrite.replaceUses(counter, constant(rewrite, least, counter.type));
  });

  return [decidedComparison, decidedExtreme, onlyValue, idleRemainder, divideByShifting, onlyCount];
}
