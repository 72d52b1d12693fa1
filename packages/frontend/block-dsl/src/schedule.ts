/** The words by which an author takes the schedule over: roles, buffers, barriers, and copies that only start. */
import { type DType, Refusal, refuse, type Value } from "@core/ir";
import * as block from "@dialect/gpu-layout/block";
import {
  callUsers,
  checkDType,
  checkOptions,
  checkShape,
  copyWindows,
  currentTrace,
  entryPoints,
  here,
  type Index,
  indexOf,
  option,
  type Shape,
  sharedBuffer,
  sharedLayout,
  View,
} from "@frontend/tracer";
import * as z from "zod";

function requireOwnGrid(word: string): void {
  const { owner } = currentTrace().scope.region;
  if (!owner.is(block.Grid)) refuse(`${word} stands directly in a grid`, "move it out of every loop, branch and role");
  const reason = block.whyNoStatedSchedule(owner);
  if (reason) refuse(`${word} cannot stand here: ${reason}`, "launch fewer programs, and loop over the tiles in each");
}

export interface RoleOptions {
  readonly warps: number;
  /** For each thread. Left out, a role that only copies gets few, and the others share the rest. */
  readonly registers?: number;
}

const roleOptions = z.strictObject({ warps: z.int().min(1).max(32), registers: option.count });

/** Has some warps of their own run `body`, beside the grid's other roles. */
export function role(options: RoleOptions, body: () => void): void {
  const fields = checkOptions(roleOptions, options, "a role");
  if (typeof body !== "function") refuse("write B.role({ warps }, () => { … })");
  requireOwnGrid("a role");
  const region = here().create(block.Role, fields).body;
  currentTrace().within({ region, kind: "role" }, () => callUsers("a role", body));
}

/** For a traced program, whose grids are complete. */
export function checkRoles(program: block.ProgramOp): void {
  for (const grid of program.findAll(block.Grid)) {
    const stray = block.strayBesideRoles(grid);
    if (stray) throw new Refusal(stray.reason, { location: stray.op.location, notes: ["move this into a role"] });
  }
}

const sharedOptions = z.strictObject({ layout: z.string().optional() });

/** A buffer in shared memory, with undefined contents. Unless its layout is stated, it gets one that suits its readers. */
export function shared(dtype: DType, shape: Shape, options: { readonly layout?: string } = {}): View {
  const { layout } = checkOptions(sharedOptions, options, "a shared buffer");
  const buffer = sharedBuffer(checkDType(dtype), checkShape(shape));
  const stored = buffer.base.type as block.SharedType;
  if (layout !== undefined)
    buffer.base.type = new block.SharedType(stored.element, stored.shape, sharedLayout(layout, stored.shape));
  return new View(buffer);
}

/** One barrier in shared memory. Its phases are counted from 0. */
export class Barrier {
  readonly #barrier: Value;

  /** @internal */
  constructor(barrier: Value) {
    this.#barrier = barrier;
  }

  /** Arrives once for the whole role, after all that its threads did before. */
  arrive(): void {
    here().create(block.Arrive, { barrier: this.#barrier });
  }

  /** Waits until `phase` has ended, which must be the current phase or the one before. Phase −1 has ended at the start. */
  wait(phase: Index): void {
    here().create(block.WaitForPhase, { barrier: this.#barrier, phase: indexOf(phase) });
  }

  /** Starts a copy from a tensor to a shared buffer. The current phase, at which this role is yet to arrive, lasts until it lands. */
  copy(source: View, target: View): void {
    const areViews = source instanceof View && target instanceof View;
    const { source: from, target: to } = (areViews && copyWindows(source.toPlacement(), target.toPlacement())) || {};
    if (!(from && to && block.isGlobal(from) && !block.isGlobal(to)))
      refuse("this copies a block of a tensor to a shared buffer", "write barrier.copy(descriptor.at(origin), buffer)");
    if (!block.windowType(from).equals(block.windowType(to)))
      refuse(`${source} cannot be copied to ${target} as it is`);
    here().create(block.Copy, { source: from, target: to, barrier: this.#barrier });
  }
}

/** A row of barriers in shared memory, such as one for each slot of a ring. */
export class Barriers {
  readonly #barriers: Value;

  /** @internal */
  constructor(barriers: Value) {
    this.#barriers = barriers;
  }

  /** The number is taken modulo their count, so a ring's turn can be given as it is. */
  at(number: Index): Barrier {
    return new Barrier(here().value(block.BarrierAt, { barriers: this.#barriers, number: indexOf(number) }));
  }
}

for (const { prototype } of [Barrier, Barriers]) entryPoints(prototype);

const barrierOptions = z.strictObject({
  /** How many arrivals end a phase. */
  arrivals: z.int().min(1).max(1024).default(1),
});

export function barriers(count: number, options: { readonly arrivals?: number } = {}): Barriers {
  if (!Number.isInteger(count) || count < 1 || count > 1024)
    refuse("the count of barriers is a JavaScript number from 1 to 1024");
  const fields = { count, ...checkOptions(barrierOptions, options, "B.barriers") };
  requireOwnGrid("B.barriers");
  return new Barriers(here().value(block.Barriers, fields).named("barriers"));
}

/** Waits until at most the role's latest `pending` started products still read their operands. */
export function awaitDots(pending = 0): void {
  if (!Number.isInteger(pending) || pending < 0 || pending > 7)
    refuse("up to 7 products may stay in flight, stated as a JavaScript number");
  here().create(block.AwaitProducts, { pending });
}
