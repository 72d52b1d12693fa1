/** Gives everything that lives in shared memory its offset, as the memory plan has it. */

import { planSharedMemory, refuseTooMuchMemory } from "../../analysis/shared-memory.ts";
import { launchesOf } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";

export const placeShared: ProgramPass = {
  name: "place-shared",
  run(program, { target }) {
    for (const launch of launchesOf(program)) {
      const plan = planSharedMemory(launch, target);
      if (plan.bytes > target.sharedBytes) refuseTooMuchMemory(plan, target);
      for (const [{ op }, offset] of plan.offsets) op.update({ offset });
      launch.update({ sharedBytes: plan.bytes });
    }
  },
};
