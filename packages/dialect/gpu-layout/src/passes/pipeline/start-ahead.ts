/**
 * A result that has been loaded from tensor memory leaves its columns free. So the next iteration's product can start at once, and
 * run beside the arithmetic on this one's, with no more registers and no more columns:
 *
 *   start(i); await(i); arithmetic(i)     →     await(i − 1); start(i); arithmetic(i − 1)
 */
import { arith, carriedBy, type flow, isPure, type Operation, type Value } from "@core/ir";
import { windowOf } from "../../ir/block/memory.ts";
import { isTile } from "../../ir/block/types.ts";
import {
  Await,
  channelOf,
  Ready,
  ReleaseAfterProducts,
  Ring,
  StartDot,
  storageOf,
  Wait,
} from "../../ir/schedule/ops.ts";
import type { Rotation } from "./rotate-loop.ts";
import { releasesAfter } from "./start-products.ts";

/** The releases that come with a product's end. */
export function releasesBy({ next }: Operation): Operation[] {
  return next?.is(ReleaseAfterProducts) ? [next, ...releasesBy(next)] : [];
}

/** The loop's ops that the values need, in this iteration or an earlier one. */
function needsOf(values: readonly Value[], loop: flow.ForOp): Set<Operation> {
  const [reached, carried] = [new Set(values), carriedBy(loop)];
  for (const value of reached) {
    if (value.region !== loop.body) continue;
    const sources =
      value.producer?.operands ?? carried.flatMap(({ argument, yielded }) => (argument === value ? yielded : []));
    for (const source of sources) reached.add(source);
  }
  return new Set([...reached].flatMap(({ producer, region }) => (region === loop.body && producer ? producer : [])));
}

/** For a loop that writes no buffer. */
export function startAhead(loop: flow.ForOp): Rotation | undefined {
  const body = loop.body.operations.slice(0, -1);
  const start = body.find((op) => op.is(StartDot));
  const [wait, ready] = [[...(start?.result.users ?? [])][0], start?.accumulator.definedBy(Ready)];
  if (!start?.result.hasOneUse || !wait.is(Await) || wait.region !== loop.body || ready?.region !== loop.body)
    return undefined;
  if ([start.a, start.b].some(isTile) || start.aScales || !ready.result.hasOneUse) return undefined;
  // The producer fills its slots in order, so each channel must have one to spare.
  if (loop.findAll(Wait).some(({ channel }) => channelOf(channel).depth < 2)) return undefined;

  const feeds = [start.a, start.b].map((factor) => storageOf(windowOf(factor).base).definedBy(Ring)?.channel);
  const waits = body.filter((op) => op.is(Wait) && feeds.includes(op.channel) && op.precedes(start));
  const opening = [...waits, ready, start, ...releasesBy(start)];
  // What is carried on as it came must not lag either.
  const handedOn = carriedBy(loop).flatMap(({ yielded }) => (yielded.producer ? [] : yielded));
  const early = needsOf([...opening.flatMap(({ operands }) => operands), ...handedOn], loop);
  const isScalar = (op: Operation): boolean => isPure(op) && op.regions.length === 0 && !op.results.some(isTile);
  if (![...early].every((op) => op === ready || op.is(arith.Splat) || isScalar(op))) return undefined;
  for (const op of opening) early.add(op);

  const late = body.filter((op) => !early.has(op));
  const loaded = late.indexOf(releasesAfter(wait).at(-1) ?? wait) + 1;
  const order = [...late.slice(0, loaded), ...body.filter((op) => early.has(op)), ...late.slice(loaded)];
  return { order, late: new Set(late) };
}
