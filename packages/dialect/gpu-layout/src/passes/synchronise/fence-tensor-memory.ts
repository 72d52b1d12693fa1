/** Finds which uses of tensor memory need a fence or a wait first, by what a warp may have done on any path to them. */
import { constantOf, flow, type Region, type Value } from "@core/ir";
import { AwaitProducts } from "../../ir/block/roles.ts";
import type { Factors } from "../../ir/block/tiles.ts";
import { isTile } from "../../ir/block/types.ts";
import { precautions } from "../../ir/schedule/annotations.ts";
import { Await, Ready, StartDot } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { productBarriers, scaleSlotCount } from "./place-tensor-memory.ts";

/** The first product then leaves out its accumulator, and nothing is stored. */
export function startsAtZero(future: Value): boolean {
  const tile = future.definedBy(Ready)?.tile;
  return tile !== undefined && Object.is(constantOf(tile), 0) && [...future.users].every((user) => user.is(StartDot));
}

/** How many earlier products may be in flight when one starts. */
export const mostAhead = ({ aScales }: Factors): number => (aScales ? scaleSlotCount : productBarriers) - 1;

interface Past {
  readonly inFlight: number;
  /** Whether it has seen a product end since its last fence after a sync, and loaded or stored since its last before one. */
  readonly hasWaited: boolean;
  readonly hasMoved: boolean;
}

const nothing: Past = { inFlight: 0, hasWaited: false, hasMoved: false };

const either = (a: Past, b: Past): Past => ({
  inFlight: Math.max(a.inFlight, b.inFlight),
  hasWaited: a.hasWaited || b.hasWaited,
  hasMoved: a.hasMoved || b.hasMoved,
});

function walk(region: Region, entry: Past): Past {
  let past = entry;
  for (const op of region.operations) {
    const drains = op.is(StartDot) && past.inFlight > mostAhead(op);
    const pending = op.is(Await) || op.is(AwaitProducts) ? op.pending : drains ? mostAhead(op) : undefined;
    if (pending !== undefined) past = { ...past, inFlight: Math.min(past.inFlight, pending), hasWaited: true };
    const moves =
      (op.is(Await) && op.result.users.size > 0) ||
      (op.is(Ready) && !startsAtZero(op.result)) ||
      (op.is(StartDot) && (isTile(op.a) || op.aScales !== undefined));
    const fencesAfter = moves && past.hasWaited;
    if (moves) past = { ...past, hasWaited: false, hasMoved: true };
    if (moves || op.is(StartDot)) precautions.set(op, { fencesAfter, fencesBefore: past.hasMoved, drains });
    if (op.is(StartDot)) past = { ...nothing, inFlight: past.inFlight + 1 };
    else if (op.is(flow.For))
      for (let before = ""; before !== JSON.stringify(past); ) {
        before = JSON.stringify(past);
        past = either(past, walk(op.body, past));
      }
    else if (op.is(flow.If)) past = op.regions.map((side) => walk(side, past)).reduce(either);
    else for (const inner of op.regions) walk(inner, nothing);
  }
  return past;
}

export const fenceTensorMemory: ProgramPass = {
  name: "fence-tensor-memory",
  run: (program, { target }) => target.tensorMemory && void walk(program.body, nothing),
};
