/** Gives each `index` in a kernel 32 bits where its range fits, and 64 elsewhere. The host keeps its own exact. */
import {
  arith,
  arithmetic,
  Builder,
  carriedBy,
  counterOf,
  type DType,
  elementOf,
  flow,
  type IntegerFacts,
  i32,
  i64,
  index,
  isNarrow,
  isNumeric,
  type Operation,
  type Value,
  widened,
  withElement,
} from "@core/ir";
import { parametersOf } from "../../codegen/launch-plan.ts";
import { tileLimit } from "../../ir/block/limits.ts";
import { Store, Window } from "../../ir/block/memory.ts";
import { factsOf, Stride } from "../../ir/block/program.ts";
import { Iota } from "../../ir/block/tiles.ts";
import { SharedType, WindowType } from "../../ir/block/types.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { Bounded } from "../../ir/schedule/ops.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { copyConstantsInto } from "../canonicalise/specialise.ts";

const isIndex = ({ type }: Value): boolean => isNumeric(type) && elementOf(type) === index;

/** The low bits of these ops' results depend only on the low bits of their operands. */
const modular = new Set<unknown>([
  arith.Add,
  arith.Sub,
  arith.Mul,
  arith.Neg,
  arith.Not,
  arith.Select,
  arith.Constant,
  arith.Cast,
  Bounded,
  Iota,
]);

/** The type in which the op should take and give its indices. */
function widthOf(op: Operation, facts: IntegerFacts): DType {
  const fit = (values: readonly Value[], margin = 0): boolean =>
    values
      .filter(isIndex)
      .every((value) => facts.of(value).least > -(2 ** 31) && facts.of(value).greatest + margin < 2 ** 31);
  if (op.is(flow.For)) return fit([op.lower, op.step]) && fit([op.upper], facts.of(op.step).greatest) ? i32 : i64;
  // A window's coordinates are its origin plus up to a tile's length.
  if (op.is(Window)) return fit(op.origin, tileLimit) && fit([...op.start, ...op.end]) ? i32 : i64;
  // In memory, and wherever control flow merges, an index keeps all its bits.
  if (op.is(flow.Yield) || op.is(flow.If) || op.is(Store)) return i64;
  if ((op.is(arith.ShiftLeft) || op.is(arith.ShiftRight)) && isIndex(op.right)) {
    const { least, greatest } = facts.of(op.right);
    if (least < 0 || greatest > 31) return i64;
  }
  return fit(modular.has(op.definition) && op.results.some(isIndex) ? op.results : [...op.operands, ...op.results])
    ? i32
    : i64;
}

/** Has the host convert what it passes, since a kernel takes no index and nothing narrower than 32 bits. */
function convertParameters(launch: LaunchOp, facts: IntegerFacts): void {
  for (const stride of launch.findAll(Stride)) stride.moveBefore(launch);
  copyConstantsInto(launch);
  for (const value of parametersOf(launch)) {
    const { type } = value;
    if (type.kind !== "scalar" || !(type === index || isNarrow(type))) continue;
    const passed = arithmetic(Builder.before(launch)).cast(
      value,
      type === index ? (facts.fits(value, i32) ? i32 : i64) : widened(type),
    );
    const restored = arithmetic(Builder.atStart(launch.body)).cast(passed.named(value.name), type);
    value.replaceUsesWith(restored, (user) => user.isInside(launch));
  }
}

function narrow(launch: LaunchOp, facts: IntegerFacts): void {
  const operations = launch.nested;
  const widths = new Map(operations.map((op) => [op, widthOf(op, facts)]));
  const wereIndices = new Map(operations.map((op) => [op, op.operands.map(isIndex)]));
  const retype = (value: Value, to: DType): void => {
    const { type } = value;
    if (isIndex(value)) value.type = withElement(type, to);
    else if (type instanceof SharedType && type.element === index)
      value.type = new SharedType(i64, type.shape, type.layout);
    else if (type instanceof WindowType && type.element === index) value.type = new WindowType(i64, type.shape);
  };
  for (const [op, width] of widths) {
    const { cast } = arithmetic(Builder.before(op));
    const widthAt = (position: number): DType => (op.is(flow.For) && position >= 3 ? i64 : width);
    const flags = wereIndices.get(op) ?? [];
    if (flags.includes(true))
      op.setOperands(op.operands.map((operand, at) => (flags[at] ? cast(operand, widthAt(at)) : operand)));
    if (op.is(arith.Cast) && op.to === index) op.attributes = { to: width };
    if (op.is(arith.Constant) && isIndex(op.result) && width === i64) op.attributes = { value: BigInt(op.value) };
    if (op.is(flow.For)) {
      retype(counterOf(op), width);
      for (const { argument, result } of carriedBy(op)) for (const value of [argument, result]) retype(value, i64);
    }
    for (const result of op.results) retype(result, width);
  }
}

export const narrowIndices: ProgramPass = {
  name: "narrow-indices",
  run(program) {
    const facts = factsOf(program);
    for (const launch of launchesOf(program)) {
      convertParameters(launch, facts);
      narrow(launch, facts);
    }
  },
};
