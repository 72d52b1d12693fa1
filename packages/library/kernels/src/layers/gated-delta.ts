/**
 * The gated delta rule, in chunks (Yang, Kautz and Hatamizadeh, "Gated Delta Networks", 2024). One grid works out all that a chunk
 * knows without the state. The other walks the chunks, with the state's transpose in registers, so that no state is ever stored.
 */
import { f16, f32 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import { libraryKernel as kernel, T } from "@frontend/tile-dsl";
import { type HostArray, option, type Tile, type View } from "@frontend/tracer";
import { padded } from "../extents.ts";
import { factory } from "../factory.ts";
import { type Half, type HalfOptions, roundings } from "../halves.ts";
import { elementsOf, scattered, sumOver } from "../reference.ts";

export interface DeltaOptions<D extends Half> extends HalfOptions<D> {
  /** The factor of the queries. By default it is 1 / √(their size). */
  readonly scale?: number;
  readonly stages?: number;
}

type Sizes = Readonly<Record<"B" | "L" | "H" | "G" | "D" | "E", number>>;
type Inputs = Readonly<Record<"q" | "k" | "v" | "g" | "beta" | "initial", HostArray>>;

const checks = <D extends Half>(dtype: D, scale?: number) => ({
  examples: [
    { B: 1, L: 130, H: 1, G: 1, D: 128, E: 128 },
    { B: 1, L: 70, H: 2, G: 1, D: 32, E: 24 },
  ],
  flops: ({ B, L, H, D, E }: Sizes) => 6 * B * L * H * D * E,
  tolerance: roundings(8, dtype),
  inputs: ({ B, L, H, G, D }: Sizes, device: Device) => ({
    k: Tensor.random(dtype, [B, L, G, D], device, { seed: 1, scale: 0.5 * D ** -0.5 }),
    g: Tensor.from(f32, [B, L, H], (at) => -0.05 * scattered(at, 3), device),
    beta: Tensor.from(f32, [B, L, H], (at) => scattered(at, 4), device),
  }),
  reference(inputs: Inputs, { B, L, H, G, D, E }: Sizes) {
    const [q, k, v, g, beta] = [inputs.q, inputs.k, inputs.v, inputs.g, inputs.beta].map(elementsOf);
    const [out, final] = [
      new Float64Array(B * L * H * E),
      Float64Array.from(inputs.initial.values as ArrayLike<number>),
    ];
    for (let head = 0; head < B * H; head++) {
      const [b, h, state] = [Math.floor(head / H), head % H, final.subarray(head * D * E)];
      for (let t = 0; t < L; t++) {
        const [query, key] = [q, k].map((x) =>
          Array.from({ length: D }, (_, d) => x(b, t, Math.floor(h / (H / G)), d)),
        );
        const decay = Math.exp(g(b, t, h));
        for (let e = 0; e < E; e++) {
          const change = beta(b, t, h) * (v(b, t, h, e) - decay * sumOver(D, (d) => key[d] * state[d * E + e]));
          for (let d = 0; d < D; d++) state[d * E + e] = decay * state[d * E + e] + key[d] * change;
          out[((b * L + t) * H + h) * E + e] = (scale ?? D ** -0.5) * sumOver(D, (d) => query[d] * state[d * E + e]);
        }
      }
    }
    return { out, final };
  },
});

/** Steps in a chunk, and columns of the state in a block. */
const [Q, width] = [64, 64];

/** (I + a)⁻¹, of a matrix that is zero above its diagonal, and is taken to be zero on it. The inverse of two diagonal blocks gives that of the block which holds both. */
function unitInverse(a: Tile): Tile {
  const [row, column] = [T.iota([Q, 1], 0), T.iota([Q])];
  const inOneBlock = (size: number): Tile => row.div(size).eq(column.div(size));
  const corners = (size: number): Tile =>
    inOneBlock(2 * size)
      .and(inOneBlock(size).not())
      .select(a, 0);
  let inverse = row.eq(column).select(1, corners(1).neg());
  for (let size = 2; size < Q; size *= 2) {
    const factor = inverse.to(f16);
    inverse = T.gemm(T.gemm(factor, corners(size).neg().to(f16)).to(f16), factor, { add: inverse });
  }
  return inverse;
}

function makeGatedDelta<D extends Half = typeof f16>({ dtype = f16 as D, scale, stages }: DeltaOptions<D> = {}) {
  const chunks = `ceil(L/${Q})` as const;
  const parameters = {
    q: T.input(dtype, ["B", "L", "G", T.static("D")]),
    k: T.input(dtype, ["B", "L", "G", "D"]),
    v: T.input(dtype, ["B", "L", "H", T.static("E")]),
    g: T.input(f32, ["B", "L", "H"]),
    beta: T.input(f32, ["B", "L", "H"]),
    initial: T.input(f32, ["B", "H", "D", "E"]),
    /** What turns a chunk's errors into its updates, and its updates into its results. */
    solvers: T.scratch(dtype, ["B", "H", chunks, Q, Q]),
    readers: T.scratch(dtype, ["B", "H", chunks, Q, Q]),
    /** Each step's decay since its chunk's start, and until its end. */
    decays: T.scratch(f32, ["B", "H", chunks, 2, Q]),
    out: T.output(dtype, ["B", "L", "H", "E"]),
    final: T.output(f32, ["B", "H", "D", "E"]),
  };
  return kernel("gated_delta", parameters, (views, { B, L, H, G, D, E }) => {
    const { q, k, v, g, beta, initial, solvers, readers, decays, out, final } = views;
    T.require(D <= 256, "a key has at most 256 elements");
    T.require(H.rem(G).eq(0), "the heads of q and k must divide those of v");
    // Where a step's operands do not all fit in shared memory, each product fetches its own.
    const isRoomy = 2 * Q * (2 * padded(D) + width + 2 * Q) + 16384 <= T.target.sharedBytes;
    const staged = (x: View): View => (isRoomy ? T.shared(x) : x);
    const ofKeys = (x: View, b: Tile, h: Tile, c: Tile): View =>
      staged(x.at(b, ":", h.div(H.div(G))).tile([c, 0], [Q, padded(D)]));

    for (const [h, c, b] of T.grid([H, L.ceilDiv(Q), B])) {
      const [key, query] = [k, q].map((x) => ofKeys(x, b, h, c));
      const levels = T.cumsum(g.at(b, ":", h).tile([c], [Q]), 0);
      const rates = beta.at(b, ":", h).tile([c], [Q]).load();
      decays.at(b, h, c, 0).set(levels.exp());
      decays.at(b, h, c, 1).set(
        levels
          .slice(0, Q - 1, Q)
          .sub(levels)
          .exp(),
      );
      const [row, column, between] = [T.iota([Q, 1], 0), T.iota([Q]), levels.expand(1).sub(levels).exp()];
      const fading = (x: View): Tile => column.le(row).select(T.gemm(x, key.transposed).mul(between), 0);
      const reader = fading(query).to(dtype);
      const overlaps = fading(key).mul(rates.expand(1));
      readers.at(b, h, c).set(reader);
      solvers.at(b, h, c).set(unitInverse(overlaps).mul(rates));
    }

    for (const [part, h, b] of T.grid([Math.ceil(E / width), H, B])) {
      const ofState = (x: View): View => x.at(b, h).transposed.tile([part, 0], [width, padded(D)]);
      const state = T.fragment(ofState(initial)).named("state");
      for (const c of isRoomy ? T.pipelined(L.ceilDiv(Q), { stages }) : T.serial(L.ceilDiv(Q))) {
        const ofValues = (x: View): View => x.at(b, ":", h).tile([c, part], [Q, width]);
        const [key, query] = [k, q].map((x) => ofKeys(x, b, h, c));
        const values = staged(ofValues(v));
        const [solver, reader, fades] = [solvers, readers, decays].map((x) => staged(x.at(b, h, c)));
        const [known, since] = [state.to(dtype), fades.at(0).load()];
        const errors = values.transposed.to(f32).sub(T.gemm(known, key.transposed).mul(since));
        const recalled = T.gemm(known, query.transposed).mul(since);
        const updates = T.gemm(errors.to(dtype), solver.transposed);
        const results = T.gemm(updates.to(dtype), reader.transposed, { add: recalled });
        state.set(T.gemm(updates.mul(fades.at(1)).to(dtype), key, { add: state.mul(fades.at(0, Q - 1)) }));
        T.copy(results.mul(scale ?? D ** -0.5), ofValues(out).transposed);
      }
      T.copy(state, ofState(final));
    }
  }).withOptions({ fastMath: true, ...checks(dtype, scale) });
}

/** At each step the state S becomes exp(g) · S, and then S + beta · k · (v − Sᵀk)ᵀ. The result is scale · Sᵀq. */
export const gatedDelta = factory("gatedDelta", { scale: option.positive, stages: option.count }, makeGatedDelta);
