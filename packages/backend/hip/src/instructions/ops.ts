/** AMD's instructions at the thread level, one op each. What they mean is what the CDNA 3 ISA manual says. */
import { bf16, type Dialect, defineOp, elementOf, f16, f32 } from "@core/ir";
import { thread } from "@dialect/gpu-layout";

/** v_mfma_f32_16x16x16_f16, or _bf16: a · b + accumulator. A lane holds four elements of each. */
export const Mfma = defineOp("hip.mfma", {
  operands: { a: "one", b: "one", accumulator: "one" },
  results: ({ accumulator }) => [accumulator.type],
  verify({ operands }) {
    if (operands.some(({ type }) => thread.lengthOf(type) !== 4)) return "its operands have 4 elements each";
    const [a, b, accumulator] = operands.map(({ type }) => elementOf(type));
    return !((a === f16 || a === bf16) && b === a && accumulator === f32) && "it adds products of f16 or bf16 to f32";
  },
  // All lanes issue it together, so it must stay where control flow put it.
  effects: () => [{ kind: "read" }],
});

export const hipDialect: Dialect = { ops: [Mfma] };
