/**
 * An offset of 32 bits may wrap where its element is not touched, so a vendor's compiler gives each sum an address of its own. Added in
 * 64 bits, the last constant becomes the instruction's displacement:
 *
 *   x + (i + 8)   →   x + ((long long)i + 8)
 *
 * The two agree for every element that is touched, since its offset and the constant are both far from wrapping.
 */
import { arith, arithmetic, Builder, eliminateDeadCode, i32, i64, safeIntegerOf } from "@core/ir";
import { narrowLimit } from "@core/runtime";
import { TensorType } from "../../ir/block/types.ts";
import { LoadGlobal, StoreGlobal } from "../../ir/thread/ops.ts";
import type { ProgramPass } from "../../target/compilation.ts";

export const foldDisplacements: ProgramPass = {
  name: "fold-displacements",
  run(program, { target }) {
    const accesses: readonly unknown[] = [LoadGlobal, StoreGlobal, target.threadCopies?.copyOp];
    for (const op of program.nested.filter(({ definition }) => accesses.includes(definition))) {
      // Each has its offset after its tensor.
      const at = op.operands.findIndex(({ type }) => type instanceof TensorType) + 1;
      const offset = op.operands[at];
      const sum = offset.type === i32 ? offset.definedBy(arith.Add) : undefined;
      const displacement = sum && safeIntegerOf(sum.right);
      if (!sum || !displacement || Math.abs(displacement) >= narrowLimit) continue;
      const { add, cast } = arithmetic(Builder.before(op));
      op.setOperand(at, add(cast(sum.left, i64), displacement));
    }
    eliminateDeadCode(program);
  },
};
