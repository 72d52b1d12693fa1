/** Matmul and attention, as the examples write them as graphs get them, and as the library offers them. */
import type { Kernel } from "@frontend/tracer";
import { graphKernels } from "@library/kernels";
import { f16, kernel, T } from "tilewright";
import * as tuned from "tilewright/kernels";
import { attention, causalAttention } from "../../examples/attention.ts";
import { matmul } from "../../examples/matmul.ts";
import type { Sizes } from "../examples.ts";

const graphMatmul = kernel(
  "matmul",
  {
    a: T.input(f16, [T.static("M"), T.static("K")]),
    b: T.input(f16, ["K", T.static("N")]),
    c: T.output(f16, ["M", "N"]),
  },
  ({ a, b, c }, { M, N, K }) =>
    graphKernels.matmul(
      {
        batches: 1,
        sizes: [M, N, K],
        estimate: Number,
        a: () => a,
        bs: [() => b],
        out: () => c,
        finish: ([sum]) => sum,
      },
      { dtype: f16, batches: 1, sizes: [M, N, K], rights: 1, isRightAlongN: true },
    ),
);

const heads = T.input(f16, [T.static("H"), T.static("L"), T.static("D")]);
const graphAttention = kernel(
  "attention",
  { q: heads, k: heads, v: heads, out: T.output(f16, ["H", "L", "D"]) },
  ({ q, k, v, out }, { H, L, D }) =>
    graphKernels.attention({
      finish: (tile) => tile,
      ...{ batches: H, sizes: [L, L, D, D], estimate: Number, causal: true, guarded: false, scale: D ** -0.5 },
      queries: (head) => q.at(head),
      keys: (head) => k.at(head).transposed,
      values: (head) => v.at(head),
      out: (head) => out.at(head),
    }),
);

export interface Product {
  readonly name: string;
  readonly subject: Kernel;
  /** Sizes that are soon simulated. */
  readonly small: Sizes;
  /** Sizes of real work, for which the library chooses other tiles. */
  readonly large: Sizes;
}

/** Kernels of different parameters have no type in common. */
const product = (name: string, subject: unknown, small: Sizes, large = small): Product => ({
  name,
  subject: subject as Kernel,
  small,
  large,
});

export const products: readonly Product[] = [
  product("matmul", matmul(), { M: 128, N: 256, K: 128 }),
  product("attention", attention(), { B: 1, H: 1, G: 1, L: 64, D: 64 }),
  product("causal attention", causalAttention(), { B: 1, H: 1, G: 1, L: 64, D: 128 }),
  product("the graphs' matmul", graphMatmul, { M: 128, N: 128, K: 512 }, { M: 4096, N: 4096, K: 4096 }),
  product("the graphs' attention", graphAttention, { H: 1, L: 128, D: 64 }, { H: 64, L: 2048, D: 128 }),
  product("the library's matmul", tuned.matmul(), { M: 128, N: 128, K: 512 }, { M: 4096, N: 4096, K: 4096 }),
  product("the library's attention", tuned.attention(), { B: 1, H: 1, G: 1, L: 64, S: 64, D: 128, E: 128 }),
];

/** Of this many cases, each target takes one. With 1, every target takes every case, every size and every product. */
export const sampling = Number(process.env.HIP_SAMPLING ?? 48);

/** One target of each wave size takes them all, and the others the first of each kind. */
export const productsFor = (arch: string): readonly Product[] =>
  sampling === 1 || arch === "gfx942" || arch === "gfx1100" ? products : products.slice(0, 2);
