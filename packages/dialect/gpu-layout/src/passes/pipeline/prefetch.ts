/**
 * Where the same warps copy and compute, each iteration issues the copies of a later one. With a depth of 3:
 *
 *   produce(0); produce(1)
 *   for k:  wait(k); produce(k + 2); consume(k)
 *
 * A turn past the loop's end copies nothing but is still committed, so that a wait can count groups.
 *
 * With a stage in registers, a turn only deposits what was loaded for it. With one slot:
 *
 *   load(0)
 *   for k:  deposit(k); wait(k); load(k + 1); consume(k)
 *
 * The load comes after the iteration's barriers, which may wait for all of a warp's loads.
 */

import {
  arithmetic,
  Builder,
  buildFor,
  buildIf,
  counterOf,
  elementOf,
  flow,
  i32,
  type Operation,
  type OpOf,
  type Value,
} from "@core/ir";
import { backwardSlice } from "../../analysis/dependence.ts";
import { type ChannelCopy, copiesOf, stagedType } from "../../analysis/register-stage.ts";
import { Gather, Load } from "../../ir/block/memory.ts";
import { teamOf } from "../../ir/block/roles.ts";
import type { TileType } from "../../ir/block/types.ts";
import { loadsAhead } from "../../ir/schedule/annotations.ts";
import {
  Acquire,
  Advance,
  Barrier,
  Channel,
  type ChannelOp,
  Commit,
  CopyAsync,
  Deposit,
  type GatherAsync,
  Release,
  Wait,
} from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

type Issue = (builder: Builder, copy: Operation, mapping: Map<Value, Value>) => void;

function prefetchChannel({ result: channel, depth, inRegisters }: ChannelOp, target: Target): void {
  const users = [...channel.users];
  const [wait] = users.filter((op) => op.is(Wait));
  const [commit] = users.filter((op) => op.is(Commit));
  const loop = wait.parent as flow.ForOp;
  const copies = copiesOf(channel).sort((a, b) => (a.precedes(b) ? -1 : 1));
  const isCopy = (op: Operation): boolean => copies.some((copy) => copy === op);
  const inputs = backwardSlice(
    copies.flatMap((copy) => copy.operands),
    loop,
  );
  const repeated = loop.body.operations.filter(
    (op) => isCopy(op) || (!op.is(flow.Read) && op.results.some((result) => inputs.has(result))),
  );
  const before = Builder.before(loop);
  const staged = (inRegisters ? copies : []).map((copy) => {
    const type = stagedType(copy, teamOf(loop).warps, target);
    const variable = before.value(flow.Variable, { initial: arithmetic(before).number(0, type) });
    return { copy, type, variable: variable.named("staged") };
  });

  /** Does `issue` for each copy, with its operands as they are in another iteration, if there is that iteration. */
  function inIteration(builder: Builder, counter: Value, position: Value, issue: Issue): void {
    buildIf(builder, arithmetic(builder).less(counter, loop.upper), (inner) => {
      const mapping = new Map([
        [counterOf(loop), counter],
        [wait.position, position],
      ]);
      for (const op of repeated) {
        if (isCopy(op)) issue(inner, op, mapping);
        else inner.clone(op, mapping);
      }
    });
  }

  function load(builder: Builder, counter: Value, position: Value): void {
    if (!inRegisters) return;
    inIteration(builder, counter, position, (inner, op, mapping) => {
      const [{ copy, type, variable }] = staged.filter(({ copy }) => copy === op);
      inner.create(flow.Write, { variable, value: loadFor(inner, copy, type, mapping) });
    });
  }

  function produce(builder: Builder, counter: Value, position: Value): void {
    builder.create(Acquire, { channel, position });
    inIteration(builder, counter, position, (inner, op, mapping) => {
      const held = staged.find(({ copy }) => copy === op);
      if (!held) return void inner.clone(op, mapping);
      const value = inner.value(flow.Read, { variable: held.variable });
      const slot = mapping.get(held.copy.target) ?? held.copy.target;
      inner.insert(Deposit.create({ value, target: slot, channel, position }, undefined, op.location));
    });
    builder.clone(commit, new Map([[wait.position, position]]));
  }

  const loadNext = (builder: Builder, counter: Value, position: Value): void =>
    load(builder, arithmetic(builder).add(counter, loop.step), position);

  const top = Builder.after(wait.position.producer as Operation);
  load(before, loop.lower, arithmetic(before).number(0, i32));
  if (depth === 1) {
    produce(top, counterOf(loop), wait.position);
    top.insert(wait);
    if (inRegisters) top.create(Barrier, {});
    loadNext(top, counterOf(loop), wait.position);
  } else {
    buildFor(before, { upper: depth - 1, unroll: depth - 1 }, (inner, turn) => {
      const { add, mul, cast } = arithmetic(inner);
      const [counter, position] = [
        add(loop.lower, mul(cast(turn, elementOf(loop.step.type)), loop.step)),
        cast(turn, i32),
      ];
      produce(inner, counter, position);
      loadNext(inner, counter, position);
    });
    const variable = before.value(flow.Variable, { initial: arithmetic(before).number(depth - 1, i32) }).named("ahead");
    const { add, mul } = arithmetic(top);
    top.insert(wait);
    const position = top.value(flow.Read, { variable });
    const counter = add(counterOf(loop), mul(loop.step, depth - 1));
    produce(top, counter, position);
    loadNext(top, counter, position);
    top.create(flow.Write, { variable, value: top.value(Advance, { channel, position }) });
  }
  // The barrier that the next acquire needs does all that a release would.
  for (const op of users) if (isCopy(op) || op.is(Acquire) || op.is(Commit) || op.is(Release)) op.erase();
}

export const prefetch: ProgramPass = {
  name: "prefetch",
  run(program, { target }) {
    for (const channel of program.findAll(Channel))
      if (channel.transport === "groups") prefetchChannel(channel, target);
  },
};

/** The first half of a copy. `mapping` gives its operands as they are where `builder` stands. */
export function loadFor(builder: Builder, copy: ChannelCopy, type: TileType, mapping: Map<Value, Value>): Value {
  const load = copy.is(CopyAsync)
    ? Load.create({ window: mapping.get(copy.source) ?? copy.source, fill: copy.fill }, [type], copy.location)
    : Gather.create({ ...copy.attributes, ...mappedIndices(copy, mapping) }, undefined, copy.location);
  return loadsAhead.set(builder.insert(load), true).result;
}

function mappedIndices({ base, mask, indices }: OpOf<typeof GatherAsync>, mapping: Map<Value, Value>) {
  const mapped = (value: Value): Value => mapping.get(value) ?? value;
  return { base, mask: mapped(mask), indices: indices.map(mapped) };
}
