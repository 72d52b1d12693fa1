/** Rewrites each launch from what a block does to what one thread does. */

import {
  arith,
  arithmetic,
  Builder,
  buildFor,
  buildIf,
  counterOf,
  flow,
  i32,
  type Operation,
  promoteVariables,
  type Region,
  Value,
} from "@core/ir";
import { dependsOnPriorLaunch } from "../../analysis/dependence.ts";
import { claimOf } from "../../analysis/shared-memory.ts";
import { isGlobal, Load } from "../../ir/block/memory.ts";
import { Barriers, Role, type RoleOp } from "../../ir/block/roles.ts";
import { launchesOf } from "../../ir/kernels.ts";
import { tensorMemoryOf } from "../../ir/schedule/annotations.ts";
import { Bounded, BulkStore, Channel, Rank, Ring, Staging, SumsRing } from "../../ir/schedule/ops.ts";
import { Barrier, Descriptor, Id, type LaunchOp, SyncWarp } from "../../ir/thread/ops.ts";
import { type SharedSymbol, sharedSymbols } from "../../ir/thread/symbols.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { barrierRules, initialiseStated } from "./rules/barrier-rules.ts";
import { bulkEngine, bulkRules, inOneLane, rankOf } from "./rules/bulk-rules.ts";
import { channelRules } from "./rules/channel-rules.ts";
import { initialiseBarriers } from "./rules/channel-setup.ts";
import { checkRule } from "./rules/check-rule.ts";
import { Context, type Rule, rule, threadType } from "./rules/context.ts";
import { indexedRules } from "./rules/indexed-rules.ts";
import { memoryRules } from "./rules/memory-rules.ts";
import { productRules } from "./rules/product-rules.ts";
import { tileRules } from "./rules/tile-rules.ts";
import {
  allocateTensorMemory,
  findShare,
  freeTensorMemory,
  initialiseProductBarriers,
  tensorMemoryRules,
} from "./tensor-memory/group-rules.ts";
import { issuerRules } from "./tensor-memory/issuer-rules.ts";
import { sumsRules } from "./tensor-memory/sums-rules.ts";

/** Gives each of `values` its share of `parts`, as many as `counts` says. */
function distribute(
  context: Context,
  values: readonly Value[],
  parts: readonly Value[],
  counts: readonly number[],
): void {
  let taken = 0;
  for (const [at, value] of values.entries()) {
    context.set(value, parts.slice(taken, taken + counts[at]));
    taken += counts[at];
  }
}

/** Lowers a region's ops, and gives the parts of each value that it yields. */
function lowerRegion(
  region: Region,
  builder: Builder,
  context: Context,
  operations = region.operations,
): (readonly Value[])[] {
  for (const op of operations) {
    if (op.is(flow.Yield)) return op.values.map((value) => context.parts(value));
    builder.location = op.location;
    const lowered = ruleFor(op, context.target).lower(op, builder, context);
    if (lowered !== undefined) context.set(op.result, lowered instanceof Value ? [lowered] : (lowered as Value[]));
  }
  return [];
}

/** Arithmetic is the same on a thread's registers as on the tile. */
const unchanged: Rule = {
  root: arith.Constant,
  lower(op, builder, context) {
    const copy = builder.clone(op, new Map(op.operands.map((operand) => [operand, context.get(operand)])));
    copy.result.type = threadType(op.result);
    return copy.result;
  },
};

const controlRules: readonly Rule[] = [
  rule(flow.For, (loop, builder, context) => {
    const [lower, upper, step] = [loop.lower, loop.upper, loop.step].map((bound) => context.get(bound));
    const initial = loop.initial.map((value) => context.parts(value));
    const counts = initial.map(({ length }) => length);
    const lowered = buildFor(
      builder,
      { lower, upper, step, initial: initial.flat(), unroll: loop.unroll, guarded: loop.guarded },
      (inner, counter, carried) => {
        context.set(counterOf(loop), [counter]);
        distribute(context, loop.body.arguments.slice(1), carried, counts);
        return lowerRegion(loop.body, inner, context).flat();
      },
    );
    distribute(context, loop.results, lowered.results, counts);
  }),
  rule(flow.If, (branch, builder, context) => {
    let counts: number[] = [];
    const side =
      (region: Region) =>
      (inner: Builder): Value[] => {
        const yielded = lowerRegion(region, inner, context);
        counts = yielded.map(({ length }) => length);
        // One lane issues a bulk store. Unless the others meet it here, ptxas takes the branch's results to differ among the lanes.
        if (yielded.length > 0 && region.operations.some((op) => op.is(BulkStore))) inner.create(SyncWarp, {});
        return yielded.flat();
      };
    const lowered = buildIf(builder, context.get(branch.condition), side(branch.whenTrue), side(branch.whenFalse));
    distribute(context, branch.results, lowered.results, counts);
  }),
  rule(Bounded, ({ value }, _, context) => context.get(value)),
  rule(Rank, (_, builder, context) => rankOf(builder, context)),
  // These have become offsets, which the ops that use them read.
  rule(Channel, () => []),
  rule(Ring, () => []),
  rule(Staging, ({ offset = 0 }, builder) => arithmetic(builder).number(offset, i32)),
];

const rules = new Map(
  [
    ...controlRules,
    ...memoryRules,
    ...indexedRules,
    ...tileRules,
    ...productRules,
    ...channelRules,
    ...issuerRules,
    ...sumsRules,
    ...bulkRules,
    ...barrierRules,
    checkRule,
  ].map((entry) => [entry.root, entry]),
);

const inTensorMemory = new Map(tensorMemoryRules.map((entry) => [entry.root, entry]));

const ruleFor = ({ definition }: Operation, { tensorMemory }: Target): Rule =>
  (tensorMemory && inTensorMemory.get(definition)) ?? rules.get(definition) ?? unchanged;

function lowerWork(builder: Builder, context: Context, operations: readonly Operation[]): void {
  lowerRegion(context.launch.body, builder, context, [...operations]);
  // Shared memory must outlast the stores that still read it.
  if (operations.some((op) => op.is(BulkStore) || op.findAll(BulkStore).length > 0)) {
    inOneLane(builder, context, "each", (inner) => bulkEngine(context.target).waitForStores(inner, 0));
  }
}

/** Initialises the block's barriers before any warp of the cluster can use one. Gives the region of the thread that does. */
function setUpBarriers(builder: Builder, whole: Context, operations: readonly Operation[]): Region | undefined {
  const { target, launch } = whole;
  const channels = operations.filter((op) => op.is(Channel)).filter(({ transport }) => transport === "barriers");
  const stated = operations.filter((op) => op.is(Barriers));
  if (channels.length + stated.length === 0 && !tensorMemoryOf.of(launch)) return undefined;
  const { barriers, cluster } = bulkEngine(target);
  let setup: Region | undefined;
  inOneLane(builder, whole, "first", (inner) => {
    for (const channel of channels) initialiseBarriers(inner, whole, channel);
    for (const op of stated) initialiseStated(inner, target, op);
    initialiseProductBarriers(inner, whole);
    barriers.publish(inner);
    setup = inner.region;
  });
  allocateTensorMemory(builder, whole);
  // Nothing else has been written yet, but for the address of any tensor memory.
  if (launch.cluster > 1) cluster.sync(builder, !tensorMemoryOf.of(launch));
  else builder.create(Barrier, { id: 0, warps: launch.warps });
  return setup;
}

/** Sends each warp to its role, of some that are listed from the last warps to the first. `end` is where theirs end. */
function lowerRoles(
  builder: Builder,
  whole: Context,
  [role, ...earlier]: readonly RoleOp[],
  shared: readonly Operation[],
  end: number,
): void {
  const { target, launch, lane, warp } = whole;
  const { firstWarp = 0, warps, registers } = role;
  const play = (inner: Builder): void => {
    if (registers)
      bulkEngine(target).handOver.set(inner, registers, registers > (launch.registers ?? 0) ? "grow" : "shrink");
    const { sub, less, all } = arithmetic(inner);
    const own = sub(warp, firstWarp);
    buildIf(inner, all([firstWarp + warps < end ? less(own, warps) : undefined]), (working) => {
      const context = new Context(target, launch, warps, lane, own);
      findShare(working, context, role);
      lowerWork(working, context, [...shared, ...role.body.operations]);
    });
  };
  if (earlier.length === 0) play(builder);
  else
    buildIf(builder, arithmetic(builder).lessEqual(firstWarp, warp), play, (inner) =>
      lowerRoles(inner, whole, earlier, shared, firstWarp),
    );
}

function prefetchDescriptors(setup: Region, { launch, target }: Context): void {
  const descriptors = new Map(
    launch.region.operations.flatMap((op) =>
      op.is(Descriptor) ? [[`${op.tensor.id} ${op.axes} ${op.box}`, op.result] as const] : [],
    ),
  );
  for (const descriptor of descriptors.values()) {
    if ([...descriptor.users].some((user) => user.isInside(launch)))
      bulkEngine(target).prefetch(Builder.atStart(setup), descriptor);
  }
}

/** A channel's barriers are two lists, which are named after its first buffer. */
function symbolsOf(op: Operation, target: Target): SharedSymbol[] {
  const [{ bytes = 0 } = {}, offset] = [claimOf(op, target), Number(op.attributes.offset)];
  if (bytes === 0) return [];
  if (!op.is(Channel)) return [{ name: op.result.name ?? (op.is(Barriers) ? "barriers" : "buffer"), offset, bytes }];
  const stem = [...op.result.users].find((user) => user.is(Ring) || user.is(SumsRing))?.result.name ?? "slot";
  return ["full", "empty"].map((state, at) => ({
    name: `${stem}_${state}`,
    offset: offset + (at * bytes) / 2,
    bytes: bytes / 2,
  }));
}

function lowerLaunch(launch: LaunchOp, target: Target): void {
  sharedSymbols.set(
    launch,
    launch.nested.flatMap((op) => symbolsOf(op, target)),
  );
  const original = launch.body.operations;
  const builder = Builder.atEnd(launch.body);
  const [lane, warp] = (["lane", "warp"] as const).map((of) => builder.value(Id, { of }).named(of));
  const whole = new Context(target, launch, launch.warps, lane, warp);
  const setup = setUpBarriers(builder, whole, original);
  findShare(builder, whole, launch);

  const roles = original.filter((op) => op.is(Role)).sort((a, b) => (b.firstWarp ?? 0) - (a.firstWarp ?? 0));
  const shared = original.filter((op) => !op.is(Role));
  const wait = launch.early && roles.length === 0 ? Math.max(0, shared.findIndex(dependsOnPriorLaunch)) : 0;
  const ahead = shared.slice(0, wait);
  lowerRegion(launch.body, builder, whole, ahead);
  // Launches that load weights ahead come in runs, and the next has as much to gain. Blocks that would only wait get in the way.
  if (launch.early)
    target.awaitPriorLaunch?.(
      builder,
      ahead.some((op) => op.is(Load) && isGlobal(op.window)),
    );
  if (roles.length > 0) lowerRoles(builder, whole, roles, shared, launch.warps);
  else lowerWork(builder, whole, shared.slice(wait));
  freeTensorMemory(builder, whole);
  // No block may leave while another can still arrive at its barriers. A pair has just met.
  if (launch.cluster > 1 && !tensorMemoryOf.of(launch)?.paired) bulkEngine(target).cluster.sync(builder);
  if (setup) prefetchDescriptors(setup, whole);
  for (const op of original) op.erase();
  if (tensorMemoryOf.of(launch)) promoteVariables(launch);
}

export const lowerToThreads: ProgramPass = {
  name: "lower-to-threads",
  run(program, { target }) {
    for (const launch of launchesOf(program)) lowerLaunch(launch, target);
  },
};
