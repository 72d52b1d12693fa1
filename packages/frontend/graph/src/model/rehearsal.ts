/**
 * V8 optimises the host's side of a run only after some hundreds of them, and until then a new shape takes twice as long. So a
 * warm-up ends with runs whose results nobody wants. They also stock the pools of memory.
 */
import { Refusal } from "@core/ir";
import { Tensor } from "@core/runtime";
import type { Shapes } from "../sizes/scope.ts";
import type { RunInput } from "./arrays.ts";

const [mostMilliseconds, mostShapes] = [1000, 1500];

/** One shape in so many comes as many times, and so is recorded and replayed. */
const repeatedEvery = 12;

/** Its first elements, which are likelier than any others to be valid. */
function partOf({ storage, dtype, offset }: Tensor, shape: readonly number[], isArray: boolean): RunInput {
  const part = new Tensor(storage, dtype, shape, undefined, offset);
  return isArray ? { shape, data: part.toArray() } : part;
}

export async function rehearse(
  largest: readonly Tensor[],
  areArrays: readonly boolean[],
  requests: Iterable<Shapes>,
  run: (inputs: readonly RunInput[]) => Promise<void>,
): Promise<void> {
  if (!largest.every(({ isContiguous }) => isContiguous)) return;
  const deadline = performance.now() + mostMilliseconds;
  let count = 0;
  for (const shapes of requests) {
    if (++count > mostShapes || performance.now() > deadline) return;
    try {
      const inputs = largest.map((input, at) => partOf(input, shapes[at], areArrays[at]));
      for (let times = count % repeatedEvery === 0 ? repeatedEvery : 1; times > 0; times--) await run(inputs);
    } catch (error) {
      // A part of a good request may be a bad one.
      if (!(error instanceof Refusal)) throw error;
    }
  }
}
