/** What decoding should give. In the examples, whatever lies past a sequence's length is NaN, and the last is empty. */
import { type DType, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { HostArray } from "@frontend/tracer";
import { roundings } from "../halves.ts";
import { elementsOf, type Formula, scattered, sumOver, tabulate } from "../reference.ts";
import { normalWhere, softmaxOf } from "./checks.ts";

type Sizes<Name extends string> = Readonly<Record<"B" | "H" | Name, number>>;
type Inputs<Name extends string> = Readonly<Record<"q" | "lengths" | Name, HostArray>>;

const lengthsUpTo = (most: number, B: number): Float64Array =>
  tabulate(
    [B],
    (b) => Math.max(0, Math.floor((most * (B - 1 - b)) / Math.max(1, B - 1)) - 3 * b) || (B === 1 ? most : 0),
  );

/** `score` and `value` take a sequence, a head and a token, and the latter a column too. */
function decoded(
  [B, H, width]: readonly number[],
  lengths: HostArray,
  score: Formula,
  value: Formula,
): { out: number[] } {
  const rows = Array.from({ length: B * H }, (_, row) => {
    const [b, h] = [Math.floor(row / H), row % H];
    const { weights } = softmaxOf(tabulate([Number(lengths.values[b])], (t) => score(b, h, t)));
    return [...tabulate([width], (d) => sumOver(weights.length, (t) => weights[t] * value(b, h, t, d)))];
  });
  return { out: rows.flat() };
}

type Paged = Sizes<"G" | "D" | "P" | "pages" | "width">;

export const pagedChecks = <D extends DType>(dtype: D, scale: number | undefined) => ({
  examples: [
    { B: 3, H: 8, G: 2, D: 128, P: 16, pages: 60, width: 20 },
    { B: 2, H: 18, G: 1, D: 80, P: 5, pages: 16, width: 7 },
  ],
  flops: ({ B, H, D, P, width }: Paged) => 4 * B * H * D * P * width,
  tolerance: roundings(4, dtype),
  inputs({ B, G, D, P, pages, width }: Paged, device: Device) {
    const shuffled = [...Array(pages).keys()].sort((a, b) => scattered(a, 1) - scattered(b, 1));
    const [table, lengths] = [tabulate([B * width], (at) => shuffled[at % pages]), lengthsUpTo(width * P, B)];
    const used = new Set(
      [...lengths].flatMap((length, b) => [
        ...tabulate([length], (t) => table[b * width + Math.floor(t / P)] * P + (t % P)),
      ]),
    );
    const [k, v] = [1, 2].map((seed) =>
      normalWhere(dtype, [pages, P, G, D], (page, slot) => used.has(page * P + slot), device, seed),
    );
    return {
      k,
      v,
      table: Tensor.from(i32, [B, width], table, device),
      lengths: Tensor.from(i32, [B], lengths, device),
    };
  },
  reference(inputs: Inputs<"k" | "v" | "table">, { B, H, G, D, P }: Paged) {
    const [q, k, v, table] = [inputs.q, inputs.k, inputs.v, inputs.table].map(elementsOf);
    const cached =
      (pool: Formula): Formula =>
      (b, h, t, d) =>
        pool(table(b, Math.floor(t / P)), t % P, Math.floor(h / (H / G)), d);
    const key = cached(k);
    const score: Formula = (b, h, t) => (scale ?? D ** -0.5) * sumOver(D, (d) => q(b, h, d) * key(b, h, t, d));
    return decoded([B, H, D], inputs.lengths, score, cached(v));
  },
});

type Latent = Sizes<"S" | "C" | "R">;

export const latentChecks = <D extends DType>(dtype: D, scale: number | undefined) => ({
  examples: [
    { B: 2, H: 5, S: 100, C: 512, R: 64 },
    { B: 3, H: 66, S: 270, C: 64, R: 16 },
  ],
  flops: ({ B, H, S, C, R }: Latent) => 2 * B * H * S * (2 * C + R),
  tolerance: roundings(4, dtype),
  inputs({ B, S, C, R }: Latent, device: Device) {
    const lengths = lengthsUpTo(S, B);
    const [latent, rotary] = [C, R].map((size, seed) =>
      normalWhere(dtype, [B, S, size], (b, t) => t < lengths[b], device, seed + 8),
    );
    return { latent, rotary, lengths: Tensor.from(i32, [B], lengths, device) };
  },
  reference(inputs: Inputs<"qRotary" | "latent" | "rotary">, { B, H, C, R }: Latent) {
    const [q, qRotary, latent, rotary] = [inputs.q, inputs.qRotary, inputs.latent, inputs.rotary].map(elementsOf);
    const score: Formula = (b, h, t) =>
      (scale ?? (C + R) ** -0.5) *
      (sumOver(C, (d) => q(b, h, d) * latent(b, t, d)) + sumOver(R, (d) => qRotary(b, h, d) * rotary(b, t, d)));
    return decoded([B, H, C], inputs.lengths, score, (b, _, t, d) => latent(b, t, d));
  },
});
