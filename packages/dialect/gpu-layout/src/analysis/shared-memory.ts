/** Where everything in shared memory can lie. Buffers whose lives do not overlap take the same bytes. */

import { flow, type Operation, Refusal, type Value } from "@core/ir";
import { Allocate, Copy, Window } from "../ir/block/memory.ts";
import { Barriers, Role } from "../ir/block/roles.ts";
import { layoutOf, sharedType } from "../ir/block/types.ts";
import { kernelOf } from "../ir/kernels.ts";
import { Channel, channelOf, Ring, Slot, Staging } from "../ir/schedule/ops.ts";
import { roundUp } from "../layout/extent.ts";
import { panelsOf, pieceBytes, swizzleRows } from "../layout/shared.ts";
import type { Target } from "../target/target.ts";

/** A swizzle is a function of the address, so a buffer starts where its pattern does. */
function alignmentOf(buffer: Value, target: Target): number {
  const swizzleBytes = panelsOf(layoutOf(buffer), sharedType(buffer).element)?.swizzleBytes ?? 0;
  return Math.max(swizzleBytes * swizzleRows, target.bulkCopies?.sharedAlignment ?? pieceBytes);
}

/** The distance between the slots of a ring, or between staging buffers. */
export const strideOf = (buffer: Value, target: Target): number =>
  roundUp(sharedType(buffer).bytes, alignmentOf(buffer, target));

export interface Claim {
  readonly op: Operation;
  readonly bytes: number;
  readonly alignment: number;
  /** Whether other warps or the bulk engine may use it at any time. */
  readonly lasting: boolean;
}

/** Whether one team goes through the kernel's text, and for one point. */
const runsOnce = (kernel: Operation): boolean =>
  !kernel.attributes.persistent &&
  !kernel.nested.some((op) => op.is(Role) || op.is(Barriers) || (op.is(Channel) && op.transport === "barriers"));

export function claimOf(op: Operation, target: Target): Claim | undefined {
  const buffers = (count: number, lasting: boolean): Claim => ({
    op,
    bytes: count * strideOf(op.result, target),
    alignment: alignmentOf(op.result, target),
    lasting,
  });
  if (op.is(Allocate)) {
    const isHandedOver = (access: Operation): boolean =>
      access.enclosing(Role) !== op.enclosing(Role) || (access.is(Copy) && access.barrier !== undefined);
    return buffers(1, accessesOf(op.result).some(isHandedOver));
  }
  if (op.is(Staging)) return buffers(op.warps * op.buffers, !runsOnce(kernelOf(op)));
  if (op.is(Ring)) return buffers(channelOf(op.channel).depth, channelOf(op.channel).transport === "barriers");
  const count = op.is(Barriers) ? op.count : op.is(Channel) && op.transport === "barriers" ? 2 * op.depth : 0;
  const alignment = target.bulkCopies?.barriers.bytes;
  return count > 0 && alignment ? { op, bytes: count * alignment, alignment, lasting: true } : undefined;
}

/** The ops that touch a buffer, through any slot or window. */
export const accessesOf = (value: Value): Operation[] =>
  [...value.users].flatMap((user) => (user.is(Window) || user.is(Slot) ? accessesOf(user.result) : [user]));

export interface MemoryPlan {
  readonly offsets: ReadonlyMap<Claim, number>;
  /** From when to when each is in use, as places among the kernel's ops. */
  readonly lives: ReadonlyMap<Claim, readonly [number, number]>;
  readonly bytes: number;
}

export function planSharedMemory(kernel: Operation, target: Target): MemoryPlan {
  const operations = kernel.nested;
  const times = new Map(operations.map((op, time) => [op, time]));
  const timeOf = (op: Operation): number => times.get(op) ?? 0;

  /** From the first access to the last, and all through each loop that the buffer outlives. */
  function lifeOf({ op, lasting }: Claim): readonly [number, number] {
    if (lasting) return [0, operations.length];
    const spans = accessesOf(op.result).flatMap((access) => {
      let outermost = access;
      for (let around = access.parent; around && !op.isInside(around); around = around.parent)
        if (around.is(flow.For)) outermost = around;
      return [timeOf(outermost), timeOf(outermost) + outermost.nested.length];
    });
    // A ring's first copies are issued before its loop, from where it is made. The engine reads a staging buffer until the end.
    const [first, last] = [op.is(Ring) ? timeOf(op) : operations.length, op.is(Staging) ? operations.length : 0];
    return [Math.min(...spans, first), Math.max(...spans, last)];
  }

  const claims = operations.flatMap((op) => claimOf(op, target) ?? []);
  const placed: { claim: Claim; life: readonly [number, number]; offset: number }[] = [];
  for (const claim of claims.sort((a, b) => b.alignment - a.alignment || b.bytes - a.bytes)) {
    const life = lifeOf(claim);
    // Roles run side by side, whatever their order in the text.
    const rivals = placed.filter(
      (other) =>
        other.claim.op.enclosing(Role) !== claim.op.enclosing(Role) ||
        (other.life[0] <= life[1] && life[0] <= other.life[1]),
    );
    let offset = 0;
    for (const rival of rivals.sort((a, b) => a.offset - b.offset)) {
      if (offset + claim.bytes > rival.offset)
        offset = Math.max(offset, roundUp(rival.offset + rival.claim.bytes, claim.alignment));
    }
    placed.push({ claim, life, offset });
  }
  return {
    offsets: new Map(placed.map(({ claim, offset }) => [claim, offset])),
    lives: new Map(placed.map(({ claim, life }) => [claim, life])),
    bytes: Math.max(0, ...placed.map(({ claim, offset }) => offset + claim.bytes)),
  };
}

export const kibibytes = (bytes: number): string => `${Math.ceil(bytes / 102.4) / 10} KiB`;

export function refuseTooMuchMemory(plan: MemoryPlan, target: Target, advice?: { op: Operation; text: string }): never {
  const [largest] = [...plan.offsets.keys()].sort((a, b) => b.bytes - a.bytes);
  const reason = `this kernel needs ${kibibytes(plan.bytes)} of shared memory, and ${target.name} has ${kibibytes(target.sharedBytes)}`;
  const text = advice?.text ?? `the largest buffer, made here, takes ${kibibytes(largest.bytes)}; try smaller tiles`;
  throw new Refusal(reason, { location: (advice ?? largest).op.location, notes: [text] });
}
