import { arith, Builder, type Operation, Refusal, type Value } from "@core/ir";
import type { Variant } from "@core/runtime";
import type { GridOp, ProgramOp } from "../../ir/block/program.ts";
import { Barriers, Role } from "../../ir/block/roles.ts";
import { gridsOf } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";

/** Constants inside a kernel fold, where those of the host would become its parameters. */
export function copyConstantsInto(kernel: Operation): void {
  const builder = Builder.atStart(kernel.regions[0]);
  const used = new Set<Value>(kernel.nested.flatMap((op) => op.operands));
  for (const value of used) {
    if (!value.producer?.is(arith.Constant) || value.isDefinedInside(kernel)) continue;
    value.replaceUsesWith(builder.clone(value.producer).result, (user) => user.isInside(kernel));
  }
}

function checkGrid(grid: GridOp, { name, limits, largestCluster, bulkCopies }: Target): void {
  const { location, cluster = 1 } = grid;
  const roles = grid.findAll(Role);
  const warps = roles.length > 0 ? roles.reduce((total, role) => total + role.warps, 0) : grid.warps;
  if (warps > limits.warpsPerBlock)
    throw new Refusal(`this grid asks for ${warps} warps, and a block of ${name} has at most ${limits.warpsPerBlock}`, {
      location,
    });
  if (cluster > largestCluster) {
    const notes = ["the kernel can follow its target, as in cluster: T.target.largestCluster > 1 ? 2 : 1"];
    throw new Refusal(`${name} has no clusters of ${cluster} blocks`, { location, notes });
  }
  const stated = grid.nested.find((op) => op.is(Role) || op.is(Barriers));
  if (stated && !bulkCopies) {
    const notes = ["in a loop with B.range, the compiler pipelines the copies in the way that the target has"];
    throw new Refusal(`${name} has no warp roles, and no barriers with phases`, { location: stated.location, notes });
  }
}

/** Tells the program what its variant knows of each tensor. */
export function assumeVariant(program: ProgramOp, variant: Variant): void {
  const facts = variant.map(({ unitAxis, alignment, wide, long, strides }) => ({
    unitAxis,
    alignment,
    wide,
    ...(long && { long }),
    ...(strides && { strides }),
  }));
  program.update({ variant: facts });
  for (const grid of gridsOf(program)) copyConstantsInto(grid);
}

/** It also checks what each grid asks of the target. */
export const specialise: ProgramPass = {
  name: "specialise",
  run(program, { target, variant }) {
    for (const grid of gridsOf(program)) checkGrid(grid, target);
    assumeVariant(program, variant);
  },
};
