/**
 * Cross-entropy with its gradient. A row is needed twice. As much of its head as fits waits in shared memory, and the tail is read
 * again at once, latest first, while the cache still has it.
 */
import { f16, f32, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option, type Tile, type View } from "@frontend/tracer";
import { softmaxOf } from "../attention/checks.ts";
import { leastFloat } from "../attention/running-softmax.ts";
import { fitted } from "../extents.ts";
import { factory } from "../factory.ts";
import { roundings } from "../halves.ts";
import { elementsOf, scattered, tabulate } from "../reference.ts";
import { type Logit, type LogitOptions, logitFields } from "./options.ts";

export interface CrossEntropyOptions<D extends Logit> extends LogitOptions<D> {
  /** How many bytes of a row may wait in shared memory. */
  readonly keptBytes?: number;
}

type Sizes = Readonly<Record<"M" | "V", number>>;
type Inputs = Readonly<Record<"logits" | "labels", HostArray> & { scale: number }>;

const checks = (dtype: Logit) => ({
  examples: [
    { M: 1, V: 120_008 },
    { M: 4, V: 1001 },
  ],
  tolerance: { ...roundings(2, dtype), atol: 1e-7 },
  inputs: ({ M, V }: Sizes, device: Device) => ({
    labels: Tensor.from(i32, [M], (m) => (m % 4 === 2 ? -100 : Math.floor(scattered(m, 1) * V)), device),
    scale: 0.5,
  }),
  reference({ logits, labels, scale }: Inputs, { M, V }: Sizes) {
    const [logit, label] = [logits, labels].map(elementsOf);
    const rows = Array.from({ length: M }, (_, m) => softmaxOf(tabulate([V], (v) => logit(m, v))));
    return {
      losses: tabulate([M], (m) => (label(m) < 0 ? 0 : rows[m].logTotal - logit(m, label(m)))),
      gradients: tabulate([M, V], (m, v) => (label(m) < 0 ? 0 : scale * (rows[m].weights[v] - Number(v === label(m))))),
    };
  },
});

/** So many neighbours share a running peak, and lie in one thread. */
const run = 8;

/** The greatest logit of some steps, and the total of their weights beside it. */
type Weighed = readonly [peak: Tile, total: Tile];

function weighOnce(runsAt: (step: Tile) => Tile, range: readonly [number, number], lanes: number): Weighed {
  const [peaks, totals] = [T.fragment(f32, [lanes, 1], leastFloat), T.fragment(f32, [lanes, 1], 0)];
  for (const at of T.serial(range, { unroll: 4 })) {
    const values = runsAt(at);
    const next = peaks.maximum(values.max(1));
    totals.set(totals.fma(peaks.sub(next).exp(), values.sub(next).exp().sum(1)));
    peaks.set(next);
  }
  const peak = peaks.max(0).item();
  return [peak, totals.mul(peaks.sub(peak).exp()).sum(0).item()];
}

/** What lies in shared memory is cheaper to read twice than to rescale. */
function weighTwice(partAt: (step: Tile) => Tile, steps: number, width: number): Weighed {
  const peaks = T.fragment(f32, [width], leastFloat);
  for (const at of T.serial(steps, { unroll: 2 })) peaks.set(peaks.maximum(partAt(at)));
  const [peak, totals] = [peaks.max(0).item(), T.fragment(f32, [width], 0)];
  for (const at of T.serial(steps, { unroll: 2 })) totals.set(totals.add(partAt(at).sub(peak).exp()));
  return [peak, totals.sum(0).item()];
}

function makeCrossEntropy<D extends Logit = typeof f16>(options: CrossEntropyOptions<D> = {}) {
  const { dtype = f16 as D } = options;
  const parameters = {
    logits: T.input(dtype, ["M", T.static("V")]),
    labels: T.input(i32, ["M"]),
    scale: T.scalar(f32),
    losses: T.output(f32, ["M"]),
    gradients: T.output(dtype, ["M", "V"]),
  };
  return kernel("cross_entropy", parameters, ({ logits, labels, scale, losses, gradients }, { M, V }) => {
    const { waveSize, sharedBytes } = T.target;
    const { warps = fitted(V / (64 * waveSize), 1, 1024 / waveSize), keptBytes = sharedBytes - 8192 } = options;
    const lanes = 2 * warps * waveSize;
    const step = lanes * run;
    const [steps, keptSteps] = [Math.ceil(V / step), Math.floor(Math.min(V, (8 * keptBytes) / dtype.bits) / step)];
    function differentiate(m: Tile, label: Tile): void {
      const [row, own] = [logits.at(m), (at: Tile): View => gradients.at(m).tile([at], [step])];
      const head = keptSteps > 0 ? T.shared(row.tile([0], [keptSteps * step])) : undefined;
      const part = (source: View, at: Tile): Tile => source.tile([at], [step]).load({ fill: -Infinity }).to(f32);
      const parts = [
        weighOnce((at) => T.reshape(part(row, at), [lanes, run]), [keptSteps, steps], lanes),
        ...(head ? [weighTwice((at) => part(head, at), keptSteps, step)] : []),
      ];
      const peak = parts.map(([most]) => most).reduce((a, b) => a.maximum(b));
      const total = parts.map(([most, own]) => own.mul(most.sub(peak).exp())).reduce((a, b) => a.add(b));
      const chosen = row.at(label).load({ fill: Number.NaN }).to(f32);
      losses.at(m).set(total.log().add(peak.sub(chosen)));
      const factor = scale.div(total);
      const slopeAt = (logit: Tile): Tile => logit.sub(peak).exp().mul(factor);
      const write = (source: View, at: Tile): void => own(at).set(slopeAt(part(source, at)));
      for (const at of T.serial([steps - 1, keptSteps - 1], { step: -1, unroll: 4 })) write(row, at);
      if (head) for (const at of T.serial(keptSteps, { unroll: 2 })) write(head, at);
      gradients.at(m, label).set(slopeAt(chosen).sub(scale));
    }
    function ignore(m: Tile): void {
      losses.at(m).set(0);
      for (const at of T.serial(steps)) gradients.at(m).tile([at], [step]).set(0);
    }
    for (const [m] of T.grid([M], { warps })) {
      const label = labels.at(m).load();
      T.if(
        label.lt(0),
        () => ignore(m),
        () => differentiate(m, label),
      );
    }
  }).withOptions({ fastMath: true, ...checks(dtype) });
}

/** Each row's −log softmax(logits)[label], and `scale` times its gradient. A negative label gives zeros, and one past the end a loss of NaN. */
export const crossEntropy = factory("crossEntropy", { ...logitFields, keptBytes: option.count }, makeCrossEntropy);
