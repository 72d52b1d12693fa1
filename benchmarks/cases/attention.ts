/** Attention's forward and backward passes, against cuDNN. */
import { type Device, f16, f32, Tensor } from "tilewright";
import { attention, attentionBackward } from "tilewright/kernels";
import { attention as example } from "../../examples/attention.ts";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { addScaled, dot, type PeriodicTensor, random } from "../harness/periodic.ts";
import { type Check, type Factory, type Problem, problem, shared } from "../harness/problem.ts";

export type Shape = readonly [batch: number, heads: number, length: number, size: number];
type Rows = PeriodicTensor<typeof f16>;
type Row = (column: number) => number;

/** Σ softmax(score)[j] · value(j), in float64. */
export function softmaxMean(count: number, score: (j: number) => number, value: (j: number) => Float64Array): Row {
  const sum = new Float64Array(value(0).length);
  let total = 0;
  for (let j = 0; j < count; j++) {
    // Scores of normal values are far too small to overflow a double, so no maximum is subtracted.
    const weight = Math.exp(score(j));
    addScaled(sum, weight, value(j));
    total += weight;
  }
  return (column) => sum[column] / total;
}

/** One row of the result. */
export function attentionRow([q, k, v]: readonly Rows[], coordinates: readonly number[], causal: boolean): Row {
  const [[, heads, , size], [, groups, keys], [batch, head, i]] = [q.tensor.shape, k.tensor.shape, coordinates];
  const [query, group] = [q.row(...coordinates), Math.floor(head / (heads / groups))];
  const score = (j: number): number => dot(query, k.row(batch, group, j)) / Math.sqrt(size);
  return softmaxMean(causal ? i + 1 : keys, score, (j) => v.row(batch, group, j));
}

type Operands = Record<"q" | "k" | "v" | "out", Tensor<typeof f16>>;

/** `more` has the arguments that only some kernels take. */
export function poseAttention<More extends object>(
  factory: Factory<Operands & NoInfer<More>>,
  shape: Shape,
  causal: boolean,
  device: Device,
  more = {} as More,
): Problem {
  const [q, k, v] = random(f16, device, shape, shape, shape);
  const args = { q: q.tensor, k: k.tensor, v: v.tensor, out: Tensor.empty(f16, shape, device), ...more };
  const check: Check = { output: args.out, expectedRow: (coordinates) => attentionRow([q, k, v], coordinates, causal) };
  return problem((options) => factory({ ...options, causal }), args, check);
}

const totalsFor = (shape: Shape, device: Device): { logTotals: Tensor<typeof f32> } => ({
  logTotals: Tensor.empty(f32, shape.slice(0, -1), device),
});

/** `products` is how many of a head's size each pair of a query and a key takes part in. */
function againstCudnn(
  workload: string,
  shape: Shape,
  causal: boolean,
  products: number,
): Omit<KernelCase, "group" | "pose"> {
  const [batch, heads, length, size] = shape;
  return {
    name: `${shape.join("x")} ${causal ? "causal" : "full"}`,
    flops: (2 * products * batch * heads * length * length * size) / (causal ? 2 : 1),
    peer: "cuDNN",
    workload: { workload, batch, heads, length, size, causal },
    tolerance: 3e-3,
  };
}

const [forward, backward] = [shared(attention<typeof f16>), shared(attentionBackward<typeof f16>)];

export const attentionCase = (shape: Shape, causal: boolean): KernelCase => ({
  ...againstCudnn("attention", shape, causal, 2),
  group: "attention forward",
  pose: (device) => poseAttention(forward, shape, causal, device, totalsFor(shape, device)),
});

export const exampleAttentionCase = (shape: Shape, causal: boolean): KernelCase => ({
  ...againstCudnn("attention", shape, causal, 2),
  group: "example attention",
  pose: (device) => poseAttention(example, shape, causal, device),
});

/** For each query of one head: the logarithm of its softmax's total, and the mean of its weights' gradients. */
type Statistics = (b: number, h: number) => Readonly<Record<"logTotals" | "means", ArrayLike<number>>>;

/**
 * A key's gradient needs the statistics of every query, which would take a whole forward pass in float64. So they are
 * read from the forward results that the kernel is given. A query's gradient is worked out from the inputs alone, which
 * checks those results too.
 */
function gradientChecks(
  [q, k, v, dOut]: readonly Rows[],
  [dQ, dK, dV]: readonly Tensor[],
  statistics: Statistics,
  causal: boolean,
): Check[] {
  const [, , length, size] = q.tensor.shape;
  const scale = size ** -0.5;

  function ofQuery([b, h, i]: readonly number[]): Row {
    const [query, gradient, count] = [q.row(b, h, i), dOut.row(b, h, i), causal ? i + 1 : length];
    const scores = Float64Array.from({ length: count }, (_, j) => Math.exp(scale * dot(query, k.row(b, h, j))));
    const total = scores.reduce((sum, score) => sum + score);
    const dWeights = scores.map((_, j) => dot(gradient, v.row(b, h, j)));
    const [mean, sum] = [dot(scores, dWeights) / total, new Float64Array(size)];
    for (let j = 0; j < count; j++) addScaled(sum, (scale * scores[j] * (dWeights[j] - mean)) / total, k.row(b, h, j));
    return (column) => sum[column];
  }

  function ofKey([b, h, j]: readonly number[], isValue: boolean): Row {
    const { logTotals, means } = statistics(b, h);
    const [key, value, sum] = [k.row(b, h, j), v.row(b, h, j), new Float64Array(size)];
    for (let i = causal ? j : 0; i < length; i++) {
      const [query, gradient] = [q.row(b, h, i), dOut.row(b, h, i)];
      const weight = Math.exp(scale * dot(query, key) - logTotals[i]);
      if (isValue) addScaled(sum, weight, gradient);
      else addScaled(sum, scale * weight * (dot(gradient, value) - means[i]), query);
    }
    return (column) => sum[column];
  }

  // Under the mask, the first query's gradient is zero, and the last key's comes of one small weight.
  return [
    { output: dQ, expectedRow: ofQuery, hasFaintRows: causal },
    { output: dK, expectedRow: (coordinates) => ofKey(coordinates, false), hasFaintRows: causal },
    { output: dV, expectedRow: (coordinates) => ofKey(coordinates, true), hasFaintRows: causal },
  ];
}

function statisticsOf(out: Tensor<typeof f16>, logTotals: Tensor<typeof f32>, dOut: Rows): Statistics {
  const [, , length, size] = out.shape;
  const known = new Map<string, ReturnType<Statistics>>();
  return (b, h) => {
    const read = (tensor: Tensor): Float32Array =>
      tensor
        .slice(0, b, b + 1)
        .slice(1, h, h + 1)
        .toArray() as Float32Array;
    const compute = (results: Float64Array): ReturnType<Statistics> => ({
      logTotals: read(logTotals),
      means: Float64Array.from({ length }, (_, i) => dot(dOut.row(b, h, i), results.subarray(i * size))),
    });
    const found = known.get(`${b} ${h}`) ?? compute(new Float64Array(read(out)));
    known.set(`${b} ${h}`, found);
    return found;
  };
}

function poseBackward(shape: Shape, causal: boolean, device: Device): Problem {
  const inputs = random(f16, device, shape, shape, shape, shape);
  const [q, k, v, dOut] = inputs.map(({ tensor }) => tensor);
  const [out, dQ, dK, dV] = inputs.map(() => Tensor.empty(f16, shape, device));
  const saved = { q, k, v, out, ...totalsFor(shape, device) };
  const checks = gradientChecks(inputs, [dQ, dK, dV], statisticsOf(out, saved.logTotals, inputs[3]), causal);
  const posed = problem((options) => backward({ ...options, causal }), { ...saved, dOut, dQ, dK, dV }, ...checks);
  return {
    ...posed,
    async build(options) {
      const [built, before] = await Promise.all([posed.build(options), problem(forward, saved).build({ causal })]);
      before.run();
      return built;
    },
  };
}

export const attentionBackwardCase = (shape: Shape, causal: boolean): KernelCase => ({
  ...againstCudnn("attention_backward", shape, causal, 5),
  group: "attention backward",
  pose: (device) => poseBackward(shape, causal, device),
});

/** One that is causal has as many keys as queries. */
export type Attending = Readonly<Record<"batch" | "heads" | "groups" | "queries" | "keys" | "size", number>> & {
  readonly causal: boolean;
};

export const square = ([batch, heads, length, size]: Shape, causal: boolean): Attending => ({
  ...{ batch, heads, size, causal },
  ...{ groups: heads, queries: length, keys: length },
});

/** A step of decoding, a text encoder, and a diffusion model's attention to its prompt. */
export const shortAttentions: readonly Attending[] = [
  { ...square([1, 32, 8192, 128], false), groups: 8, queries: 1 },
  square([64, 12, 77, 64], true),
  { ...square([2, 8, 4096, 40], false), keys: 77 },
];

/** Those of the queries, and of the keys. */
export const shapesOf = ({ batch, heads, groups, queries, keys, size }: Attending): Shape[] => [
  [batch, heads, queries, size],
  [batch, groups, keys, size],
];

export function againstPyTorch(group: string, sizes: Attending): Omit<KernelCase, "pose"> {
  const { batch, heads, groups, queries, keys, size, causal } = sizes;
  const ofKeys = groups === heads && keys === queries ? "" : ` on ${groups}x${keys}`;
  return {
    group,
    name: `${batch}x${heads}x${queries}x${size}${ofKeys}${causal ? " causal" : ""}`,
    flops: (4 * batch * heads * queries * keys * size) / (causal ? 2 : 1),
    peer: "PyTorch",
    workload: { workload: "any_attention", ...sizes },
    tolerance: 3e-3,
  };
}

export const shortAttentionCases = shortAttentions.map(
  (sizes): KernelCase => ({
    ...againstPyTorch("short attention", sizes),
    pose(device) {
      const [[ofQueries, ofKeys], { causal }] = [shapesOf(sizes), sizes];
      const [q, k, v] = random(f16, device, ofQueries, ofKeys, ofKeys);
      const results = { out: Tensor.empty(f16, ofQueries, device), ...totalsFor(ofQueries, device) };
      const check: Check = { output: results.out, expectedRow: (at) => attentionRow([q, k, v], at, causal) };
      const args = { q: q.tensor, k: k.tensor, v: v.tensor, ...results };
      return problem((options) => attention<typeof f16>({ ...options, causal }), args, check);
    },
  }),
);
