/** Puts each group in a `graph.kernel`, so that nothing else is left between a graph's buffers. */

import { arith, Builder, eliminateDeadCode, flow, type Operation, type Value } from "@core/ir";
import { fixedValues } from "../analysis/fixed.ts";
import {
  Call,
  Cumsum,
  type GraphOp,
  isProduct,
  Kernel,
  type KernelOp,
  Reduce,
  Scatter,
  standsAlone,
} from "../dialect/ops.ts";
import { sizeOfArray } from "../dialect/types.ts";
import { branchSize, codeSizeOfAll, largestKernel } from "../fusion/code-size.ts";
import { findGroups, type Group } from "../fusion/groups.ts";

/** A kernel of copies of `members`, which are in order. They have no names, so that equal kernels print alike. */
function kernelOf(builder: Builder, members: readonly Operation[], results: readonly Value[]): KernelOp {
  const inside = new Set(members.flatMap((op) => op.results));
  const outside = [...new Set(members.flatMap((op) => op.operands))].filter((value) => !inside.has(value));
  const buffers = outside.filter((value) => !value.definedBy(arith.Constant));
  const kernel = builder.create(
    Kernel,
    { buffers },
    results.map(({ type }) => type),
  );
  const mapping = new Map(buffers.map((buffer) => [buffer, kernel.body.addArgument(buffer.type)]));
  const body = Builder.atEnd(kernel.body);
  for (const op of [...outside.flatMap((value) => value.definedBy(arith.Constant) ?? []), ...members])
    for (const result of body.clone(op, mapping).results) result.name = undefined;
  body.create(flow.Yield, { values: results.map((result) => mapping.get(result) as Value) });
  for (const [at, result] of kernel.results.entries()) result.named(results[at].name);
  return kernel;
}

interface Launch {
  readonly roots: readonly Value[];
  readonly members: ReadonlySet<Operation>;
  readonly buffers: ReadonlySet<Value>;
  readonly isPointwise: boolean;
}

function launchOf({ root, members }: Group): Launch {
  const buffers = [...members]
    .flatMap(({ operands }) => operands)
    .filter(({ producer }) => !producer || !members.has(producer));
  const call = root.definedBy(Call);
  const isPointwise = [...members].every(
    (op) => !(standsAlone(op) || isProduct(op) || op.is(Reduce) || op.is(Cumsum) || op.is(Scatter)),
  );
  return { roots: call?.results ?? [root], members, buffers: new Set(buffers), isPointwise };
}

const codeSizeOfLaunch = ({ roots, members }: Launch): number => branchSize * roots.length + codeSizeOfAll(members);

/** Whether a launch only does arithmetic on each element of what another gives, as the rounded copy of an output does. */
const follows = ({ roots, members, buffers }: Launch, earlier: Launch): boolean =>
  [...members].every((op) => op.definition.elementwise || op.is(arith.Splat)) &&
  roots.every((root) => earlier.roots.some((given) => buffers.has(given) && sizeOfArray(given) === sizeOfArray(root)));

/** Pointwise neighbours that read one buffer share a launch, as the rotations of queries and of keys do. */
function sharingLaunches(launches: readonly Launch[], fixed: ReadonlySet<Value>): Launch[] {
  const mayShare = (last: Launch, next: Launch): boolean => {
    if (!last.isPointwise || !next.isPointwise) return false;
    if (codeSizeOfLaunch(last) + codeSizeOfLaunch(next) > largestKernel) return false;
    if (last.roots.some((root) => next.buffers.has(root))) return follows(next, last);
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
    shared.push({
      roots: [...last.roots, ...next.roots],
      members: new Set([...last.members, ...next.members]),
      buffers: new Set([...last.buffers, ...next.buffers].filter((buffer) => !last.roots.includes(buffer))),
      isPointwise: true,
    });
  }
  return shared;
}

/** A result that only its own launch reads need not lie in memory. */
function withoutInnerResults(launches: readonly Launch[], outputs: readonly Value[]): Launch[] {
  const read = new Set([...outputs, ...launches.flatMap(({ buffers }) => [...buffers])]);
  return launches.map((launch) =>
    launch.isPointwise && launch.roots.length > 1
      ? { ...launch, roots: launch.roots.filter((root) => read.has(root)) }
      : launch,
  );
}

/** What went into a kernel, which itself keeps no names. */
export interface Fusion {
  readonly kernel: KernelOp;
  /** The ops as they were in the graph. */
  readonly members: readonly Operation[];
  /** For each result, why it lies in memory. */
  readonly boundaries: readonly string[];
}

export function outlineKernels(graph: GraphOp, onFusion?: (fusion: Fusion) => void): void {
  const order = new Map(graph.body.operations.map((op, at) => [op, at]));
  const builder = Builder.atEnd(graph.body);
  const groups = findGroups(graph);
  const boundaries = new Map(groups.map(({ root, boundary }) => [root, boundary]));
  const launches = sharingLaunches(groups.map(launchOf), fixedValues(graph));
  const kernels = withoutInnerResults(launches, graph.body.terminator.operands).map(({ roots, members }) => {
    const ordered = [...members].sort((a, b) => (order.get(a) ?? 0) - (order.get(b) ?? 0));
    const kernel = kernelOf(builder, ordered, roots);
    onFusion?.({ kernel, members: ordered, boundaries: roots.flatMap((root) => boundaries.get(root) ?? []) });
    return { roots, kernel };
  });
  for (const { roots, kernel } of kernels)
    for (const [at, root] of roots.entries()) root.replaceUsesWith(kernel.results[at]);
  eliminateDeadCode(graph);
}
