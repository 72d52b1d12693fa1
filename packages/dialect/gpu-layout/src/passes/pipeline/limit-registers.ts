/** Applies the author's cap on registers, and refuses a product whose one instruction would not fit in what a thread starts with. */
import { Refusal } from "@core/ir";
import { registersEach } from "../../analysis/occupancy.ts";
import { mmaNamed } from "../../analysis/product-layouts.ts";
import { Dot, type DotOp } from "../../ir/block/tiles.ts";
import { isTile } from "../../ir/block/types.ts";
import { launchesOf, note } from "../../ir/kernels.ts";
import { residentBlocks } from "../../ir/schedule/annotations.ts";
import type { LaunchOp } from "../../ir/thread/ops.ts";
import { roundUp } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { type Target, usesTensorMemory } from "../../target/target.ts";

/** What ptxas asks for besides one instruction's operands, which it cannot spill. AMD's compiler asks for less. */
const besideOperands = { synchronous: 18, asynchronous: 26 };

/** The fewest at entry with which a vendor's compiler takes the product. Those handed over later do not count. */
export function registersToAssemble(dot: DotOp, target: Target): number {
  const mma = mmaNamed(dot.instruction, target);
  const { issue } = mma;
  if (usesTensorMemory(mma)) return target.tensorMemory?.widestMove ?? 0;
  const factors: Layout[] = issue.kind === "synchronous" ? [mma.a, issue.b] : isTile(dot.a) ? [mma.a] : [];
  return factors.reduce(
    (total, factor) => total + (factor.size("register") * mma.elements[0].bits) / 32,
    mma.accumulator(dot.width ?? mma.n.step).size("register") + besideOperands[issue.kind],
  );
}

const availableTo = ({ warps }: LaunchOp, target: Target): number => registersEach(warps, target);

function applyCap(launch: LaunchOp, target: Target, cap: number): void {
  const least = target.bulkCopies?.handOver.least ?? 16;
  if (cap < least)
    throw new Refusal(`${target.name} cannot keep a thread to ${cap} registers`, {
      location: launch.location,
      notes: [`the least is ${least}`],
    });
  const registers = Math.min(cap, launch.registers ?? availableTo(launch, target));
  launch.update({ registers });
  note(launch, `registers are capped at ${cap} a thread`);
}

function checkProduct(dot: DotOp, launch: LaunchOp, target: Target): void {
  const [needed, available] = [registersToAssemble(dot, target), availableTo(launch, target)];
  const given = launch.registers ?? available;
  if (needed <= given) return;
  const advice =
    needed > available
      ? `${launch.warps} warps, with any that only copy, get at most ${available} each; try fewer warps, or fewer columns`
      : `try a maxRegisters of ${roundUp(needed, 8)} or more`;
  throw new Refusal(
    `one ${dot.instruction} of this product needs ${needed} registers, and a thread starts with ${given}`,
    {
      location: dot.location,
      notes: [advice],
    },
  );
}

export const limitRegisters: ProgramPass = {
  name: "limit-registers",
  run(program, { target }) {
    const cap = program.options?.maxRegisters;
    for (const launch of launchesOf(program)) {
      const blocks = residentBlocks.of(launch);
      if (blocks && !launch.registers) launch.update({ registers: registersEach(blocks * launch.warps, target) });
      if (cap) applyCap(launch, target, cap);
      for (const dot of launch.findAll(Dot)) checkProduct(dot, launch, target);
    }
  },
};
