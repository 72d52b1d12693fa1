/** Attention for one new query in each sequence. */
import { f16, i32, Tensor } from "tilewright";
import { latentAttention, pagedAttention } from "tilewright/kernels";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { dot, normalValues, random } from "../harness/periodic.ts";
import { problem } from "../harness/problem.ts";
import { softmaxMean } from "./attention.ts";

type Sizes<Name extends string> = Readonly<Record<"batch" | "heads" | "length" | Name, number>>;

/** The kernel only reads. The peer reads half as many bytes and writes them, so the speed is a ratio of bandwidths. */
export function pagedCase({ batch, heads, length, groups, size, page }: Sizes<"groups" | "size" | "page">): KernelCase {
  const width = length / page;
  return {
    group: "paged decoding",
    name: `${batch}x${heads}x${length}x${size}`,
    flops: 4 * batch * heads * length * size,
    peer: "copy",
    workload: { workload: "copy", size: batch * length * groups * size },
    tolerance: 3e-3,
    pose(device) {
      const cache = [batch * width, page, groups, size];
      const [q, k, v] = random(f16, device, [batch, heads, size], cache, cache);
      const ranks = normalValues(0);
      const pages = Int32Array.from({ length: batch * width }, (_, at) => at).sort((a, b) => ranks[a] - ranks[b]);
      const [table, lengths] = [
        Tensor.from(i32, [batch, width], pages, device),
        Tensor.full(i32, [batch], length, device),
      ];
      const out = Tensor.empty(f16, q.tensor.shape, device);
      return problem(
        pagedAttention<typeof f16>,
        { q: q.tensor, k: k.tensor, v: v.tensor, table, lengths, out },
        {
          output: out,
          expectedRow([b, h]) {
            const group = Math.floor((h * groups) / heads);
            const place = (t: number): number[] => [pages[b * width + Math.floor(t / page)], t % page, group];
            const score = (t: number): number => dot(q.row(b, h), k.row(...place(t))) / Math.sqrt(size);
            return softmaxMean(length, score, (t) => v.row(...place(t)));
          },
        },
      );
    },
  };
}

/** `C` is the width of the latent cache, and `R` that of the rotary one. */
export function latentCase({ batch, heads, length, C, R }: Sizes<"C" | "R">): KernelCase {
  return {
    group: "latent attention",
    name: `${batch}x${heads}x${length}x(${C}+${R})`,
    flops: 2 * batch * heads * length * (2 * C + R),
    peer: "Triton",
    workload: { workload: "latent_attention", batch, heads, length, C, R },
    tolerance: 3e-3,
    pose(device) {
      const shapes = [heads, length].flatMap((rows) => [C, R].map((width) => [batch, rows, width]));
      const [q, qRotary, latent, rotary] = random(f16, device, ...shapes);
      const [lengths, out] = [Tensor.full(i32, [batch], length, device), Tensor.empty(f16, q.tensor.shape, device)];
      const args = { q: q.tensor, qRotary: qRotary.tensor, latent: latent.tensor, rotary: rotary.tensor, lengths, out };
      return problem(latentAttention<typeof f16>, args, {
        output: out,
        expectedRow([b, h]) {
          const score = (t: number): number =>
            (dot(q.row(b, h), latent.row(b, t)) + dot(qRotary.row(b, h), rotary.row(b, t))) / Math.sqrt(C + R);
          return softmaxMean(length, score, (t) => latent.row(b, t));
        },
      });
    },
  };
}
