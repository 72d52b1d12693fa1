/** Why a copy to shared memory cannot go a faster way, in words for the report. */
import type { IntegerFacts } from "@core/ir";
import { type CopyOp, windowOf } from "../ir/block/memory.ts";
import { windowType } from "../ir/block/types.ts";
import type { BulkCopies, Target } from "../target/target.ts";
import { boxesOfCopy, whyNotInBulk } from "./bulk-boxes.ts";
import { innerAxisOf } from "./copy-layout.ts";
import { globalRun, hasEdges } from "./windows.ts";

export const isZeroFill = (fill: CopyOp["fill"]): boolean => Object.is(Number(fill ?? 0), 0);

const otherFill = "its fill is not zero";

export function whyNotByEngine(copy: CopyOp, engine: BulkCopies, facts: IntegerFacts): string | undefined {
  if (!isZeroFill(copy.fill)) return otherFill;
  const unboxed = `its rows in shared memory are not whole multiples of ${engine.globalAlignment} bytes`;
  return whyNotInBulk(windowOf(copy.source), engine, facts) ?? (boxesOfCopy(copy, engine) ? undefined : unboxed);
}

export function whyNotByThreads({ source, target, fill }: CopyOp, { threadCopies, name }: Target): string | undefined {
  if (!threadCopies) return `${name} has no asynchronous copies`;
  if (!isZeroFill(fill)) return otherFill;
  const { axis, run } = globalRun(windowOf(source));
  if (!threadCopies.bytes.includes((run * windowType(source).element.bits) / 8))
    return `its rows are not known to be runs of ${threadCopies.bytes[0]} aligned bytes`;
  if (hasEdges(windowOf(target))) return "it may reach past the buffer's edge";
  return run > 1 && innerAxisOf(windowOf(target)) !== axis
    ? "the buffer's rows run along another axis than the tensor's"
    : undefined;
}
