/**
 * Mamba-2's recurrence, state[t] = exp(A · dt[t]) · state[t − 1] + dt[t] · x[t] ⊗ B[t], and out[t] = state[t] · C[t] + D · x[t],
 * as products over chunks of Q steps. A step's level, dA, is the sum of A · dt up to it within its chunk.
 */
import { f32 } from "@core/ir";
import { T } from "@frontend/tile-dsl";
import type { Tile, View } from "@frontend/tracer";
import { fitted, warpsFor } from "../extents.ts";
import { positions } from "../positions.ts";

type Views<Name extends string> = Readonly<Record<Name, View>>;
export type Sizes = Readonly<Record<"batch" | "chunks" | "G" | "H" | "L", Tile> & Record<"Q" | "P" | "N", number>>;

/** dt = softplus(steps + bias), which is zero past the sequence's end, and the levels. */
export function sumLevels(
  { steps, bias, A, dt, dA }: Views<"steps" | "bias" | "A" | "dt" | "dA">,
  { batch, chunks, H, L, Q }: Sizes,
): void {
  const heads = 8;
  for (const [slab, c, b] of T.grid([H.ceilDiv(heads), chunks, batch])) {
    const ofHeads = (view: View): View => view.tile([slab], [heads]).expand(1);
    const raw = steps.at(b).transposed.tile([slab, c], [heads, Q]).to(f32).add(ofHeads(bias));
    // Far below zero, the sum with 1 would lose the exponential's digits.
    const small = raw.abs().neg().exp();
    const soft = raw.maximum(0).add(small.lt(1e-2).select(small.fma(small.mul(-0.5), small), small.add(1).log()));
    const step = positions(c.mul(Q), Q, 1).lt(L).select(soft, 0);
    dt.at(b, ":", c).tile([slab, 0], [heads, Q]).set(step);
    dA.at(b, ":", c)
      .tile([slab, 0], [heads, Q])
      .set(T.cumsum(step.mul(ofHeads(A)), 1));
  }
}

/** cb = C · Bᵀ within each chunk, which all heads of a group share. */
export function scoreChunks({ B, C, cb }: Views<"B" | "C" | "cb">, { batch, chunks, G, Q, N }: Sizes): void {
  const side = Math.min(Q, 64);
  for (const [m, n, g, c, b] of T.grid([Q / side, Q / side, G, chunks, batch])) {
    const rows = (view: View, at: Tile): View =>
      T.shared(view.at(b, ":", g).tileAt([c.mul(Q).add(at.mul(side)), 0], [side, N]));
    cb.at(b, c, g)
      .tile([m, n], [side, side])
      .set(T.gemm(rows(C, m), rows(B, n).transposed));
  }
}

/** Each chunk's own state, and its passing to the next, in one walk: the state stays in registers, and `prev` gets it before each chunk. */
export function passStates(
  { x, B, dt, dA, prev, state }: Views<"x" | "B" | "dt" | "dA" | "prev" | "state">,
  { batch, chunks, G, H, Q, P, N }: Sizes,
): void {
  const bp = fitted(P, 16, 64);
  // A block's walk is serial, so it takes long steps in a deep pipeline only if a second block still fits beside it.
  const deepBytes = 2 * (3 * 64 * (bp + N) + bp * N);
  const [longest, stages] = 2 * deepBytes <= T.target.sharedBytes ? [64, 3] : [32, 2];
  const bk = Math.min(Q, longest);
  for (const [p, h, b] of T.grid([Math.ceil(P / bp), H, batch])) {
    const own = (view: View): View => view.tile([p, 0], [bp, N]);
    const sum = T.fragment(own(state.at(b, h)).load()).named("state");
    for (const c of T.serial(chunks)) {
      own(prev.at(b, c, h)).set(sum);
      const last = dA.at(b, h, c, Q - 1).to(f32);
      sum.set(sum.mul(last.exp()));
      for (const k of T.pipelined(Q / bk, { stages })) {
        const time = c.mul(Q).add(k.mul(bk));
        const [levels, steps] = [dA, dt].map((view) => T.shared(view.at(b, h, c).tile([k], [bk])));
        const inputs = T.shared(x.at(b, ":", h).tileAt([time, p.mul(bp)], [bk, bp]));
        const writes = T.shared(B.at(b, ":", h.div(H.div(G))).tileAt([time, 0], [bk, N]));
        const weighted = inputs.transposed.to(f32).mul(last.sub(levels).exp().mul(steps));
        sum.set(T.gemm(weighted.to(x.dtype), writes, { add: sum }));
      }
    }
    own(state.at(b, h)).set(sum);
  }
}

export interface ScanTiles {
  /** Each block takes bm steps of a chunk for this many heads. */
  readonly heads?: number;
  readonly bm?: number;
  readonly warps?: number;
  readonly stages?: number;
}

/** out[l] = Σ(s ≤ l) cb[l, s] · exp(dA[l] − dA[s]) · dt[s] · x[s]  +  exp(dA[l]) · C[l] · prevᵀ  +  D · x[l] */
export function scanChunks(
  views: Views<"cb" | "x" | "dt" | "dA" | "C" | "prev" | "D" | "out">,
  sizes: Sizes,
  tiles: ScanTiles,
): void {
  const [{ cb, x, dt, dA, C, prev, D, out }, { batch, chunks, G, H, Q, P, N }] = [views, sizes];
  const tall = Math.min(Q, 128);
  // The scores and the readout stay. There are two stages of the state, the levels, the steps and the inputs, and the result passes through.
  const tallBytes = 2 * (tall * (Q + N) + 2 * (P * N + 4 * Q + tall * P) + tall * P);
  // Tall tiles also need the registers that are free where operands stay in shared memory.
  const fits = T.target.hasAsyncTensorCores && tallBytes <= T.target.sharedBytes;
  const {
    bm = fits ? tall : Math.min(Q, 32),
    warps = Math.max(warpsFor(bm), 4),
    heads = 16,
    stages = fits ? 2 : 1,
  } = tiles;
  T.require(Q % bm === 0, `bm must divide Q, and ${bm} does not divide ${Q}`);
  const [perGroup, blocks] = [H.div(G), Q / bm];

  for (const [block, slab, g, c, b] of T.grid([blocks, perGroup.ceilDiv(heads), G, chunks, batch], { warps })) {
    const first = block
      .neg()
      .add(blocks - 1)
      .mul(bm); // the longest rows go first
    const start = c.mul(Q);
    // These two serve every head of the group, so they stay on chip.
    const scores = T.shared(cb.at(b, c, g).tileAt([first, 0], [bm, Q]));
    const readout = T.shared(C.at(b, ":", g).tileAt([start.add(first), 0], [bm, N]));
    const diagonal = scores.tileAt([0, first], [bm, bm]).load();

    for (const own of T.pipelined([slab.mul(heads), slab.add(1).mul(heads).minimum(perGroup)], { stages })) {
      const h = g.mul(perGroup).add(own);
      const skip = D.at(h).to(f32);
      const state = T.shared(prev.at(b, c, h)); // its slot is free soonest, so its copy goes first
      const [levels, steps] = [dA, dt].map((view) => T.shared(view.at(b, h, c)));
      const levelsFrom = (s: Tile): Tile => levels.tileAt([s], [bm]).to(f32).mul(Math.LOG2E);
      const inputsFrom = (s: Tile): View => T.shared(x.at(b, ":", h).tileAt([start.add(s), 0], [bm, P]));

      // All that comes before this block decays to its first step, and from there to each row: no exponential for each pair.
      const base = levels.at(first).to(f32).mul(Math.LOG2E);
      const earlier = T.fragment(T.gemm(readout, state.transposed).mul(base.exp2())).named("sum");
      for (const s of T.pipelined(first, { step: bm })) {
        const inputs = inputsFrom(s);
        const factors = base
          .sub(levelsFrom(s))
          .exp2()
          .mul(steps.tileAt([s], [bm]));
        earlier.set(T.gemm(scores.tileAt([0, s], [bm, bm]).mul(factors.to(x.dtype)), inputs, { add: earlier }));
      }
      const level = levels.tileAt([first], [bm]).expand(1).to(f32).mul(Math.LOG2E);
      const sum = T.fragment(earlier.mul(level.sub(base).exp2())).named("sum");
      for (const s of T.pipelined([first, first.add(bm)], { step: bm })) {
        const inputs = inputsFrom(s);
        const decay = level.sub(levelsFrom(s)).exp2().to(x.dtype);
        // Above the diagonal the decay may overflow, and past L the steps may hold anything.
        const isPast = T.iota([bm]).le(T.iota([bm, 1], 0));
        const weights = isPast.select(decay.mul(diagonal).mul(steps.tileAt([s], [bm]).to(x.dtype)), 0);
        sum.set(T.gemm(weights, inputs, { add: inputs.to(f32).fma(skip, sum) }));
      }
      T.copy(sum, out.at(b, ":", h).tileAt([start.add(first), 0], [bm, P]));
    }
  }
}
