/** An author's own instructions. */
import { attribute, bool, defineOp, elementOf, type Operation, type OpOf, sameType, withElement } from "@core/ir";
import { Scaled } from "./scaled.ts";
import { Sparse } from "./sparse.ts";

const { dtype, integer, listOf, optional, string } = attribute;

export type AssemblyLanguage = "ptx" | "amdgcn";

/**
 * One result of some assembly that a thread runs on each element of `inputs`. It has no other effect. `meaning` is the same
 * value, computed by other ops, and serves whatever cannot run the text.
 */
export const Assembly = defineOp("block.assembly", {
  elementwise: true,
  operands: { meaning: "one", inputs: "many" },
  attributes: {
    ptx: optional(string),
    amdgcn: optional(string),
    /** Those of all its results, and which of them this op gives. */
    types: listOf(dtype),
    output: integer,
  },
  results: ({ meaning }) => [meaning.type],
  verify: ({ meaning, inputs, types, output }) =>
    (meaning.type.kind === "scalar" ||
      inputs.some(({ type }) => !sameType(withElement(type, bool), withElement(meaning.type, bool))) ||
      types[output] !== elementOf(meaning.type)) &&
    "it takes tiles of one shape, of which the first has the type of its output",
});
export type AssemblyOp = OpOf<typeof Assembly>;

/** For an executor. */
export function takeMeanings(program: Operation): void {
  for (const op of [...program.findAll(Assembly), ...program.findAll(Sparse), ...program.findAll(Scaled)])
    op.replaceWith(op.meaning);
}
