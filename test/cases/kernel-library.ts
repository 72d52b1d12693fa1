/** Every kernel of `tilewright/kernels`, against its own reference, at its own examples and at the edges of its options. */
import { exampleArguments } from "@frontend/tracer";
import { bf16, f8e4m3fnuz, f8e5m2, f16, f32, i8, i32, type Kernel, Tensor } from "tilewright";
import * as kernels from "tilewright/kernels";
import {
  assertMatchesReference,
  assertValues,
  type Case,
  type Formula,
  reader,
  sumOver,
  withClusters,
} from "./case.ts";

type Sizes = Readonly<Record<string, number>>;

interface Subject {
  readonly name: string;
  readonly kernel: Kernel;
  readonly examples: readonly Sizes[];
}

/** `made` is a `Kernel` of any parameters. With no examples given, it gets its last. */
function subject(name: string, made: unknown, ...examples: Sizes[]): Subject {
  const kernel = made as Kernel;
  return { name, kernel, examples: examples.length > 0 ? examples : (kernel.options.examples ?? []).slice(-1) };
}

const heads = (D: number, L = 70, S = 150): Sizes => ({ B: 1, H: 1, G: 1, L, S, D });
const masked = [heads(32, 300, 300), heads(32, 200), heads(80), heads(256)];
const withValues = (sizes: Sizes): Sizes => ({ E: sizes.D, ...sizes });

const factories = Object.entries(kernels) as [
  string,
  (options?: object) => { options: Pick<Kernel["options"], "examples"> },
][];

const variations: readonly Subject[] = [
  ...factories.map(([name, make]) =>
    subject(`${name} in bf16`, make({ dtype: bf16 }), ...(make().options.examples ?? []).slice(0, 1)),
  ),
  subject("matmul of rows that it aligns first", kernels.matmul(), { M: 65, N: 67, K: 259 }),
  ...(["mxfp4", "nvfp4"] as const).map((format) =>
    subject(`microscaledMatmul of ${format}`, kernels.microscaledMatmul({ format }), { M: 70, N: 72, K: 416 }),
  ),
  subject("mxfp4Matmul in tiles of 24 rows", kernels.mxfp4Matmul({ bn: 24 })),
  subject("matmul in three parts", kernels.matmul({ splits: 3 }), { M: 20, N: 130, K: 70 }),
  subject("scaledMatmul of i8, by rows", kernels.scaledMatmul({ factors: i8, scales: "rows" }), {
    M: 70,
    N: 136,
    K: 272,
  }),
  subject("matmul in clusters", kernels.matmul({ bm: 256, bn: 256, bk: 64, warps: 8, cluster: 2 }), {
    M: 300,
    N: 264,
    K: 72,
  }),
  subject(
    "matmul in clusters, transposed and in two parts",
    kernels.matmul({ bm: 256, bn: 144, bk: 64, warps: 8, cluster: 2, transposed: true, splits: 2 }),
    { M: 150, N: 264, K: 72 },
  ),
  subject(
    "matmul in clusters that halve 384 rows",
    kernels.matmul({ bm: 384, bn: 176, bk: 64, warps: 12, cluster: 2 }),
    { M: 400, N: 184, K: 72 },
  ),
  subject(
    "matmul with hints for the cache",
    kernels.matmul().withOptions({ evictFirst: ["b", "c"], evictLast: ["a"] }),
    { M: 70, N: 72, K: 136 },
  ),
  subject("groupedMatmul of whole tiles", kernels.groupedMatmul({ bm: 64, bn: 64, warps: 4 }), {
    M: 300,
    N: 72,
    K: 136,
    G: 4,
  }),
  subject("groupedMatmul in clusters", kernels.groupedMatmul({ bm: 128, bn: 512, bk: 64, warps: 8, cluster: 2 }), {
    M: 300,
    N: 264,
    K: 72,
    G: 2,
  }),
  subject("scaledMatmul in clusters, by rows", kernels.scaledMatmul({ bm: 256, cluster: 2, scales: "rows" }), {
    M: 140,
    N: 136,
    K: 272,
  }),
  subject(
    "scaledSparseMatmul of i8, in clusters and by rows",
    kernels.scaledSparseMatmul({ factors: i8, scales: "rows", bm: 32, bn: 256, cluster: 2 }),
    { M: 40, N: 264, K: 288 },
  ),
  subject("mxfp4Matmul of few rows in bf16", kernels.mxfp4Matmul({ dtype: bf16 })),
  subject("scaledMatmul of f8e5m2", kernels.scaledMatmul({ factors: f8e5m2 })),
  subject("scaledMatmul of f8e4m3fnuz", kernels.scaledMatmul({ factors: f8e4m3fnuz })),
  subject(
    "causal attention",
    kernels.attention({ causal: true }),
    ...[...masked, heads(40), heads(96), { ...heads(192), E: 128 }].map(withValues),
  ),
  subject("causal attention of more blocks than multiprocessors", kernels.attention({ causal: true, bm: 64 }), {
    B: 3,
    H: 15,
    G: 1,
    L: 130,
    S: 130,
    D: 16,
    E: 16,
  }),
  subject(
    "causal attention of few queries",
    kernels.attention({ causal: true }),
    { B: 2, H: 6, G: 2, L: 7, S: 530, D: 40, E: 24 },
    { B: 1, H: 4, G: 2, L: 5, S: 3, D: 64, E: 64 },
  ),
  subject("attention of one query", kernels.attention(), { B: 1, H: 4, G: 1, L: 1, S: 600, D: 128, E: 128 }),
  // Scores this far apart make a row's peak rise, by less than the softmax's slack and by more.
  subject("steep attention", kernels.attention({ scale: 1 }), ...[64, 128].map((D) => withValues(heads(D, 70, 600)))),
  subject("steep pagedAttention", kernels.pagedAttention({ scale: 1 })),
  subject("steep latentAttention", kernels.latentAttention({ scale: 1, splits: 1 })),
  subject("attention in a window", kernels.attention({ window: 50 }), ...masked.slice(0, 2).map(withValues)),
  subject("causal raggedAttention", kernels.raggedAttention({ causal: true, scale: 0.2 })),
  subject("causal attentionBackward", kernels.attentionBackward({ causal: true }), ...masked, heads(128)),
  subject("causal attentionBackward whose heads leave a section short", kernels.attentionBackward({ causal: true }), {
    ...heads(16, 3, 8500),
    B: 3,
  }),
  subject("attentionBackward in a window", kernels.attentionBackward({ window: 50 }), masked[0]),
  subject("sinkAttention in a window", kernels.sinkAttention({ window: 20 })),
  subject("causal packedAttention", kernels.packedAttention({ causal: true })),
  subject("causal blockSparseAttention", kernels.blockSparseAttention({ causal: true, side: 32 })),
  subject("pagedAttention in four parts", kernels.pagedAttention({ splits: 4 })),
];

const casesOf = ({ name, kernel, examples }: Subject): Case[] =>
  examples.map((sizes) => ({
    name: `${name} at ${Object.entries(sizes)
      .map((size) => size.join("="))
      .join(" ")}`,
    run: (device) =>
      withClusters(device, () => assertMatchesReference(kernel, exampleArguments(kernel, sizes, device), device)),
  }));

const biasedAttention: Case = {
  name: "attention with a soft cap, a slope for each head, and hidden keys",
  run(device) {
    const [q, k, v] = [40, 90, 90].map((length, seed) => Tensor.random(f16, [2, 2, length, 32], device, { seed }));
    const { out } = kernels.attention({
      score: (scores, { batch, head, rows: queries, columns: keys }) =>
        keys
          .rem(3)
          .ne(batch)
          .select(scores.tanh().sub(queries.sub(keys).abs().mul(head.add(1)).mul(0.05)), Number.NEGATIVE_INFINITY),
    })({ q, k, v });
    const [query, key, value] = [q, k, v].map(reader);
    const rows = new Map<string, number[]>();
    const weightsOf = (b: number, h: number, i: number): number[] =>
      Array.from({ length: 90 }, (_, j) => {
        const score = Math.tanh(sumOver(32, (d) => query(b, h, i, d) * key(b, h, j, d)) / Math.sqrt(32));
        return j % 3 === b ? 0 : Math.exp(score - 0.05 * (h + 1) * Math.abs(i + 50 - j));
      });
    const expected: Formula = (b, h, i, d) => {
      const weights = rows.get(`${b} ${h} ${i}`) ?? weightsOf(b, h, i);
      rows.set(`${b} ${h} ${i}`, weights);
      return sumOver(90, (j) => weights[j] * value(b, h, j, d)) / sumOver(90, (j) => weights[j]);
    };
    assertValues(out, expected, { rtol: 2e-3, atol: 2e-3 });
  },
};

const flatAttention: Case = {
  name: "attention whose callback asks for no positions, and makes all scores alike",
  run(device) {
    const q = Tensor.random(f16, [1, 1, 20, 32], device);
    const { out } = kernels.attention({ score: (scores) => scores.mul(0) })({ q, k: q, v: q });
    const value = reader(q);
    assertValues(out, (b, h, _, d) => sumOver(20, (j) => value(b, h, j, d)) / 20, { rtol: 2e-3, atol: 2e-3 });
  },
};

const unfilledGroups: Case = {
  name: "groupedMatmul whose groups end before its rows do",
  run(device) {
    const [a, b] = [Tensor.random(f16, [200, 24], device), Tensor.random(f16, [2, 16, 24], device, { seed: 1 })];
    const [ends, c] = [Tensor.from(i32, [2], [1, 2], device), Tensor.full(f16, [200, 16], Number.NaN, device)];
    kernels.groupedMatmul({ bm: 64, bn: 64, warps: 4 })({ a, b, ends, c });
    const [left, right] = [a, b].map(reader);
    const expected: Formula = (m, n) => (m < 2 ? sumOver(24, (k) => left(m, k) * right(m, n, k)) : 0);
    assertValues(c, expected, { rtol: 2e-3, atol: 2e-3 });
  },
};

const risingScan: Case = {
  name: "chunkScan with levels that rise, and NaN past the end",
  run(device) {
    const [L, Q] = [20, 32];
    const ofSteps = (value: (step: number) => number) =>
      Tensor.from(f16, [1, 1, 1, Q], (step) => (step < L ? value(step) : Number.NaN), device);
    const filled = (value: number, ...shape: number[]) => Tensor.full(f16, shape, value, device);
    const { out } = kernels.chunkScan()({
      ...{ cb: filled(1, 1, 1, 1, Q, Q), x: filled(1, 1, L, 1, 16), dt: ofSteps(() => 1), dA: ofSteps((s) => s / 8) },
      ...{ C: filled(0, 1, L, 1, 16), prev: filled(0, 1, 1, 1, 16, 16), D: filled(0, 1) },
    });
    assertValues(out, (_, l) => sumOver(l + 1, (s) => Math.exp((l - s) / 8)), { rtol: 2e-3, atol: 2e-3 });
  },
};

const oddSamples: Case = {
  name: "sampling gives no token for a row with NaN or no finite logit, and never a hidden one",
  run(device) {
    const rows = [
      [0, Number.NaN, 1, 2],
      Array(4).fill(-Infinity),
      [-Infinity, 0, 0, -Infinity],
      [-Infinity, 0, 0, -Infinity],
    ];
    const [logits, ones] = [Tensor.from(f32, [4, 4], rows.flat(), device), Tensor.full(f32, [4], 1, device)];
    const draws = Tensor.from(f32, [4], [0.5, 0.5, 0, 1 - 2 ** -24], device);
    for (const sample of [kernels.topPSampling({ dtype: f32 }), kernels.topKSampling({ dtype: f32, k: 3 })])
      assertValues(sample({ logits, temperatures: ones, shares: ones, draws }).tokens, (m) => [-1, -1, 1, 2][m]);
  },
};

export const kernelLibraryCases: readonly Case[] = factories.flatMap(([name, make]) => casesOf(subject(name, make())));

/** These are too many for every simulator. */
export const kernelVariationCases: readonly Case[] = [
  ...variations.flatMap(casesOf),
  ...[biasedAttention, flatAttention, unfilledGroups, risingScan, oddSamples],
];
