/** An access to a tensor by tiles of coordinates becomes one by offsets, in which later passes can find runs of neighbours. */
import { arith, arithmetic, Builder, index } from "@core/ir";
import { longestSumOf } from "../../analysis/atomic-sums.ts";
import { Gather } from "../../ir/block/memory.ts";
import { Stride } from "../../ir/block/program.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { TensorType } from "../../ir/block/types.ts";
import type { ProgramPass } from "../../target/compilation.ts";

export const flattenIndices: ProgramPass = {
  name: "flatten-indices",
  run(program, { target }) {
    for (const op of program.nested) {
      if (
        !(op.is(Gather) || op.is(Scatter) || (op.is(Atomic) && longestSumOf(op, target) > 1)) ||
        op.flat ||
        !(op.base.type instanceof TensorType) ||
        op.indices.length === 0
      )
        continue;
      const builder = Builder.before(op);
      const { add, mul, cast } = arithmetic(builder);
      const terms = op.indices.map((at, axis) => {
        const coordinate = cast(at, index);
        const scalar = builder.value(Stride, { tensor: op.base, axis });
        return mul(coordinate, builder.value(arith.Splat, { scalar }, coordinate.type));
      });
      op.setTrailingOperands([terms.reduce((total, term) => add(total, term))]);
      op.attributes = { ...op.attributes, flat: true };
    }
  },
};
