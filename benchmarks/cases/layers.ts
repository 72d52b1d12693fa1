/** Graphs of one layer, at the sizes of those of MiniLM, BERT, GPT-2, Llama, ViT, ResNet-50 and some grouped networks. */
import { f16, f32 } from "tilewright";
import type { Benchmark } from "../harness/benchmark.ts";
import { poseGraph } from "../harness/graph-problem.ts";
import { kernelBenchmark } from "../harness/kernel-benchmark.ts";
import { dot } from "../harness/periodic.ts";
import { type Attending, againstPyTorch, attentionRow, shapesOf, shortAttentions, square } from "./attention.ts";

type Shape = readonly number[];

const linearLayers = [
  [128, 1152, 384],
  [128, 2304, 768],
  [128, 768, 3072],
  [512, 576, 1536],
  [512, 3072, 768],
  [512, 49152, 576],
  [512, 50257, 768],
  [6304, 768, 3072],
  [8192, 1536, 384],
  [12288, 2304, 768],
  [12288, 768, 3072],
  [200704, 256, 64],
];

/** A · Bᵀ + bias */
const linearBenchmarks = linearLayers.map(([M, N, K]) =>
  kernelBenchmark({
    group: "layer linear",
    name: `${M}x${N}x${K}`,
    flops: 2 * M * N * K,
    peer: "cuBLAS",
    workload: { workload: "linear", M, N, K },
    tolerance: 1e-3,
    pose: (device) =>
      poseGraph(device, {
        inputs: { a: [M, K] },
        weights: { b: [N, K], bias: [N] },
        output: [M, N],
        define: ({ a, b, bias }) => a.matmul(b.transposed, { to: f32 }).add(bias.to(f32)).to(f16),
        expected:
          ({ a, b, bias }, [m]) =>
          (n) =>
            dot(a.row(m), b.row(n)) + bias.row()[n],
      }),
  }),
);

const convolutionLayers = [1, 64].flatMap((count) =>
  [
    [224, 3, 64, 7, 2],
    [56, 64, 64, 3, 1],
    [56, 128, 128, 3, 2],
    [28, 512, 1024, 1, 2],
    [14, 256, 256, 3, 1],
    [7, 512, 512, 3, 1],
  ].map((layer) => [count, ...layer]),
);

/** The last number is that of the groups. */
const groupedLayers = [
  [32, 56, 96, 96, 7, 1, 96],
  [32, 14, 384, 384, 7, 1, 384],
  [32, 112, 32, 32, 3, 1, 32],
  [32, 56, 128, 128, 3, 1, 32],
  [32, 28, 256, 256, 3, 1, 32],
  [32, 14, 336, 336, 3, 1, 14],
];

function convolutionBenchmark([count, side, C, F, taps, stride, groups = 1]: Shape): Benchmark {
  const [P, before, depth] = [side / stride, (taps - 1) / 2, C / groups];
  const channelsFirst = [0, 3, 1, 2];
  return kernelBenchmark({
    group: groups > 1 ? "layer grouped" : "layer conv",
    name: `${count}x${side}x${side}x${C} by ${F}x${taps}x${taps}${groups > 1 ? ` in ${groups}` : ""}`,
    flops: 2 * count * P * P * F * taps * taps * depth,
    peer: "cuDNN",
    workload: { workload: "convolution", count, side, C, features: F, taps, stride, groups },
    tolerance: 1e-3,
    pose: (device) =>
      poseGraph(device, {
        inputs: { images: [count, side, side, C] },
        weights: { filters: [F, taps, taps, depth] },
        output: [count, P, P, F],
        define: ({ images, filters }) =>
          images
            .permute(channelsFirst)
            .convolve(filters.permute(channelsFirst), { groups, strides: stride, before })
            .permute([0, 2, 3, 1]),
        expected:
          ({ images, filters }, [image, row, column]) =>
          (feature) => {
            const [top, left] = [row, column].map((at) => at * stride - before);
            const first = Math.floor(feature / (F / groups)) * depth;
            let sum = 0;
            for (let y = Math.max(top, 0); y < Math.min(top + taps, side); y++)
              for (let x = Math.max(left, 0); x < Math.min(left + taps, side); x++)
                sum += dot(filters.row(feature, y - top, x - left), images.row(image, y, x).subarray(first));
            return sum;
          },
      }),
  });
}

const attentionLayers: readonly Attending[] = [
  square([1, 12, 128, 64], false),
  square([64, 12, 128, 32], false),
  square([32, 12, 197, 64], false),
  square([32, 12, 384, 64], false),
  square([1, 12, 512, 64], true),
  square([4, 16, 2048, 128], true),
  ...shortAttentions,
];

function attentionBenchmark(sizes: Attending): Benchmark {
  const { batch, heads, groups, queries, keys, size, causal } = sizes;
  const [ofQueries, ofKeys] = shapesOf(sizes);
  return kernelBenchmark({
    ...againstPyTorch("layer attention", sizes),
    pose: (device) =>
      poseGraph(device, {
        inputs: { q: ofQueries, k: ofKeys, v: ofKeys },
        output: ofQueries,
        define({ q, k, v }, graph) {
          const [key, value] = [k, v].map((each) =>
            each
              .expand(2)
              .broadcast([batch, groups, heads / groups, keys, size])
              .reshape([batch, heads, keys, size]),
          );
          const scores = q.matmul(key.transposed, { to: f32 }).mul(size ** -0.5);
          const isSeen = graph.arange(keys).le(graph.arange(queries).expand(1));
          return (causal ? isSeen.select(scores, -Infinity) : scores).softmax(-1).to(f16).matmul(value);
        },
        expected: ({ q, k, v }, coordinates) => attentionRow([q, k, v], coordinates, causal),
      }),
  });
}

export const layerBenchmarks: readonly Benchmark[] = [
  ...linearBenchmarks,
  ...[...convolutionLayers, ...groupedLayers].map(convolutionBenchmark),
  ...attentionLayers.map(attentionBenchmark),
];
