/** Decides which groups share a launch, and so become one kernel with several results. */
import { arith, type Operation, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import { rowLength } from "../analysis/reads.ts";
import { Call, Cumsum, type GraphOp, isProduct, Reduce, type ReduceOp, Scatter, standsAlone } from "../dialect/ops.ts";
import { sizeOfArray } from "../dialect/types.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { branchSize, codeSizeOfAll, largestKernel } from "./code-size.ts";
import type { Group } from "./groups.ts";

export interface Launch {
  readonly roots: readonly Value[];
  readonly members: ReadonlySet<Operation>;
  readonly buffers: ReadonlySet<Value>;
  /** Its threads need nothing of each other. It may hold scatters that replace rows where they lie. */
  readonly isPointwise: boolean;
  /** Of a launch that reduces rows, and has no other schedule: any of its reductions. */
  readonly reduction?: ReduceOp;
  /** Of a launch whose results have one element for each row that it reduces: any of its reductions. */
  readonly totals?: ReduceOp;
}

const hasOwnSchedule = (op: Operation): boolean => standsAlone(op) || isProduct(op) || op.is(Cumsum) || op.is(Scatter);

function launchOf({ root, members }: Group): Launch {
  const buffers = [...members]
    .flatMap(({ operands }) => operands)
    .filter(({ producer }) => !producer || !members.has(producer));
  const call = root.definedBy(Call);
  const replacesInPlace = (op: Operation): boolean =>
    op.is(Scatter) && op.kind === "replace" && buffers.includes(op.table);
  const isPointwise = [...members].every((op) => replacesInPlace(op) || !(hasOwnSchedule(op) || op.is(Reduce)));
  const reduction = [...members].some(hasOwnSchedule) ? undefined : [...members].find((op) => op.is(Reduce));
  const totals = reduction && sizeOfArray(reduction.result) === sizeOfArray(root) ? reduction : undefined;
  return { roots: call?.results ?? [root], members, buffers: new Set(buffers), isPointwise, reduction, totals };
}

const joined = (first: Launch, next: Launch): Launch => ({
  ...first,
  roots: [...first.roots, ...next.roots],
  members: new Set([...first.members, ...next.members]),
  buffers: new Set([...first.buffers, ...next.buffers].filter((buffer) => !first.roots.includes(buffer))),
});

const codeSizeOfLaunch = ({ roots, members }: Launch): number => branchSize * roots.length + codeSizeOfAll(members);

/** Whether a launch only does arithmetic on each element of what another gives, as the rounded copy of an output does. */
const follows = ({ roots, members, buffers }: Launch, earlier: Launch): boolean =>
  [...members].every((op) => op.definition.elementwise || op.is(arith.Splat)) &&
  earlier.roots.every((given) => !(given.definedBy(Scatter) && buffers.has(given))) &&
  roots.every((root) => earlier.roots.some((given) => buffers.has(given) && sizeOfArray(given) === sizeOfArray(root)));

/** Whether both give whole rows, which are of one length. */
const haveLikeRows = (first: Launch, next: Launch): boolean =>
  !first.totals &&
  !next.totals &&
  !!first.reduction &&
  !!next.reduction &&
  rowLength(first.reduction) === rowLength(next.reduction);

/** Neighbours that read one buffer share a launch, as the rotations of queries and of keys do, with or without a norm of each head. */
function sharingLaunches(launches: readonly Launch[], fixed: ReadonlySet<Value>): Launch[] {
  const mayShare = (last: Launch, next: Launch): boolean => {
    if (!(last.isPointwise && next.isPointwise) && !haveLikeRows(last, next)) return false;
    if (codeSizeOfLaunch(last) + codeSizeOfLaunch(next) > largestKernel) return false;
    if (last.roots.some((root) => next.buffers.has(root))) return next.isPointwise && follows(next, last);
    return [...next.buffers].some((buffer) => !fixed.has(buffer) && last.buffers.has(buffer));
  };
  const shared: Launch[] = [];
  for (const next of launches) {
    const at = shared.findLastIndex(({ roots }) => !fixed.has(roots[0]));
    const last = shared[at];
    if (!last || !mayShare(last, next)) {
      shared.push(next);
      continue;
    }
    shared.splice(at, 1);
    shared.push(joined(last, next));
  }
  return shared;
}

/** A thread reduces a shorter row by itself, which it would no longer do for two reductions. */
const shortestShared = 64;
/** How many launches a reduction may move ahead of. */
const reach = 3;

/**
 * Totals of the same rows share a launch, which then reads those once, as for a least and a greatest element. And the launch that
 * gives one number also gives the numbers that follow from it.
 */
function sharingTotals(launches: readonly Launch[], fixed: ReadonlySet<Value>): Launch[] {
  const feeds = ({ roots }: Launch, { buffers }: Launch): boolean => roots.some((root) => buffers.has(root));
  const mayShare = (earlier: Launch, next: Launch): boolean => {
    const { totals } = earlier;
    if (!totals || codeSizeOfLaunch(earlier) + codeSizeOfLaunch(next) > largestKernel) return false;
    if ([earlier, next].some(({ roots }) => fixed.has(roots[0]))) return false;
    const rows = sizeOfArray(totals.result);
    const isAlike = next.totals !== undefined && rowLength(next.totals) === rowLength(totals);
    if (sizeOfArray(next.roots[0]) !== rows) return false;
    const isArithmetic = next.isPointwise && ![...next.members].some(hasOwnSchedule);
    if (feeds(earlier, next)) return rows === 1 && (isArithmetic || isAlike);
    const readsTheSame = [...next.buffers].some((buffer) => !fixed.has(buffer) && earlier.buffers.has(buffer));
    return isAlike && readsTheSame && provesAtMost(shortestShared, rowLength(totals));
  };
  const shared: Launch[] = [];
  for (const next of launches) {
    const recent = shared.slice(-reach);
    const found = recent.findLast((earlier) => mayShare(earlier, next) || feeds(earlier, next));
    if (found && mayShare(found, next)) shared[shared.lastIndexOf(found)] = joined(found, next);
    else shared.push(next);
  }
  return shared;
}

/** A result that only its own launch reads need not lie in memory. */
function withoutInnerResults(launches: readonly Launch[], outputs: readonly Value[]): Launch[] {
  const read = new Set([...outputs, ...launches.flatMap(({ buffers }) => [...buffers])]);
  return launches.map((launch) =>
    (launch.isPointwise || launch.totals) && launch.roots.length > 1
      ? { ...launch, roots: launch.roots.filter((root) => read.has(root)) }
      : launch,
  );
}

export function launchesOf(graph: GraphOp, groups: readonly Group[]): Launch[] {
  const fixed = fixedValues(graph);
  const launches = sharingLaunches(sharingTotals(groups.map(launchOf), fixed), fixed);
  return withoutInnerResults(launches, graph.body.terminator.operands);
}
