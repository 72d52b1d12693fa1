import type { Tensor } from "tilewright";

/** The greatest ‖error‖ / ‖expected‖ of a whole output of a model, against PyTorch in f32. */
export const modelTolerance = 1e-2;

export function relativeError(actual: Tensor, expected: Tensor): number {
  const [found, wanted] = [actual, expected].map((tensor) => tensor.toArray() as Float32Array);
  const squares = (term: (at: number) => number): number => wanted.reduce((sum, _, at) => sum + term(at) ** 2, 0);
  return Math.sqrt(squares((at) => found[at] - wanted[at]) / squares((at) => wanted[at]));
}
