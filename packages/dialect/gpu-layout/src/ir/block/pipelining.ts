import { attribute, defineAnnotation, flow, type Operation } from "@core/ir";

/** How many iterations' copies a loop keeps in flight: a number, or the most that fit. */
export type Stages = number | "most";

export const stagesGuard = attribute.either(attribute.count, attribute.oneOf("most"));

/** On a loop whose copies are to run ahead of the iterations that use them. It never changes what the loop computes. */
export const requestedStages = defineAnnotation<Stages>("stages", stagesGuard);

/** The innermost pipelined loop around an op. */
export function pipelineAround(op: Operation): flow.ForOp | undefined {
  const loop = op.enclosing(flow.For);
  return !loop || requestedStages.of(loop) ? loop : pipelineAround(loop);
}
