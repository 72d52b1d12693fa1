/**
 * Cross-entropy with its gradient. A row is needed twice, and is taken in steps. Its first steps wait in shared memory, and its last
 * in registers. Any between are read again, latest first, since the cache may still have those.
 */
import { f16, f32, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { adaptive, type HostArray, type Index, option, type Tile } from "@frontend/tracer";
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

/** Each step in shared memory has a buffer, and code, of its own. So it is weighed as soon as it has come. */
const mostKeptSteps = 8;
/** Of each thread's registers. */
const heldBytes = 96;

const counted = (start: number, end: number): number[] => Array.from({ length: end - start }, (_, at) => start + at);

/** The greatest logit that each thread has met, and the total of its weights beside that. A thread loads `run` neighbours at once. */
function runningWeights(threads: number, run: number) {
  const [peaks, totals] = [leastFloat, 0].map((first) => T.fragment(f32, [1, threads, 1], first));
  return {
    add(part: Tile): void {
      const values = T.reshape(part.to(f32), [part.shape[0] / threads / run, threads, run]);
      const next = peaks.maximum(values.max(2).max(0));
      totals.set(totals.fma(peaks.sub(next).exp(), values.sub(next).exp().sum(2).sum(0)));
      peaks.set(next);
    },
    ofRow(): [peak: Tile, total: Tile] {
      const peak = peaks.max(1).item();
      return [peak, totals.mul(peaks.sub(peak).exp()).sum(1).item()];
    },
  };
}

function cappedAt<D extends Logit>(maxRegisters: number | undefined, options: CrossEntropyOptions<D>) {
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
    const { warps = fitted(V / (128 * waveSize), 1, 1024 / waveSize), keptBytes = sharedBytes - 1024 } = options;
    const bytes = dtype.bits / 8;
    const run = Math.min(16 / bytes, V & -V);
    // What a thread has of a step: its logits, and their bytes in registers, where lone ones are not packed.
    const [share, shareBytes] = run > 1 ? [16, 16 * bytes] : [8, 32];
    const step = warps * waveSize * share;
    const steps = Math.ceil(V / step);
    const firstHeld = Math.max(0, steps - Math.floor(heldBytes / shareBytes));
    const keptSteps = Math.min(firstHeld, mostKeptSteps, Math.floor(keptBytes / (step * bytes)));
    function differentiate(m: Tile, label: Tile): void {
      const row = logits.at(m);
      const read = (at: Index): Tile => row.tile([at], [step]).load({ fill: -Infinity });
      const kept = counted(0, keptSteps).map((at) => T.shared(row.tile([at], [step])));
      const weights = runningWeights(warps * waveSize, run);
      for (const at of T.serial([keptSteps, firstHeld], { unroll: 2 })) weights.add(read(at));
      const held = counted(firstHeld, steps).map(read);
      const chosen = row.at(label).load({ fill: Number.NaN }).to(f32);
      for (const buffer of kept) weights.add(buffer.load());
      for (const part of held) weights.add(part);
      const [peak, total] = weights.ofRow();
      losses.at(m).set(total.log().add(peak.sub(chosen)));
      const factor = scale.div(total);
      const slopeAt = (logit: Tile): Tile => logit.to(f32).sub(peak).exp().mul(factor);
      const write = (part: Tile, at: Index): void => gradients.at(m).tile([at], [step]).set(slopeAt(part));
      // Where the gradients are aligned otherwise than the logits, later steps change their layout in the bytes of the first.
      for (const buffer of kept.slice(0, 1)) write(buffer.load(), 0);
      for (const at of T.serial([firstHeld - 1, keptSteps - 1], { step: -1, unroll: 2 })) write(read(at), at);
      for (const [at, part] of held.entries()) write(part, firstHeld + at);
      for (const at of counted(1, keptSteps)) write(kept[at].load(), at);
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
  }).withOptions({ fastMath: true, maxRegisters, ...checks(dtype) });
}

function makeCrossEntropy<D extends Logit = typeof f16>(options: CrossEntropyOptions<D> = {}) {
  // ptxas would take all the registers that one block can have. With 64, a multiprocessor holds 1,024 threads, of however many rows.
  return adaptive(
    (_, { waveSize }) => ({ cap: waveSize === 32 ? 64 : undefined }),
    (choice?: { cap?: number }) => cappedAt(choice?.cap, options),
  );
}

/** Each row's −log softmax(logits)[label], and `scale` times its gradient. A negative label gives zeros, and one past the end a loss of NaN. */
export const crossEntropy = factory("crossEntropy", { ...logitFields, keptBytes: option.count }, makeCrossEntropy);
