import { f16, f32, kernel, T, type Traced } from "tilewright";
import { type ChunkScanOptions, chunkScanChecks } from "./support/mamba-chunk-scan.ts";

const parameters = {
  cb: T.input(f16, ["B", "chunks", "G", T.static("Q"), "Q"]),
  x: T.input(f16, ["B", "L", "H", T.static("P")]),
  dt: T.input(f16, ["B", "H", "chunks", "Q"]),
  dA: T.input(f16, ["B", "H", "chunks", "Q"]),
  C: T.input(f16, ["B", "L", "G", T.static("N")]),
  prev: T.input(f16, ["B", "chunks", "H", "P", "N"]),
  D: T.input(f16, ["H"]),
  out: T.output(f16, ["B", "L", "H", "P"]),
};

/**
 * Mamba-2's scan within each chunk of Q steps:
 * out[l] = Σ(s ≤ l) cb[l, s] · exp(dA[l] − dA[s]) · dt[s] · x[s]  +  exp(dA[l]) · C[l] · prevᵀ  +  D · x[l]
 */
export const chunkScan = (options: ChunkScanOptions = {}) =>
  kernel("chunk_scan", parameters, ({ cb, x, dt, dA, C, prev, D, out }, { B, chunks, G, H, L, Q, P, N }) => {
    // At the usual sizes, the buffers of 128 rows in two stages take 160 KiB.
    const [rows, stages] = T.target.sharedBytes >= 160 * 1024 ? [128, 2] : [32, 1];
    const { bm = Math.min(Q, rows), bk = bm, warps = bm / 16, heads = 16 } = options;
    const [perGroup, blocks] = [H.div(G), Math.ceil(Q / bm)];
    T.require(
      H.rem(G)
        .eq(0)
        .and(L.le(chunks.mul(Q))),
      "the groups must divide the heads, and the chunks cover L",
    );

    for (const [block, slab, g, c, b] of T.grid([blocks, perGroup.ceilDiv(heads), G, chunks, B], { warps })) {
      const first = block
        .neg()
        .add(blocks - 1)
        .mul(bm); // the longest rows go first
      const start = c.mul(Q);
      // These two serve every head of the group, so they stay on chip.
      const scores = T.shared(cb.at(b, c, g).tileAt([first, 0], [bm, blocks * bm]));
      const readout = T.shared(C.at(b, ":", g).tileAt([start.add(first), 0], [bm, N]));

      for (const own of T.pipelined([slab.mul(heads), slab.add(1).mul(heads).minimum(perGroup)], { stages })) {
        const h = g.mul(perGroup).add(own);
        const [levels, steps] = [dA, dt].map((source) => T.shared(source.at(b, h, c).tile([0], [blocks * bm])));
        const state = T.shared(prev.at(b, c, h));
        const level = levels.tileAt([first], [bm]).expand(1).to(f32).mul(Math.LOG2E);
        const sum = T.fragment(T.gemm(readout, state.transposed).mul(level.exp2())).named("sum");
        const skip = D.at(h).to(f32);

        const addSteps = (s: Traced, isOnDiagonal: boolean): void => {
          const inputs = T.shared(x.at(b, ":", h).tileAt([start.add(s), 0], [bk, P]));
          const decay = level.sub(levels.tileAt([s], [bk]).to(f32).mul(Math.LOG2E)).exp2();
          let weights = decay.mul(scores.tileAt([0, s], [bm, bk]).to(f32)).mul(steps.tileAt([s], [bk]).to(f32));
          if (isOnDiagonal) {
            // Above the diagonal the decay overflows, so it is selected away, not multiplied by zero.
            const [row, column] = [T.iota([bm, 1], 0).add(first).sub(s), T.iota([bk])];
            weights = column.lt(row).select(weights, column.eq(row).select(weights.add(skip), 0));
          }
          sum.set(T.gemm(weights.to(f16), inputs, { add: sum }));
        };
        for (const s of T.pipelined(first, { step: bk })) addSteps(s, false);
        for (const s of T.pipelined([first, first.add(bm)], { step: bk })) addSteps(s, true);
        const chunk = out.at(b, ":", h);
        T.copy(sum, (Q % bm === 0 ? chunk : chunk.slice(0, 0, start.add(Q))).tileAt([start.add(first), 0], [bm, P]));
      }
    }
  }).withOptions({ fastMath: true, ...chunkScanChecks });
