/** A select whose condition is known for each register, as that of `T.join` is, only renames registers. */
import {
  applyPatterns,
  arith,
  constantOf,
  eliminateDeadCode,
  evaluate,
  type Pass,
  pattern,
  type Scalar,
  type Value,
} from "@core/ir";
import { Assembly } from "../../ir/block/assembly.ts";
import type { ProgramOp } from "../../ir/block/program.ts";
import { lengthOf, Pick, VectorType } from "../../ir/thread/ops.ts";
import { range } from "../../layout/extent.ts";

/** How many ops back a condition is followed. */
const farthest = 6;

function knownElements(value: Value, depth = 0): Scalar[] | undefined {
  const [constant, op] = [constantOf(value), value.producer];
  if (constant !== undefined) return Array(lengthOf(value.type)).fill(constant);
  if (!op || depth === farthest || !(op.is(Pick) || (op.definition.elementwise && !op.is(Assembly)))) return undefined;
  const operands: Scalar[][] = [];
  for (const operand of op.operands) {
    const known = knownElements(operand, depth + 1);
    if (!known) return undefined;
    operands.push(known);
  }
  const all = operands.flat();
  return op.is(Pick)
    ? op.indices.map((at) => all[at])
    : range(lengthOf(value.type)).map((at) =>
        evaluate(
          op,
          operands.map((elements) => elements[at]),
        ),
      );
}

/** The register that an element is, behind any renaming. */
function originOf(source: Value, at: number): readonly [Value, number] {
  const pick = source.definedBy(Pick);
  let index = pick?.indices[at] ?? 0;
  for (const inner of pick?.sources ?? []) {
    if (index < lengthOf(inner.type)) return originOf(inner, index);
    index -= lengthOf(inner.type);
  }
  return [source, at];
}

/** select([1, 0, 1, 0], pick(a), pick(b)) → pick(a, b) */
const selectKnown = pattern(arith.Select, ({ condition, whenTrue, whenFalse, result }, rewrite) => {
  const isRenamed = [whenTrue, whenFalse].every((side) => side.definedBy(Pick));
  const known = result.type instanceof VectorType && isRenamed ? knownElements(condition) : undefined;
  if (!known || !result.producer) return;
  const origins = known.map((isTrue, at) => originOf(isTrue ? whenTrue : whenFalse, at));
  const sources = [...new Set(origins.map(([source]) => source))];
  const startOf = (source: Value): number =>
    sources.slice(0, sources.indexOf(source)).reduce((sum, { type }) => sum + lengthOf(type), 0);
  const indices = origins.map(([source, at]) => startOf(source) + at);
  rewrite.replace(result.producer, rewrite.value(Pick, { sources, indices }, result.type));
});

export const moveBits: Pass<unknown, ProgramOp> = {
  name: "move-bits",
  run(program) {
    applyPatterns(program, [selectKnown]);
    eliminateDeadCode(program);
  },
};
