import { B, blockKernel, f16, f32, i32, index, Tensor } from "tilewright";

const parameters = {
  a: B.input(f16, ["M", "K"]),
  b: B.input(f16, ["G", "N", "K"]),
  /** Group g has the rows of a from ends[g − 1], or 0, up to ends[g]. */
  ends: B.input(i32, ["G"]),
  c: B.output(f16, ["M", "N"]),
};

/** Groups of rows lie end to end, and each is multiplied by a matrix of its own: c[rows of g] = a[rows of g] · b[g]ᵀ. */
export const groupedMatmul = ({ bm = 128, bn = 256, bk = 64, warps = 8, persistent = false } = {}) =>
  blockKernel("grouped_matmul", parameters, ({ a, b, ends, c }, { M, N, K, G }) => {
    // Each group adds at most one partial tile.
    for (const [tile, n] of B.grid([M.div(bm).add(G), N.ceilDiv(bn)], { warps, persistent })) {
      const [group, first, end, start, tilesBefore] = Array.from({ length: 5 }, () => B.variable(index, []));
      for (const g of B.serial(G)) {
        const limit = B.load(ends.add(g.mul(ends.stride(0))));
        B.if(tile.ge(tilesBefore), () => {
          group.set(g);
          first.set(tile.sub(tilesBefore).mul(bm).add(start));
          end.set(limit);
        });
        tilesBefore.set(tilesBefore.add(limit.sub(start).ceilDiv(bm)));
        start.set(limit);
      }
      B.if(first.lt(end), () => {
        const sum = B.variable(f32, [bm, bn]);
        for (const k of B.range(K, { step: bk })) {
          const left = B.descriptor(a, [bm, bk]).load([first, k]);
          sum.set(B.dot(left, B.descriptor(b, [bn, bk]).load([group, n.mul(bn), k]).transposed, { add: sum }));
        }
        const [rows, columns] = [B.arange(0, bm).expand(1).add(first), B.arange(0, bn).add(n.mul(bn))];
        const targets = c.add(rows.mul(c.stride(0))).add(columns.mul(c.stride(1)));
        B.store(targets, sum, { mask: rows.lt(end).and(columns.lt(N)) });
      });
    }
  }).withOptions({
    examples: [{ M: 300, N: 72, K: 136, G: 4 }],
    inputs: ({ M, G }, device) => ({
      ends: Tensor.from(i32, [G], (g) => Math.floor(M * (g / Math.max(1, G - 1)) ** 2 + (G === 1 ? M : 0)), device),
    }),
    flops: ({ M, N, K }) => 2 * M * N * K,
    reference({ a, b, ends }, { M, N, K }) {
      const c = new Float64Array(M * N);
      for (let m = 0; m < M; m++) {
        const group = ends.values.findIndex((limit) => m < limit);
        for (let n = 0; n < N; n++) {
          for (let k = 0; k < K; k++) c[m * N + n] += a.values[m * K + k] * b.values[(group * N + n) * K + k];
        }
      }
      return { c };
    },
  });
