import { applyPatterns, Builder, constant, constantOf, foldingPatterns, Refusal, type Scalar } from "@core/ir";
import { type ProgramOp, Require } from "./program.ts";

/** Builds the value of every scalar and named size into a program, which then takes only tensors. */
export function withValues(program: ProgramOp, values: Readonly<Record<string, Scalar>>): ProgramOp {
  const { parameters, sizes, body } = program;
  const names = [...parameters.map(({ name }) => name), ...sizes];
  const builder = Builder.atStart(body);
  for (const [at, argument] of [...body.arguments.entries()].reverse()) {
    if (parameters[at]?.kind === "tensor") continue;
    argument.replaceUsesWith(constant(builder, values[names[at]], argument.type));
    body.arguments.splice(at, 1);
  }
  const extentOf = (extent: number | string): number => (typeof extent === "number" ? extent : Number(values[extent]));
  const tensors = parameters.flatMap((parameter) =>
    parameter.kind === "tensor" ? { ...parameter, shape: parameter.shape.map(extentOf) } : [],
  );
  program.update({ parameters: tensors, sizes: [] });
  applyPatterns(
    program,
    foldingPatterns,
    body.operations.filter(({ regions }) => regions.length === 0),
  );
  const broken = program.findAll(Require).find(({ condition }) => constantOf(condition) === 0);
  if (broken) throw new Refusal(broken.message, { location: broken.location });
  return program;
}
