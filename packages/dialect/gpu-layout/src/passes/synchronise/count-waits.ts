/** A unit can wait only for all but its N latest products, so each wait needs the least number started since its own. */

import { carriedBy, flow, type Region, type Value } from "@core/ir";
import { AwaitProducts } from "../../ir/block/roles.ts";
import { Await, StartDot } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";

/** For each future that may be in flight, the fewest products that have started after it. */
type Ages = Map<Value, number>;

function meet(...paths: readonly Ages[]): Ages {
  const met: Ages = new Map();
  for (const [future, age] of paths.flatMap((ages) => [...ages]))
    met.set(future, Math.min(age, met.get(future) ?? age));
  return met;
}

/** The ages once `from` have been handed on as `to`. */
function renamed(ages: Ages, from: readonly Value[], to: readonly Value[]): Ages {
  const next = new Map(ages);
  for (const [at, value] of to.entries()) {
    const age = ages.get(from[at]);
    if (age === undefined) next.delete(value);
    else next.set(value, age);
  }
  return next;
}

function walk(region: Region, entry: Ages): Ages {
  let ages = entry;
  for (const op of region.operations) {
    if (op.is(StartDot)) {
      ages = new Map([...ages].map(([future, age]) => [future, age + 1])).set(op.result, 0);
    } else if (op.is(Await)) {
      const pending = ages.get(op.future);
      op.update({ pending });
      if (pending !== undefined) ages = new Map([...ages].filter(([, age]) => age < pending));
    } else if (op.is(AwaitProducts)) {
      ages = new Map([...ages].filter(([, age]) => age < op.pending));
    } else if (op.is(flow.For)) {
      const args = carriedBy(op).map(({ argument }) => argument);
      let top = renamed(ages, op.initial, args);
      for (let before: Ages | undefined; !before || [...top].some(([future, age]) => before?.get(future) !== age); ) {
        before = top;
        top = meet(top, renamed(walk(op.body, top), op.body.terminator.operands, args));
      }
      ages = renamed(top, args, op.results);
    } else if (op.is(flow.If)) {
      ages = meet(...op.regions.map((branch) => renamed(walk(branch, ages), branch.terminator.operands, op.results)));
    } else {
      for (const inner of op.regions) walk(inner, new Map());
    }
  }
  return ages;
}

export const countWaits: ProgramPass = { name: "count-waits", run: (program) => void walk(program.body, new Map()) };
