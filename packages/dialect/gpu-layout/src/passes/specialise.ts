import { arith, Builder, type Operation, Refusal, type Value } from "@core/ir";
import { gridsOf, type ProgramPass } from "./compilation.ts";

/** Constants inside a kernel fold, where those of the host would become its parameters. */
export function copyConstantsInto(kernel: Operation): void {
  const builder = Builder.atStart(kernel.regions[0]);
  const used = new Set<Value>(kernel.nested.flatMap((op) => op.operands));
  for (const value of used) {
    if (!value.producer?.is(arith.Constant) || value.isDefinedInside(kernel)) continue;
    value.replaceUsesWith(builder.clone(value.producer).result, (user) => user.isInside(kernel));
  }
}

/** Tells the program what its variant knows of each tensor, and checks what each grid asks of the target. */
export const specialise: ProgramPass = {
  name: "specialise",
  run(program, { target, variant }) {
    const facts = variant.map(({ unitAxis, alignment, wide }) => ({ unitAxis, alignment, wide }));
    program.attributes = { ...program.attributes, variant: facts };
    const { warpsPerBlock } = target.limits;
    for (const grid of gridsOf(program)) {
      if (grid.warps > warpsPerBlock) {
        throw new Refusal(
          `this grid asks for ${grid.warps} warps, and a block of ${target.name} has at most ${warpsPerBlock}`,
          {
            location: grid.location,
          },
        );
      }
      copyConstantsInto(grid);
    }
  },
};
