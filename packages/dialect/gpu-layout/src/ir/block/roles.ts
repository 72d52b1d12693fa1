/** A schedule that the author states: warps with roles of their own, and the barriers by which they hand buffers over. */
import {
  attribute,
  CompoundType,
  defineOp,
  effectsOf,
  flow,
  i32,
  i64,
  index,
  type Operation,
  type OpOf,
  ordered,
  type TermSyntax,
  type Value,
} from "@core/ir";
import { Grid, type GridOp, Program } from "./program.ts";
import { isTile } from "./types.ts";

const { count, integer, optional } = attribute;

/** Each role needs a hardware barrier of its own, and one more is the whole block's. */
const mostRoles = 15;

/** Some op of a grid with roles that may not stand where it does, and why. */
export function strayBesideRoles(grid: Operation): { readonly op: Operation; readonly reason: string } | undefined {
  const operations = grid.regions[0].operations;
  const roles = operations.filter((op) => op.is(Role));
  if (roles.length > mostRoles) return { op: roles[mostRoles], reason: `a grid has at most ${mostRoles} roles` };
  const acts = (op: Operation): boolean =>
    op.is(flow.Variable) ||
    op.results.some(isTile) ||
    (!op.is(Barriers) && effectsOf(op).some(({ kind }) => kind === "write" || kind === "order"));
  const outside = operations.flatMap((op) => (roles.length === 0 || op.is(Role) ? [] : [op, ...op.nested]));
  const op = outside.find(
    (other) => acts(other) || (effectsOf(other).some(({ kind }) => kind === "read") && roles[0].precedes(other)),
  );
  return op && { op, reason: "beside its roles a grid only computes scalars, and makes buffers and barriers" };
}

/** Barriers count their phases from the start of a block, and only one block's arrivals. */
export function whyNoStatedSchedule({ persistent, cluster = 1 }: GridOp): string | false {
  return (
    (persistent === true || cluster > 1) && "a grid with stated roles or barriers is neither persistent nor in clusters"
  );
}

/** Later passes put roles and barriers of their own in a launch, or mark them. */
function checkPlace({ parent, attributes }: Operation): string | false {
  if (parent?.is(Grid)) return !attributes.joinsCluster && whyNoStatedSchedule(parent);
  return !parent?.parent?.is(Program) && "it stands directly in a grid";
}

/**
 * What some of a block's warps do. A grid's roles run side by side, and its own count of warps then says nothing. They
 * share scalars, buffers and barriers, but no tiles.
 */
export const Role = defineOp("block.role", {
  boundary: true,
  attributes: {
    warps: count,
    /** How many each of its threads has, once the roles have handed theirs over. */
    registers: optional(count),
    /** Set once the roles are placed. Warps between one role and the next only hand over their registers. */
    firstWarp: optional(integer),
  },
  regions: ["body"],
  verify: (op): string | false | undefined =>
    checkPlace(op) || (op.parent?.is(Grid) && strayBesideRoles(op.parent)?.reason),
  effects: ordered,
});
export type RoleOp = OpOf<typeof Role>;

/** Warps that do the same thing, and hold tiles together. */
export type TeamOp = GridOp | RoleOp;

export function teamOf(op: Operation): TeamOp {
  const team = op.enclosing(Role) ?? op.enclosing(Grid);
  if (!team) throw new TypeError(`${op.name} is in no grid`);
  return team;
}

export const teamsOf = (program: Operation): TeamOp[] =>
  program.findAll(Grid).flatMap((grid): TeamOp[] => {
    const roles = grid.findAll(Role);
    return roles.length > 0 ? roles : [grid];
  });

class BarriersType extends CompoundType {
  protected print(): string {
    return "barriers<>";
  }
}

class BarrierType extends CompoundType {
  protected print(): string {
    return "barrier<>";
  }
}

export const barrierTerms: Readonly<Record<string, TermSyntax>> = {
  barriers: () => new BarriersType(),
  barrier: () => new BarrierType(),
};

/** Barriers in shared memory. Each goes through phases, counted from 0, and one ends after `arrivals` arrivals. */
export const Barriers = defineOp("block.barriers", {
  attributes: {
    count,
    arrivals: count,
    /** Whether they are the compiler's own, at which the blocks of a cluster meet. */
    joinsCluster: optional(attribute.boolean),
    /** Where they are in shared memory, once that is planned. */
    offset: optional(integer),
  },
  results: () => [new BarriersType()],
  verify: checkPlace,
  effects: ordered,
});
export type BarriersOp = OpOf<typeof Barriers>;

/** An index, or what one is narrowed to. */
const isCounter = ({ type }: Value): boolean => type === index || type === i32 || type === i64;

/** The barrier with that number, taken modulo their count. */
export const BarrierAt = defineOp("block.barrier_at", {
  operands: { barriers: "one", number: "one" },
  results: () => [new BarrierType()],
  verify: ({ barriers, number }) =>
    !(barriers.definedBy(Barriers) && isCounter(number)) && "it takes block.barriers and one index, i32 or i64",
});

export const checkBarrier = (barrier: Value): string | false =>
  !barrier.definedBy(BarrierAt) && "its barrier comes straight from block.barrier_at";

/** One arrival for the whole team, after all that any of its threads did before. It hands over any buffer at all. */
export const Arrive = defineOp("block.arrive", {
  operands: { barrier: "one" },
  verify: ({ barrier }) => checkBarrier(barrier),
  effects: () => [{ kind: "write" }],
});

/** Waits while the barrier is in a phase with the parity of `phase`. So phase −1 has ended at the start. */
export const WaitForPhase = defineOp("block.wait_for_phase", {
  operands: { barrier: "one", phase: "one" },
  verify: ({ barrier, phase }) => checkBarrier(barrier) || (!isCounter(phase) && "its phase is one index, i32 or i64"),
  effects: () => [{ kind: "write" }],
});

/** Waits until, of the products that the team has only started, at most the latest `pending` are in flight. */
export const AwaitProducts = defineOp("block.await_products", { attributes: { pending: integer }, effects: ordered });
