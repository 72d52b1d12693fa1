import { constant, type Operand } from "../arith/build.ts";
import { index } from "../dtype.ts";
import { Builder } from "../structure/builder.ts";
import type { Region, Value } from "../structure/operation.ts";
import { For, type ForOp, If, type IfOp, Yield } from "./ops.ts";

export interface LoopBounds {
  readonly lower?: Operand;
  readonly upper: Operand;
  readonly step?: Operand;
  readonly initial?: readonly Value[];
  readonly unroll?: number;
  readonly guarded?: boolean;
}

/** Fills a region, and returns the values that it yields, if any. */
type Fill<Arguments extends unknown[]> =
  ((inner: Builder, ...args: Arguments) => readonly Value[]) | ((inner: Builder, ...args: Arguments) => void);

function fillRegion(builder: Builder, region: Region, fill: (inner: Builder) => unknown): readonly Value[] {
  const inner = new Builder(region, undefined, builder.location);
  const returned = fill(inner);
  const values: readonly Value[] = Array.isArray(returned) ? returned : [];
  inner.create(Yield, { values });
  return values;
}

/** A loop whose counter has the type of whichever bound is a value, or else `index`. */
export function buildFor(builder: Builder, bounds: LoopBounds, body: Fill<[counter: Value, carried: Value[]]>): ForOp {
  const { initial = [], unroll, guarded } = bounds;
  const given = [bounds.lower ?? 0, bounds.upper, bounds.step ?? 1];
  const type = given.find((bound) => typeof bound !== "number")?.type ?? index;
  const [lower, upper, step] = given.map((bound) =>
    typeof bound === "number" ? constant(builder, bound, type) : bound,
  );
  const loop = builder.create(For, { lower, upper, step, initial, unroll, guarded });
  const counter = loop.body.addArgument(type);
  const carried = initial.map((value) => loop.body.addArgument(value.type, value.name));
  fillRegion(builder, loop.body, (inner) => body(inner, counter, carried));
  return loop;
}

export function buildIf(builder: Builder, condition: Value, whenTrue: Fill<[]>, whenFalse: Fill<[]> = () => []): IfOp {
  const branch = builder.create(If, { condition });
  for (const value of fillRegion(builder, branch.whenTrue, whenTrue)) branch.addResult(value.type);
  fillRegion(builder, branch.whenFalse, whenFalse);
  return branch;
}

/** One value that a loop carries, in each of the four places where it shows. */
export interface Carried {
  readonly initial: Value;
  readonly argument: Value;
  readonly yielded: Value;
  readonly result: Value;
}

export const counterOf = (loop: ForOp): Value => loop.body.arguments[0];

export function carriedBy(loop: ForOp): Carried[] {
  return loop.initial.map((initial, position) => ({
    initial,
    argument: loop.body.arguments[position + 1],
    yielded: loop.body.terminator.operands[position],
    result: loop.results[position],
  }));
}

/** The bool that must be true for an iteration to run, if the loop has one. */
export const guardOf = (loop: ForOp): Carried | undefined => (loop.guarded ? carriedBy(loop)[0] : undefined);

export function appendYield(region: Region, value: Value): void {
  region.terminator.setTrailingOperands([...region.terminator.operands, value]);
}

/** Makes a loop carry one more value. `next` is given the body's new argument, and returns what the body yields. */
export function addCarried(loop: ForOp, initial: Value, next: (argument: Value) => Value): Value {
  loop.setTrailingOperands([...loop.initial, initial]);
  appendYield(loop.body, next(loop.body.addArgument(initial.type, initial.name)));
  return loop.addResult(initial.type).named(initial.name);
}

/**
 * Removes one result of a loop or a branch, with all that only served it. Nothing that stays may use them, and a loop
 * uses its guard.
 */
export function removeResult(op: ForOp | IfOp, position: number): void {
  op.results.splice(position, 1);
  for (const { terminator } of op.regions) terminator.setTrailingOperands(terminator.operands.toSpliced(position, 1));
  if (!op.is(For)) return;
  op.body.arguments.splice(position + 1, 1);
  op.setTrailingOperands(op.initial.toSpliced(position, 1));
}
