/** What attention should be with sinks, in sparse blocks, and on packed sequences. */
import { f16, i32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { HostArray } from "@frontend/tracer";
import { type Half, roundings } from "../halves.ts";
import { elementsOf, type Formula, scattered, sumOver, tabulate } from "../reference.ts";
import { softmaxOf } from "./checks.ts";
import type { MaskOptions, ScaleOptions } from "./options.ts";

type Rules = ScaleOptions<Half> & MaskOptions;
type Sizes = Readonly<Record<"B" | "H" | "G" | "L" | "S" | "D" | "E", number>>;
type PackedSizes = Omit<Sizes, "B"> & { readonly edges: number };
type Inputs<Name extends string> = Readonly<Record<"q" | "k" | "v" | Name, HostArray>>;

interface Row {
  readonly query: Formula;
  readonly key: Formula;
  readonly value: Formula;
  /** How many keys there are, and where among them the query stands. */
  readonly length: number;
  readonly position: number;
  readonly sees?: (j: number) => boolean;
  readonly sink?: number;
}

function attended(rows: readonly Row[], { D, E }: Pick<Sizes, "D" | "E">, rules: Rules): { out: Float64Array } {
  const { window = Infinity, causal = rules.window !== undefined, scale = D ** -0.5 } = rules;
  const weights = rows.map(({ query, key, length, position, sees = () => true, sink = -Infinity }) => {
    const isSeen = (j: number): boolean => sees(j) && (!causal || (j <= position && position - j < window));
    const score = (j: number): number => (isSeen(j) ? scale * sumOver(D, (d) => query(d) * key(j, d)) : -Infinity);
    return softmaxOf(tabulate([length + 1], (j) => (j < length ? score(j) : sink))).weights;
  });
  return {
    out: tabulate([rows.length, E], (at, e) => sumOver(rows[at].length, (j) => weights[at][j] * rows[at].value(j, e))),
  };
}

/** The rows of tensors of [B, H, L, D], each with whatever `more` adds. */
function rowsOf(
  inputs: Inputs<never>,
  { B, H, G, L, S }: Sizes,
  more: (b: number, h: number, i: number) => Partial<Row>,
): Row[] {
  const [q, k, v] = [inputs.q, inputs.k, inputs.v].map(elementsOf);
  return Array.from({ length: B * H * L }, (_, at): Row => {
    const [b, h, i] = [Math.floor(at / H / L), Math.floor(at / L) % H, at % L];
    const [key, value] = [k, v].map(
      (x): Formula =>
        (j, d) =>
          x(b, Math.floor(h / (H / G)), j, d),
    );
    return { query: (d) => q(b, h, i, d), key, value, length: S, position: i + S - L, ...more(b, h, i) };
  });
}

const common = ({ dtype = f16 }: Rules) => ({
  examples: [
    { B: 2, H: 1, G: 1, L: 140, S: 300, D: 64, E: 64 },
    { B: 3, H: 2, G: 1, L: 30, S: 140, D: 32, E: 16 },
  ],
  tolerance: roundings(4, dtype),
});

export const sinkChecks = (rules: Rules) => ({
  ...common(rules),
  reference: (inputs: Inputs<"sinks">, sizes: Sizes) =>
    attended(
      rowsOf(inputs, sizes, (_, h) => ({ sink: Number(inputs.sinks.values[h]) })),
      sizes,
      rules,
    ),
});

export const sparseChecks = (rules: Rules, side: number) => ({
  ...common(rules),
  examples: common(rules).examples.map((sizes) => ({ ...sizes, W: 2 })),
  inputs({ B, H, L, S, W }: Sizes & { W: number }, device: Device) {
    const [shape, across] = [[B, H, Math.ceil(L / side)], Math.ceil(S / side)];
    const entry = (at: number): number => (Math.floor(scattered(Math.floor(at / W), 1) * across) + (at % W)) % across;
    return {
      blocks: Tensor.from(i32, [...shape, W], entry, device),
      counts: Tensor.from(i32, shape, (at) => Math.min(W, across) - (at % (Math.min(W, across) + 1)), device),
    };
  },
  reference(inputs: Inputs<"blocks" | "counts">, sizes: Sizes) {
    const [block, count] = [inputs.blocks, inputs.counts].map(elementsOf);
    const rows = rowsOf(inputs, sizes, (b, h, i) => {
      const own = tabulate([count(b, h, Math.floor(i / side))], (at) => block(b, h, Math.floor(i / side), at));
      return { sees: (j) => own.includes(Math.floor(j / side)) };
    });
    return attended(rows, sizes, rules);
  },
});

export const packedChecks = (rules: Rules) => ({
  ...common(rules),
  examples: common(rules).examples.map(({ B, ...sizes }) => ({ ...sizes, edges: B + 1 })),
  inputs: ({ edges, L, S }: PackedSizes, device: Device) => ({
    queryStarts: Tensor.from(i32, [edges], (b) => Math.floor(L * (b / (edges - 1)) ** 3), device),
    keyStarts: Tensor.from(i32, [edges], (b) => Math.floor(S * (b / (edges - 1)) ** 2), device),
  }),
  reference(inputs: Inputs<"queryStarts" | "keyStarts">, sizes: PackedSizes) {
    const { H, G, L } = sizes;
    const [q, k, v, queryStart, keyStart] = [inputs.q, inputs.k, inputs.v, inputs.queryStarts, inputs.keyStarts].map(
      elementsOf,
    );
    const rows = Array.from({ length: L * H }, (_, at): Row => {
      const [i, h] = [Math.floor(at / H), at % H];
      const b = inputs.queryStarts.values.findIndex((start) => start > i) - 1;
      const [key, value] = [k, v].map(
        (x): Formula =>
          (j, d) =>
            x(keyStart(b) + j, Math.floor(h / (H / G)), d),
      );
      const length = keyStart(b + 1) - keyStart(b);
      return { query: (d) => q(i, h, d), key, value, length, position: i + length - queryStart(b + 1) };
    });
    return attended(rows, sizes, rules);
  },
});
