/** What Mamba-2's kernels should give. The whole pass is checked against the recurrence itself, which knows no chunks. */
import { type DType, f32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { HostArray } from "@frontend/tracer";
import { roundings } from "../halves.ts";
import { elementsOf, type Formula, scattered, sumOver, tabulate } from "../reference.ts";

type Sizes = Readonly<Record<"batch" | "chunks" | "G" | "H" | "L" | "Q" | "P" | "N", number>>;
type Inputs<Name extends string> = Readonly<Record<"x" | "C" | "D" | Name, HostArray>>;

const examples = [
  { batch: 1, chunks: 2, G: 1, H: 2, L: 300, Q: 256, P: 64, N: 128 },
  { batch: 2, chunks: 3, G: 2, H: 18, L: 70, Q: 32, P: 16, N: 16 },
];

const formulas = <Name extends string>(inputs: Readonly<Record<Name, HostArray>>): Record<Name, Formula> =>
  Object.fromEntries(Object.entries<HostArray>(inputs).map(([name, array]) => [name, elementsOf(array)])) as Record<
    Name,
    Formula
  >;

export const chunkScanChecks = <D extends DType>(dtype: D) => ({
  examples,
  flops: ({ batch, L, H, P, Q, N }: Sizes) => batch * L * H * P * (Q + 2 * N),
  tolerance: roundings(4, dtype, 4),
  inputs({ batch, H, chunks, Q }: Sizes, device: Device) {
    const shape = [batch, H, chunks, Q];
    const steps = tabulate([batch * H * chunks * Q], (at) => 0.1 * scattered(at, 7));
    const levels = steps.map((_, at) => -sumOver((at % Q) + 1, (back) => steps[at - back]));
    return { dt: Tensor.from(dtype, shape, steps, device), dA: Tensor.from(dtype, shape, levels, device) };
  },
  reference(inputs: Inputs<"cb" | "dt" | "dA" | "prev">, { batch, G, H, L, Q, P, N }: Sizes) {
    const { cb, x, dt, dA, C, prev, D } = formulas(inputs);
    const out = new Float64Array(batch * L * H * P);
    for (let row = 0; row < batch * L * H; row++) {
      const [b, time, h] = [Math.floor(row / H / L), Math.floor(row / H) % L, row % H];
      const [c, l, g] = [Math.floor(time / Q), time % Q, Math.floor(h / (H / G))];
      const weights = tabulate(
        [l + 1],
        (s) => cb(b, c, g, l, s) * Math.exp(dA(b, h, c, l) - dA(b, h, c, s)) * dt(b, h, c, s),
      );
      const carried = (p: number): number =>
        Math.exp(dA(b, h, c, l)) * sumOver(N, (n) => C(b, time, g, n) * prev(b, c, h, p, n));
      const own = (p: number): number => sumOver(l + 1, (s) => weights[s] * x(b, c * Q + s, h, p));
      out.set(
        tabulate([P], (p) => own(p) + carried(p) + D(h) * x(b, time, h, p)),
        row * P,
      );
    }
    return { out };
  },
});

export const mambaChecks = (dtype: DType) => ({
  examples,
  flops: ({ batch, L, G, H, P, Q, N }: Sizes) => batch * L * (H * P * (Q + 4 * N) + 2 * G * Q * N),
  tolerance: roundings(4, dtype, 8),
  inputs: ({ H }: Sizes, device: Device) => ({
    A: Tensor.from(f32, [H], (h) => -0.1 - 4 * scattered(h, 1) ** 2, device),
    bias: Tensor.from(f32, [H], (h) => -3 - 2 * scattered(h, 2), device),
  }),
  reference(inputs: Inputs<"B" | "steps" | "bias" | "A" | "state">, { batch, G, H, L, P, N }: Sizes) {
    const { x, B, C, steps, bias, A, D } = formulas(inputs);
    const [state, out] = [
      Float64Array.from(inputs.state.values as ArrayLike<number>),
      new Float64Array(batch * L * H * P),
    ];
    for (let row = 0; row < batch * L * H; row++) {
      const [b, time, h] = [Math.floor(row / H / L), Math.floor(row / H) % L, row % H];
      const [dt, g] = [Math.log1p(Math.exp(steps(b, time, h) + bias(h))), Math.floor(h / (H / G))];
      const [decay, writes, reads] = [
        Math.exp(A(h) * dt),
        tabulate([N], (n) => B(b, time, g, n)),
        tabulate([N], (n) => C(b, time, g, n)),
      ];
      for (let p = 0; p < P; p++) {
        const [own, input] = [state.subarray(((b * H + h) * P + p) * N), x(b, time, h, p)];
        for (let n = 0; n < N; n++) own[n] = decay * own[n] + dt * input * writes[n];
        out[row * P + p] = sumOver(N, (n) => own[n] * reads[n]) + D(h) * input;
      }
    }
    return { out, state };
  },
});
