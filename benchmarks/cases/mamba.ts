/** Mamba-2's chunk scan, and its whole forward pass. All heads are one group. */
import { type Device, f16, f32, Tensor } from "tilewright";
import { chunkScan, mamba2 } from "tilewright/kernels";
import { chunkScan as example } from "../../examples/mamba-chunk-scan.ts";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { addScaled, dot, normalValues, PeriodicTensor, random } from "../harness/periodic.ts";
import { type Factory, type Problem, problem, shared } from "../harness/problem.ts";

/** `Q` is the steps of a chunk, `P` the size of a head, and `N` that of the state. */
export type Sizes = Readonly<Record<"batch" | "length" | "heads" | "Q" | "P" | "N", number>>;

const bias = -3;
const softplus = (value: number): number => Math.log1p(Math.exp(value));

/** Small positive steps, and their running sum within each chunk, negated. A period is a prime number of chunks. */
function stepsAndDecays(shape: readonly number[], Q: number, device: Device): PeriodicTensor<typeof f16>[] {
  const steps = normalValues(0)
    .subarray(0, 251 * Q)
    .map((value) => softplus(value + bias));
  const decays = new Float64Array(steps.length);
  for (let at = 0; at < steps.length; at++) decays[at] = (at % Q === 0 ? 0 : decays[at - 1]) - steps[at];
  return [steps, decays].map((values) => new PeriodicTensor(f16, shape, device, values));
}

type Operands = Record<"cb" | "x" | "dt" | "dA" | "C" | "prev" | "D" | "out", Tensor<typeof f16>>;

function poseScan(factory: Factory<Operands>, { batch, length, heads, Q, P, N }: Sizes, device: Device): Problem {
  const chunks = length / Q;
  const [cb, x, C, prev, D] = random(
    f16,
    device,
    [batch, chunks, 1, Q, Q],
    [batch, length, heads, P],
    [batch, length, 1, N],
    [batch, chunks, heads, P, N],
    [heads],
  );
  const [dt, dA] = stepsAndDecays([batch, heads, chunks, Q], Q, device);
  const out = Tensor.empty(f16, x.tensor.shape, device);
  const inputs = { cb: cb.tensor, x: x.tensor, dt: dt.tensor, dA: dA.tensor, C: C.tensor, prev: prev.tensor };
  return problem(
    factory,
    { ...inputs, D: D.tensor, out },
    {
      output: out,
      expectedRow([b, position, h]) {
        const [chunk, l] = [Math.floor(position / Q), position % Q];
        const [steps, decays, scores] = [dt.row(b, h, chunk), dA.row(b, h, chunk), cb.row(b, chunk, 0, l)];
        const sum = x.row(b, position, h).map((value) => D.row()[h] * value);
        for (let s = 0; s <= l; s++)
          addScaled(sum, scores[s] * Math.exp(decays[l] - decays[s]) * steps[s], x.row(b, chunk * Q + s, h));
        return (p) => sum[p] + Math.exp(decays[l]) * dot(C.row(b, position, 0), prev.row(b, chunk, h, p));
      },
    },
  );
}

function againstTriton(group: string, factory: Factory<Operands>, sizes: Sizes): KernelCase {
  const { batch, length, heads, Q, P, N } = sizes;
  return {
    group,
    name: `${batch}x${length}x${heads}`,
    flops: batch * length * heads * P * (Q + 2 * N),
    peer: "Triton",
    workload: { workload: "chunk_scan", ...sizes },
    tolerance: 3e-3,
    pose: (device) => poseScan(factory, sizes, device),
  };
}

const scan = shared(chunkScan<typeof f16>);

export const chunkScanCase = (sizes: Sizes): KernelCase => againstTriton("chunk scan", scan, sizes);

export const exampleScanCase = (sizes: Sizes): KernelCase => againstTriton("example chunk scan", example, sizes);

/** The reference is the recurrence itself, unrolled backwards to a state of zeros. */
function posePass({ batch, length, heads, Q, P, N }: Sizes, device: Device): Problem {
  const projections = [batch, length, 1, N];
  const [x, B, C, steps] = random(f16, device, [batch, length, heads, P], projections, projections, [
    batch,
    length,
    heads,
  ]);
  const [D] = random(f32, device, [heads]);
  const rate = (h: number): number => -(1 + (h % 16)) / 16;
  const perHead = {
    bias: Tensor.full(f32, [heads], bias, device),
    A: Tensor.from(f32, [heads], rate, device),
    D: D.tensor,
  };
  const [state, out] = [Tensor.empty(f32, [batch, heads, P, N], device), Tensor.empty(f16, x.tensor.shape, device)];
  const args = {
    x: x.tensor,
    B: B.tensor,
    C: C.tensor,
    steps: steps.tensor,
    ...perHead,
    state,
    out,
    Q,
    chunks: length / Q,
  };
  const posed = problem(mamba2<typeof f16>, args, {
    output: out,
    expectedRow([b, position, h]) {
      const sum = x.row(b, position, h).map((value) => D.row()[h] * value);
      for (let s = position, decay = 1; s >= 0; s--) {
        const dt = softplus(steps.row(b, s)[h] + bias);
        addScaled(sum, decay * dt * dot(C.row(b, position, 0), B.row(b, s, 0)), x.row(b, s, h));
        decay *= Math.exp(rate(h) * dt);
      }
      return (p) => sum[p];
    },
  });
  return {
    ...posed,
    build(options) {
      state.zero();
      return posed.build(options);
    },
  };
}

/** The peer only copies as many bytes as `x` has. */
export function mambaCase(sizes: Sizes): KernelCase {
  const { batch, length, heads, Q, P, N } = sizes;
  return {
    group: "mamba2",
    name: `${batch}x${length}x${heads}`,
    flops: batch * length * (heads * P * (Q + 4 * N) + 2 * Q * N),
    peer: "copy",
    workload: { workload: "copy", size: batch * length * heads * P },
    tolerance: 3e-3,
    pose: (device) => posePass(sizes, device),
  };
}
