/** From the tile dialect to the block level. */
import {
  applyPatterns,
  arithmetic,
  type Builder,
  constant,
  eliminateCommonSubexpressions,
  type Pass,
  pattern,
  promoteVariables,
  runPasses,
  type Value,
} from "@core/ir";
import { block } from "@dialect/gpu-layout";
import { eliminateDeadCodeButWaits } from "@frontend/tracer";
import { Copy, Gemm, Parallel } from "./dialect.ts";

/** The body works on whole tiles already, so the loop around it has nothing left to do. */
const inlineParallel = pattern(Parallel, (loop, rewrite) => {
  for (const op of loop.body.operations) rewrite.insert(op);
  loop.erase();
});

/** Only a copy from a tensor to a shared buffer of the same type can bypass the registers. */
const lowerCopy = pattern(Copy, (copy, rewrite) => {
  const { source, target, fill } = copy;
  const [from, to] = [block.windowType(source), block.windowType(target)];
  if (block.isGlobal(source) && !block.isGlobal(target) && from.equals(to)) {
    rewrite.create(block.Copy, { source, target, fill });
  } else {
    const type = from.shape.length > 0 ? new block.TileType(from.element, from.shape) : from.element;
    const loaded = rewrite.value(block.Load, { window: source, fill }, type);
    rewrite.create(block.Store, { value: arithmetic(rewrite).cast(loaded, to.element), window: target });
  }
  copy.erase();
});

/** Matrix instructions read registers and shared memory, so a factor that lies in a tensor is copied in first. */
function onChip(builder: Builder, factor: Value): Value {
  return block.isTile(factor) || !block.isGlobal(factor) ? factor : block.copyToShared(builder, factor);
}

const lowerGemm = pattern(Gemm, (gemm, rewrite) => {
  const [a, b] = [gemm.a, gemm.b].map((factor) => onChip(rewrite, factor));
  const accumulator = gemm.addend ?? constant(rewrite, 0, gemm.result.type);
  rewrite.replace(gemm, rewrite.value(block.Dot, { a, b, accumulator, split: gemm.split, precision: gemm.precision }));
});

export const tilePasses: readonly Pass<undefined>[] = [
  { name: "lower-tile-ops", run: (program) => applyPatterns(program, [inlineParallel, lowerCopy, lowerGemm]) },
  { name: "promote-fragments", run: promoteVariables },
  { name: "common-subexpressions", run: (program) => eliminateCommonSubexpressions(program) },
  { name: "dead-code", run: eliminateDeadCodeButWaits },
];

/** Changes `program` in place. */
export function lowerToBlockLevel(program: block.ProgramOp): void {
  const traced = program.clone();
  runPasses(program, tilePasses, undefined, {}, { pipeline: "tile", restart: () => traced });
}
