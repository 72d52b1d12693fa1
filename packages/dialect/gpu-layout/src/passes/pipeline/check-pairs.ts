/** A pair's product is one instruction, which the first block issues with its own addresses. This finds whether those suit the second too. */
import type { Operation } from "@core/ir";
import { inputsOfAccess } from "../../analysis/dependence.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { Dot, type DotOp } from "../../ir/block/tiles.ts";
import { isTile } from "../../ir/block/types.ts";
import { launchesOf, note } from "../../ir/kernels.ts";
import { Rank } from "../../ir/schedule/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { PairMisfit } from "../../target/tensor-memory.ts";

function whyUnpaired(dot: DotOp, launch: Operation, target: Target): string | undefined {
  const lanes = target.tensorMemory?.lanes;
  if (mmaNamed(dot.instruction, target).m !== lanes)
    return `its groups of warps do not each take ${lanes} rows at a time`;
  const inputs = [dot.a, dot.b].flatMap((factor) => (isTile(factor) ? [] : [...inputsOfAccess(dot, factor, launch)]));
  return inputs.some((value) => value.definedBy(Rank))
    ? "the blocks would find a factor in different places"
    : undefined;
}

export const checkPairs: ProgramPass = {
  name: "check-pairs",
  run(program, { target }) {
    for (const launch of launchesOf(program)) {
      const dots = launch.findAll(Dot).filter(({ paired }) => paired);
      const [obstacle] = dots.flatMap((dot) => whyUnpaired(dot, launch, target) ?? []);
      if (obstacle) throw new PairMisfit(obstacle);
      if (dots.length > 0)
        note(dots[0], "the pair of blocks shares each instruction, and each holds half of the right factor");
    }
  },
};
