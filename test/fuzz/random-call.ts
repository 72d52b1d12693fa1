/**
 * A call of one of the library's kernels, with random options, sizes and strides, against that kernel's reference. Its tiles follow
 * from the sizes, so this reaches tilings that no fixed case does.
 */
import { isFloat } from "@core/ir";
import { elementCount, rowMajorStrides, type TargetInfo } from "@core/runtime";
import { exampleArguments } from "@frontend/tracer";
import { bf16, type Device, f8e4m3, f8e5m2, f16, i8, type Kernel, Refusal, Tensor } from "tilewright";
import * as kernels from "tilewright/kernels";
import { forEachRun } from "../../packages/core/runtime/src/strides.ts";
import { bareMatmulTiling } from "../../packages/library/kernels/src/products/matmul-tiling.ts";
import { assertMatchesReference } from "../cases/case.ts";
import { Dice } from "./dice.ts";
import { anySize, mostElements, sizesWithin } from "./sizes.ts";

interface Call {
  readonly options?: object;
  readonly sizes: Readonly<Record<string, number>>;
}

/** `work` bounds the multiply-adds of the reference. */
type Recipe = (dice: Dice, work: number) => Call;

function product(dice: Dice, work: number): Record<"M" | "N" | "K", number> {
  const [M, N, K] = sizesWithin(dice, work, [8192, 8192, 16384]);
  return Math.max(M * N, M * K, N * K) <= mostElements ? { M, N, K } : product(dice, work);
}

function inGroups({ N, K }: Record<"N" | "K", number>): Call["sizes"] {
  const G = Math.ceil(K / 128);
  return { N, K: 128 * G, G, W: 32 * G };
}

const headSize = (dice: Dice): number => (dice.chance(70) ? dice.pick([32, 64, 80, 96, 128, 256]) : anySize(dice, 256));

function heads(dice: Dice, work: number): Call {
  const [D, sharing] = [headSize(dice), dice.pick([1, 1, 2, 3, 4, 8])];
  const [B, G, L, S] = sizesWithin(dice, work / (4 * Math.max(D, 64) * sharing), [8, 16, 2048, 4096]);
  const options = dice.pick([{}, { causal: true }, { causal: true }, { window: anySize(dice, S) }]);
  const sizes = { B, H: G * sharing, G, L, S, D };
  return B * G * Math.max(sharing * L, S) * D <= mostElements ? { options, sizes } : heads(dice, work);
}

function headsAndValues(dice: Dice, work: number): Call {
  const { options, sizes } = heads(dice, work);
  return { options, sizes: { ...sizes, E: dice.chance(80) ? sizes.D : headSize(dice) } };
}

function chunks(dice: Dice, work: number): Call {
  const [Q, P, N] = [dice.pick([16, 64, 128, 256]), dice.pick([16, 24, 64, 128]), dice.pick([16, 20, 64, 128])];
  const [batch, G, sharing, L] = sizesWithin(dice, work / (8 * P * (Q + N)), [4, 4, 24, 4096]);
  return { sizes: { batch, G, H: G * sharing, L, Q, P, N, chunks: Math.ceil(L / Q) } };
}

function rows(dice: Dice, work: number): Call {
  const [M, N] = sizesWithin(dice, Math.min(work / 32, mostElements), [65536, 32768]);
  return { sizes: { M, N } };
}

/** Their references are slower. */
const fewHeads: Recipe = (dice, work) => headsAndValues(dice, work / 8);

function logits(dice: Dice, work: number): Call {
  const [M, V] = sizesWithin(dice, work / 64, [16, 200_000]);
  return { sizes: { M, V } };
}

function greatest(dice: Dice, work: number): Call {
  const { sizes } = logits(dice, work);
  return { options: { k: anySize(dice, Math.min(sizes.V, 256)) }, sizes };
}

const recipes: Readonly<Record<keyof typeof kernels, Recipe>> = {
  matmul: (dice, work) => ({ sizes: product(dice, work) }),
  scaledMatmul: (dice, work) => ({
    options: { factors: dice.pick([f8e4m3, f8e4m3, f8e5m2, i8]), ...(dice.chance(50) && { scales: "rows" }) },
    sizes: product(dice, work),
  }),
  blockScaledMatmul(dice, work) {
    const sizes = product(dice, work);
    return { sizes: { ...sizes, steps: Math.ceil(sizes.K / 128), panels: Math.ceil(sizes.N / 128) } };
  },
  fourBitMatmul(dice, work) {
    const [M, N, K] = sizesWithin(dice, work / 128, [256, 4096, 16]);
    return { sizes: { M, ...inGroups({ N, K: 128 * K }) } };
  },
  quantise(dice, work) {
    const [N, K] = sizesWithin(dice, work / 2 ** 14, [4096, 32]);
    return { sizes: inGroups({ N, K: 128 * K }) };
  },
  groupedMatmul(dice, work) {
    const sizes = product(dice, work / 8);
    return { sizes: { ...sizes, G: anySize(dice, Math.min(64, Math.min(work, mostElements) / (sizes.N * sizes.K))) } };
  },
  attention: headsAndValues,
  raggedAttention: headsAndValues,
  attentionBackward: (dice, work) => heads(dice, work / 3),
  pagedAttention(dice, work) {
    const [D, P, sharing] = [headSize(dice), dice.pick([1, 5, 16, 16, 32, 256]), dice.pick([1, 4, 8, 20])];
    const [B, G, width] = sizesWithin(dice, work / (D * P * Math.max(32 * sharing, 256)), [64, 8, 16384 / P]);
    return { sizes: { B, H: G * sharing, G, D, P, width, pages: B * width } };
  },
  latentAttention(dice, work) {
    const [C, R] = [dice.pick([40, 64, 256, 512]), dice.pick([8, 32, 64])];
    const [B, H, S] = sizesWithin(dice, work / (16 * C), [32, 128, 2048]);
    return { sizes: { B, H, S, C, R } };
  },
  chunkScan: chunks,
  mamba2: chunks,
  rmsNorm: rows,
  layerNorm: rows,
  sinkAttention: fewHeads,
  blockSparseAttention(dice, work) {
    const options = { causal: dice.chance(50), side: dice.pick([16, 48, 64, 128, 256]) };
    return { options, sizes: { ...fewHeads(dice, work).sizes, W: 1 + dice.below(5) } };
  },
  packedAttention(dice, work) {
    const { options, sizes } = fewHeads(dice, work);
    const { B, ...others } = sizes;
    return { options, sizes: { ...others, edges: B + 1 + dice.below(6) } };
  },
  mxfp4Matmul(dice, work) {
    const [M, N, K] = sizesWithin(dice, work / 128, [1024, 4096, 64]);
    return { sizes: { M, N, K: 32 * K } };
  },
  microscaledMatmul(dice, work) {
    const [M, N, K] = sizesWithin(dice, work / 128, [1024, 1024, 64]);
    return { options: { format: dice.pick(["mxfp8", "mxfp4", "nvfp4"]) }, sizes: { M, N, K: 32 * K } };
  },
  mixtureOfExperts(dice, work) {
    const [M, D, F, k] = sizesWithin(dice, work / 16, [1024, 512, 512, 8]);
    return { options: { k }, sizes: { M, D, F, E: k + dice.below(12) } };
  },
  gatedDelta(dice, work) {
    const [D, E] = [headSize(dice), headSize(dice)];
    const [B, L, G] = sizesWithin(dice, work / (8 * D * E), [3, 1024, 4]);
    return { sizes: { B, L, G, H: G * dice.pick([1, 2]), D, E } };
  },
  sparseMatmul(dice, work) {
    const [M, N, K] = sizesWithin(dice, work / 64, [2048, 4096, 128]);
    return { sizes: { M, N, K: 16 * K } };
  },
  scaledSparseMatmul(dice, work) {
    const options = { factors: dice.pick([f8e4m3, f8e5m2, i8]), scales: dice.pick(["tensors", "rows"]) };
    return { ...recipes.sparseMatmul(dice, work), options };
  },
  compressSparse(dice, work) {
    const [N, K] = sizesWithin(dice, work / 2 ** 10, [4096, 128]);
    return { sizes: { N, K: 16 * K } };
  },
  crossEntropy: logits,
  topK: greatest,
  topKSampling: greatest,
  topPSampling: logits,
};

/** What a user who tunes by hand may try. Much of it is rightly refused. */
const choices = {
  bm: [16, 32, 48, 64, 64, 96, 128, 128, 192, 256],
  bn: [8, 16, 24, 32, 64, 64, 80, 96, 128, 128, 192, 256],
  bk: [16, 32, 48, 64, 128],
  warps: [1, 2, 4, 4, 8, 8, 12, 16],
  stages: [1, 2, 3, 4, 5],
  splits: [1, 2, 3, 7],
  cluster: [1, 2, 4],
  transposed: [false, true],
  persistent: [false, true],
  panels: [1, 2, 3],
  depth: [1, 2, 4],
  heads: [1, 2, 5],
  rows: [1, 2, 3, 8],
};

const tunables: readonly (readonly [factories: RegExp, options: string])[] = [
  [/^matmul/, "bm bn bk warps stages splits cluster transposed persistent"],
  [/mxfp4|microscaled/, "bm bn bk warps stages"],
  [/caledMatmul/, "bm panels warps stages cluster"],
  [/fourBit/, "bm bn warps stages depth"],
  [/grouped|parseMat/, "bm bn bk warps stages cluster"],
  [/Backward/, "bm bn warps stages"],
  [/sink|blockSparse|packed/, "bm bn warps stages"],
  [/Experts/, "bm stages persistent"],
  [/Delta/, "stages"],
  [/top|Entropy/, "warps"],
  [/paged|latent/, "bm bn warps stages splits"],
  [/ttention/, "bm bn warps stages persistent"],
  [/chunk|mamba/, "heads bm warps stages"],
  [/Norm/, "rows warps"],
];

/** Some of those, or the tiling of a product that is far too large to check. */
function statedTiles(dice: Dice, name: string, target: TargetInfo): object {
  const side = (): number => 8 * (1 + dice.below(1024));
  if (name === "matmul" && dice.chance(40)) return bareMatmulTiling(f16, [side(), side(), side()], target);
  const offered = tunables.find(([pattern]) => pattern.test(name))?.[1].split(" ") ?? [];
  const stated = Object.entries(choices).filter(([option]) => offered.includes(option) && dice.chance(40));
  // A step along K takes whole groups of block scales.
  const suits = (option: string, value: unknown): boolean =>
    option !== "bk" || !/mxfp4|microscaled/.test(name) || Number(value) % 32 === 0;
  return Object.fromEntries(
    stated.map(([option, values]) => [option, dice.pick<unknown>(values.filter((value) => suits(option, value)))]),
  );
}

/** The products have by far the most tilings. */
const factories = Object.entries(kernels).flatMap((entry) => Array(entry[0] === "matmul" ? 5 : 1).fill(entry));

/** The same values, with the axes in any order in memory, amid NaNs. */
function scatteredCopy(dice: Dice, tensor: Tensor): Tensor {
  const { dtype, shape, device } = tensor;
  const order = dice.chance(50) ? [...shape.keys()] : dice.shuffled([...shape.keys()]);
  const [skipped, gap] = [dice.pick([0, 0, 1, 16]), dice.pick([0, 0, 1, 16])];
  const stored = order.map((axis, at) => shape[axis] + (at === order.length - 1 ? gap : 0));
  const strides = shape.map((_, axis) => rowMajorStrides(stored)[order.indexOf(axis)]);
  const buffer = new Float64Array(skipped + elementCount(stored)).fill(isFloat(dtype) ? Number.NaN : 0);
  const values = tensor.toArray() as Float64Array;
  let next = 0;
  forEachRun({ shape, strides, offset: skipped }, (place, length) => {
    buffer.set(values.subarray(next, next + length), place);
    next += length;
  });
  return new Tensor(Tensor.from(dtype, [buffer.length], buffer, device).storage, dtype, shape, strides, skipped);
}

function assertRight(dice: Dice, made: Kernel, sizes: Call["sizes"], terms: number, device: Device): void {
  // A kernel's own tolerance suits its examples. The error of a sum grows with the root of its terms, and the worst of millions of
  // errors is greater than the worst of thousands.
  const { rtol, atol = 0 } = made.options.tolerance ?? {};
  const kernel = made.withOptions({ tolerance: { rtol, atol: 2 * atol * Math.max(1, Math.sqrt(terms / 128)) } });
  const percent = dice.pick([0, 0, 50]);
  const args = Object.entries(exampleArguments(kernel, sizes, device)).map(([key, value]) => [
    key,
    value instanceof Tensor && dice.chance(percent) && value.dtype.bits >= 8 ? scatteredCopy(dice, value) : value,
  ]);
  assertMatchesReference(kernel, Object.fromEntries(args), device);
}

/** Only a call that states its tiles may be refused. */
export function assertRandomCall(seed: number, work: number, device: Device): void {
  const dice = new Dice(seed);
  const [name, make]: [keyof typeof kernels, (options: object) => Kernel] = dice.pick(factories);
  const dtype = dice.pick([f16, f16, bf16]);
  const { options: meaning, sizes } = recipes[name](dice, work);
  const tiles = dice.chance(50) && statedTiles(dice, name, device.target);
  const options = { dtype, ...meaning, ...tiles };
  const terms = sizes.K ?? (name === "attentionBackward" ? (sizes.L * sizes.H) / sizes.G : 1);
  try {
    assertRight(dice, make(options), sizes, terms, device);
  } catch (cause) {
    if (tiles && cause instanceof Refusal) throw cause;
    const given = Object.entries({ ...options, ...sizes }).map(
      ([key, value]) => `${key}=${Object(value).name ?? value}`,
    );
    throw new Error(`${name} ${given.join(" ")}: ${(cause as Error).message}`, { cause });
  }
}
