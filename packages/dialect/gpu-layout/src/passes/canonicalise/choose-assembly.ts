/** Assembly with no text for the target is compiled from its meaning. */
import { Assembly } from "../../ir/block/assembly.ts";
import { note } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";

export const chooseAssembly: ProgramPass = {
  name: "choose-assembly",
  run(program, { target: { assembly } }) {
    for (const op of program.findAll(Assembly)) {
      const text = op[assembly];
      if (text !== undefined) {
        op.update({ ptx: undefined, amdgcn: undefined, [assembly]: text });
        continue;
      }
      note(op, `this assembly is compiled from its meaning, since it has no ${assembly}`);
      op.replaceWith(op.meaning);
    }
  },
};
