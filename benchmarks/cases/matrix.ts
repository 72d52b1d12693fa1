/** Every benchmark, with its sizes. */
import { bf16, f16 } from "tilewright";
import type { Benchmark, Compilable } from "../harness/benchmark.ts";
import { type KernelCase, kernelBenchmark } from "../harness/kernel-benchmark.ts";
import {
  attentionBackwardCase,
  attentionCase,
  exampleAttentionCase,
  type Shape,
  shortAttentionCases,
} from "./attention.ts";
import { blockBenchmarks } from "./block-language.ts";
import { latentCase, pagedCase } from "./decoding.ts";
import { graphBenchmarks } from "./graphs.ts";
import { hostBenchmarks } from "./host.ts";
import { layerBenchmarks } from "./layers.ts";
import { crossEntropyCase, topKCase } from "./logits.ts";
import { chunkScanCase, exampleScanCase, mambaCase } from "./mamba.ts";
import { exampleMatmulCases, groupedCase, logarithmicShapes, matmulCases, randomShapes, type Sizes } from "./matmul.ts";
import { normCases } from "./norms.ts";
import { blockScaledCase, fourBitCase, mxfp4Case, scaledCase, sparseCase } from "./quantised.ts";
import { untimedKernels } from "./untimed.ts";
import { expertsCase, gatedDeltaCase, sinkCase } from "./whole-layers.ts";

const cube = (side: number): Sizes => [side, side, side];
const large: readonly Sizes[] = [cube(2048), cube(4096), cube(8192), [4096, 14336, 4096]];
const products: readonly Sizes[] = [cube(1024), ...large, [128, 4096, 4096], [16, 4096, 4096]];

const attentionShapes: readonly Shape[] = [
  [4, 16, 4096, 128],
  [4, 32, 4096, 64],
  [1, 16, 16384, 128],
];
const fullAndCausal = (make: (shape: Shape, causal: boolean) => KernelCase): KernelCase[] =>
  attentionShapes.flatMap((shape) => [make(shape, false), make(shape, true)]);

const mamba = { batch: 8, length: 4096, heads: 80, Q: 256, P: 64, N: 128 };

/** The kernels of `tilewright/kernels`. */
export const libraryBenchmarks: readonly Benchmark[] = [
  ...[f16, bf16].flatMap((dtype) => matmulCases(dtype, products)),
  ...matmulCases(f16, randomShapes(20), "matmul random"),
  ...[4096, 8192].map((side) => scaledCase(cube(side))),
  ...[1, 16].map((M) => fourBitCase([M, 28672, 8192])),
  ...fullAndCausal(attentionCase),
  ...fullAndCausal(attentionBackwardCase),
  pagedCase({ batch: 32, heads: 32, groups: 8, length: 8192, size: 128, page: 16 }),
  ...normCases(32768, 4096),
  mambaCase(mamba),
  ...[1024, 2048, 4096, 8192, 16384, 32768].map((length) => chunkScanCase({ ...mamba, length })),
  latentCase({ batch: 64, heads: 128, length: 4096, C: 512, R: 64 }),
  blockScaledCase(cube(4096)),
  groupedCase(8, [512, 4096, 4096]),
  ...[mxfp4Case([16, 28672, 8192]), mxfp4Case([4096, 8192, 8192])],
  ...[4096, 8192].map((side) => sparseCase(cube(side))),
  expertsCase({ M: 8192, D: 2048, F: 768, E: 128, k: 8 }),
  sinkCase([1, 64, 16384, 64], 128),
  ...[crossEntropyCase(4096, 151936), topKCase(64, 151936, 50)],
].map(kernelBenchmark);

/** Its peer is a package of its own, so it is timed only when it is named. */
const gatedDelta = kernelBenchmark(gatedDeltaCase([2, 8192, 32, 128]));

export const libraryKernels: readonly Compilable[] = [...libraryBenchmarks, gatedDelta, ...untimedKernels];

/** One case of each algorithm. Every case on every target would take minutes to compile. */
const samples = new Set([
  "matmul f16 4096x4096x4096",
  "fp8 matmul 4096x4096x4096",
  "4-bit matmul 1x28672x8192",
  "grouped matmul 8 of 512x4096x4096",
  "attention forward 4x16x4096x128 causal",
  "attention backward 4x16x4096x128 causal",
  "paged decoding 32x32x8192x128",
  "latent attention 64x128x4096x(512+64)",
  "chunk scan 8x4096x80",
  "norm layer 32768x4096",
]);

/** What is compiled for a target when no pattern is given. */
export const compiledFor = (target: string): readonly Compilable[] =>
  libraryKernels.filter(({ name }) => target === "sm_90a" || samples.has(name));

const exampleBenchmarks = [
  ...[f16, bf16].flatMap((dtype) => exampleMatmulCases(dtype, large)),
  ...fullAndCausal(exampleAttentionCase),
  exampleScanCase(mamba),
].map(kernelBenchmark);

/** The formula that chooses tiles was fitted to the first twenty random shapes, and must not be fitted to these. */
const unseenBenchmarks = matmulCases(f16, randomShapes(40).slice(20), "unseen matmul").map(kernelBenchmark);

export const benchmarks: readonly Benchmark[] = [
  ...libraryBenchmarks,
  gatedDelta,
  ...unseenBenchmarks,
  ...matmulCases(f16, [[4096, 4096, 4100], cube(2047)], "unaligned matmul").map(kernelBenchmark),
  ...matmulCases(f16, logarithmicShapes(40), "any matmul").map(kernelBenchmark),
  ...shortAttentionCases.map(kernelBenchmark),
  ...exampleBenchmarks,
  ...blockBenchmarks,
  ...graphBenchmarks,
  ...layerBenchmarks,
  ...hostBenchmarks,
];
