/**
 * Software pipelining in two stages. The ops of the late stage run one iteration behind the others:
 *
 *   for i in 0 … n:  early(i); late(i)     →     early(0)
 *                                                for i in 1 … n:  early(i) and late(i − 1), in the order given
 *                                                late(n − 1)
 */
import {
  arith,
  arithmetic,
  Builder,
  bool,
  buildFor,
  buildIf,
  carriedBy,
  counterOf,
  elementOf,
  flow,
  isPure,
  type Operation,
  type Value,
} from "@core/ir";
import { Broadcast, ConvertLayout } from "../../ir/block/tiles.ts";
import { isTile } from "../../ir/block/types.ts";

export interface Rotation {
  /** Every op of the body but its terminator, in the order of the steady state. */
  readonly order: readonly Operation[];
  /** No other op may use what these define, whether in the same iteration or through a carried value. */
  readonly late: ReadonlySet<Operation>;
}

/** What the late stage computes again, because that is free and carrying it is not, or is not possible. */
function isRepeated(op: Operation): boolean {
  return isPure(op) && (!op.results.some(isTile) || op.is(Broadcast) || op.is(ConvertLayout) || op.is(arith.Splat));
}

/** Gives the loop of the steady state. */
export function rotateLoop(loop: flow.ForOp, { order, late }: Rotation): flow.ForOp {
  const carried = carriedBy(loop);
  const isLate = (value: Value): boolean => value.producer !== undefined && late.has(value.producer);
  const lateArguments = carried.filter(({ yielded }) => isLate(yielded)).map(({ argument }) => argument);

  const repeated = new Set<Operation>();
  const crossing = new Set<Value>();
  const need = (values: readonly Value[]): void => {
    const waiting = values.toReversed();
    for (let value = waiting.pop(); value; value = waiting.pop()) {
      if (value.region !== loop.body || isLate(value) || lateArguments.includes(value)) continue;
      const op = value.producer;
      if (!op || !isRepeated(op)) crossing.add(value);
      else if (!repeated.has(op)) {
        repeated.add(op);
        waiting.push(...op.operands.toReversed());
      }
    }
  };
  for (const op of late) for (const user of [op, ...op.nested]) need(user.operands);

  // A test of what crosses anyway is made again too, and so takes no registers.
  for (const value of crossing) {
    const op = value.producer;
    const isAtHand = (operand: Value): boolean => crossing.has(operand) || operand.definedBy(arith.Splat) !== undefined;
    if (!op?.definition.elementwise || elementOf(value.type) !== bool || !op.operands.every(isAtHand)) continue;
    crossing.delete(value);
    need(op.operands);
    repeated.add(op);
  }

  /** Runs the stages that are asked for. The state is the loop's carried values, and then the crossing ones. */
  function step(builder: Builder, state: readonly Value[], counter: Value | undefined, runsLate: boolean): Value[] {
    const incoming = carried.map(({ argument }, at): [Value, Value] => [argument, state[at]]);
    const current = new Map(counter ? [...incoming, [counterOf(loop), counter]] : []);
    const previous = new Map([
      ...incoming,
      ...[...crossing].map((value, at): [Value, Value] => [value, state[carried.length + at]]),
    ]);
    if (runsLate) for (const op of loop.body.operations) if (repeated.has(op)) builder.clone(op, previous);
    for (const op of order) {
      if (late.has(op) ? runsLate : counter) builder.clone(op, late.has(op) ? previous : current);
    }
    const next = carried.map(({ yielded }, at) => {
      if (isLate(yielded)) return runsLate ? (previous.get(yielded) as Value) : state[at];
      return counter ? (current.get(yielded) ?? yielded) : state[at];
    });
    return counter ? [...next, ...[...crossing].map((value) => current.get(value) as Value)] : next;
  }

  const builder = Builder.before(loop);
  const { lower, upper, initial } = loop;
  const rotated = buildIf(
    builder,
    arithmetic(builder).less(lower, upper),
    (inner) => {
      const bounds = {
        lower: arithmetic(inner).add(lower, loop.step),
        upper,
        step: loop.step,
        initial: step(inner, initial, lower, false),
      };
      const steady = buildFor(inner, bounds, (body, counter, state) =>
        step(body, state, counter.named(counterOf(loop).name), true),
      );
      return step(inner, steady.results, undefined, true);
    },
    () => initial,
  );
  loop.replaceWith(...rotated.results);
  return rotated.findAll(flow.For)[0];
}
