/**
 * A `while` loop that polls memory with ordinary reads. Those see no other block's write for certain, so the loop may never
 * end, and dead code elimination drops it if it does nothing else. Either way it is no wait.
 */
import { effectsOf, eliminateDeadCode, flow, guardOf, type Operation, Refusal, type Value } from "@core/ir";
import { backwardSlice } from "@dialect/gpu-layout";
import { describeTensor, TensorType } from "@dialect/gpu-layout/block";

const refusal = ({ location }: Operation): Refusal =>
  new Refusal("this loop waits for memory to change, and an ordinary read may never see that", {
    location,
    notes: ['poll with an atomic, as in T.while(() => T.atomicAdd(flag.at(0), 0, { order: "acquire" }).eq(0))'],
  });

/** What the loop's condition is computed from, and the buffers that it reads for that. */
function conditionOf(loop: flow.ForOp): { readonly inputs: readonly Value[]; readonly buffers: readonly Value[] } {
  const guard = guardOf(loop);
  const inputs = guard ? [...backwardSlice([guard.yielded], loop)].filter((value) => value.isDefinedInside(loop)) : [];
  const effects = inputs.flatMap(({ producer }) => (producer ? effectsOf(producer) : []));
  return { inputs, buffers: effects.flatMap(({ kind, buffer }) => (kind === "read" && buffer) || []) };
}

/** Whether the condition reads memory, and nothing that the loop does can change it. */
function isStuck(loop: flow.ForOp): boolean {
  const { inputs, buffers } = conditionOf(loop);
  const mayChange = effectsOf(loop).some(
    ({ kind, buffer }) => kind === "order" || (kind === "write" && (!buffer || buffers.includes(buffer))),
  );
  return buffers.length > 0 && !mayChange && !inputs.some((value) => value.owner === loop.body);
}

const isWritableTensor = (buffer: Value): boolean =>
  buffer.type instanceof TensorType && describeTensor(buffer).parameter.role !== "input";

/** Dead code elimination, for a program whose variables are promoted, that refuses such loops and does not drop them. */
export function eliminateDeadCodeButWaits(program: Operation): void {
  const loops = program.findAll(flow.For).filter(({ guarded }) => guarded);
  const stuck = loops.find(isStuck);
  if (stuck) throw refusal(stuck);
  const polling = loops.filter((loop) => conditionOf(loop).buffers.some(isWritableTensor));
  eliminateDeadCode(program);
  const dropped = polling.find((loop) => !loop.isInside(program));
  if (dropped) throw refusal(dropped);
}
