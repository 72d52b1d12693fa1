/** The options of `examples/mamba-chunk-scan.ts`, and what `tilewright verify` checks it against. */
import { type Device, f16, f32, type HostArray, Tensor } from "tilewright";

export interface ChunkScanOptions {
  /** Each block takes bm steps of a chunk for this many heads, and adds bk earlier steps at a time. */
  readonly heads?: number;
  readonly bm?: number;
  readonly bk?: number;
  readonly warps?: number;
}

type Sizes = Readonly<Record<"B" | "chunks" | "G" | "H" | "L" | "Q" | "P" | "N", number>>;
type Inputs = Readonly<Record<"cb" | "x" | "dt" | "dA" | "C" | "prev" | "D", HostArray<typeof f16>>>;

/** Small positive steps, as softplus gives them, and their running sum within each chunk, negated. */
export function stepsAndLevels({ B, H, chunks, Q }: Sizes, device: Device): Record<"dt" | "dA", Tensor<typeof f16>> {
  const shape = [B, H, chunks, Q];
  const normal = Tensor.random(f32, shape, device, { seed: 7 }).toArray();
  const steps = Float64Array.from(normal, (value) => Math.log1p(Math.exp(value - 3)));
  const levels = new Float64Array(steps.length);
  for (const [at, step] of steps.entries()) levels[at] = (at % Q === 0 ? 0 : levels[at - 1]) - step;
  return { dt: Tensor.from(f16, shape, steps, device), dA: Tensor.from(f16, shape, levels, device) };
}

function reference({ cb, x, dt, dA, C, prev, D }: Inputs, { B, chunks, G, H, L, Q, P, N }: Sizes) {
  const out = new Float64Array(B * L * H * P);
  for (let row = 0; row < B * L * H; row++) {
    const [b, time, h] = [Math.floor(row / H / L), Math.floor(row / H) % L, row % H];
    const [c, l, g] = [Math.floor(time / Q), time % Q, Math.floor(h / (H / G))];
    const steps = ((b * H + h) * chunks + c) * Q;
    const level = dA.values[steps + l];
    for (let s = 0; s <= l; s++) {
      const score = cb.values[(((b * chunks + c) * G + g) * Q + l) * Q + s];
      const weight =
        score * Math.exp(level - dA.values[steps + s]) * dt.values[steps + s] + (s === l ? D.values[h] : 0);
      for (let p = 0; p < P; p++) out[row * P + p] += weight * x.values[(row - (l - s) * H) * P + p];
    }
    for (let p = 0; p < P; p++) {
      const [readout, state] = [((b * L + time) * G + g) * N, (((b * chunks + c) * H + h) * P + p) * N];
      let carried = 0;
      for (let n = 0; n < N; n++) carried += C.values[readout + n] * prev.values[state + n];
      out[row * P + p] += Math.exp(level) * carried;
    }
  }
  return { out };
}

export const chunkScanChecks = {
  examples: [
    { B: 1, chunks: 1, G: 1, H: 3, L: 256, Q: 256, P: 64, N: 128 },
    { B: 2, chunks: 2, G: 2, H: 4, L: 256, Q: 128, P: 32, N: 64 },
    { B: 1, chunks: 3, G: 1, H: 22, L: 150, Q: 64, P: 16, N: 16 },
  ],
  inputs: stepsAndLevels,
  tolerance: { rtol: 1e-2, atol: 1e-2 },
  flops: ({ B, L, H, P, Q, N }: Sizes) => B * L * H * P * (Q + 2 * N),
  reference,
};
