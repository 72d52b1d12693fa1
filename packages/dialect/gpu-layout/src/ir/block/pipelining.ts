import { flow, type Operation } from "@core/ir";

/** How many iterations' copies a loop keeps in flight: a number, or the most that fit. */
export type Stages = number | "most";

/** Asks for a loop's copies to run ahead of the iterations that use them. It never changes what the loop computes. */
export function requestPipelining(loop: flow.ForOp, stages: Stages): void {
  loop.annotate({ stages });
}

export function requestedStages(loop: flow.ForOp): Stages | undefined {
  const { stages } = loop.annotations;
  return stages === "most" || (typeof stages === "number" && Number.isInteger(stages) && stages > 0)
    ? stages
    : undefined;
}

/** The innermost pipelined loop around an op. */
export function pipelineAround(op: Operation): flow.ForOp | undefined {
  const loop = op.enclosing(flow.For);
  return !loop || requestedStages(loop) ? loop : pipelineAround(loop);
}
