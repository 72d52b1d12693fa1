/** The values of `Tensor.random`. They take only arithmetic that every device rounds alike, so a kernel can make the same. */
import type { DType } from "@core/ir";
import type { Storage } from "./storage.ts";

export const normalRecipe = {
  /** Uniform numbers are a Weyl sequence through MurmurHash3's finaliser, of which each step is a shift and a factor. */
  weylStep: 0x9e3779b9,
  scrambles: [
    [16, 0x85ebca6b],
    [13, 0xc2b2ae35],
    [16, 1],
  ],
  /** Of 2 · artanh(r) / r in r², from the highest power down. */
  logSeries: Array.from({ length: 11 }, (_, at) => 2 / (21 - 2 * at)),
} as const;

const { weylStep, scrambles, logSeries } = normalRecipe;
const [[firstShift, firstFactor], [secondShift, secondFactor], [lastShift]] = scrambles;

export function scramble(bits: number): number {
  const once = Math.imul(bits ^ (bits >>> firstShift), firstFactor);
  const twice = Math.imul(once ^ (once >>> secondShift), secondFactor);
  return (twice ^ (twice >>> lastShift)) >>> 0;
}

const double = new Float64Array(1);
const doubleWords = new Int32Array(double.buffer);

/** The last bit of `Math.log` differs from system to system. */
function logOf(x: number): number {
  double[0] = x * Math.SQRT2;
  const exponent = (doubleWords[1] >> 20) - 1023;
  double[0] = x;
  doubleWords[1] -= exponent << 20;
  const ratio = (double[0] - 1) / (double[0] + 1);
  const square = ratio * ratio;
  let series = 0;
  for (let at = 0; at < logSeries.length; at++) series = series * square + logSeries[at];
  return exponent * Math.LN2 + series * ratio;
}

/** Standard normal numbers, two at a time by Marsaglia's polar method. */
export function normalSequence(start: number): () => number {
  let state = start | 0;
  const draw = (): number => {
    state = (state + weylStep) | 0;
    return (scramble(state) + 0.5) * 2 ** -31 - 1;
  };
  let spare = 0;
  let hasSpare = false;
  return () => {
    hasSpare = !hasSpare;
    if (!hasSpare) return spare;
    for (;;) {
      const x = draw();
      const y = draw();
      const square = x * x + y * y;
      if (square >= 1) continue;
      const radius = Math.sqrt((-2 * logOf(square)) / square);
      spare = y * radius;
      return x * radius;
    }
  };
}

/** Fills new memory with `normalSequence(start)`, times `scale`, by a kernel. */
export type NormalFill = (
  tensor: { readonly storage: Storage; readonly dtype: DType; readonly size: number },
  start: number,
  scale: number,
) => void;

/** The runtime knows no kernel language, so the package that has both brings the kernel. */
export const onDevice: { fillNormal?: NormalFill } = {};

/** For fewer values, the host takes less time than compiling that kernel does. */
export const fewestOnDevice = 2 ** 22;
