/** Kernels with arithmetic and reductions between their products. */
import { cpu, f16, f32, kernel, T, Tensor, type Tile } from "tilewright";
import { assertValues, type Case, reader, sumOver, tensorOf } from "./case.ts";

const heads = ["H", "L", T.static("D")] as const;

const causalAttention = kernel(
  "attention",
  { q: T.input(f16, heads), k: T.input(f16, heads), v: T.input(f16, heads), out: T.output(f16, heads) },
  ({ q, k, v, out }, { H, L, D }) => {
    const scale = Math.LOG2E / Math.sqrt(D);
    for (const [m, h] of T.grid([L.ceilDiv(64), H])) {
      const query = T.shared(q.at(h).tile([m, 0], [64, D]));
      const rows = T.iota([64, 1], 0).add(m.mul(64));
      const peak = T.fragment(f32, [64, 1], Number.NEGATIVE_INFINITY);
      const total = T.fragment(f32, [64, 1], 0);
      const sum = T.fragment(f32, [64, D], 0);
      for (const n of T.pipelined(m.add(1), { stages: 2 })) {
        const keys = T.shared(k.at(h).tile([n, 0], [64, D]));
        const values = T.shared(v.at(h).tile([n, 0], [64, D]));
        const isVisible = T.iota([64]).add(n.mul(64)).le(rows);
        const scores = isVisible.select(T.gemm(query, keys.transposed).mul(scale), Number.NEGATIVE_INFINITY);
        const next = peak.maximum(scores.max(1));
        const weights = scores.sub(next).exp2();
        const decay = peak.sub(next).exp2();
        total.set(total.mul(decay).add(weights.sum(1)));
        sum.set(T.gemm(weights.to(f16), values, { add: sum.mul(decay) }));
        peak.set(next);
      }
      T.copy(sum.div(total), out.at(h).tile([m, 0], [64, D]));
    }
  },
);

const attentionCase = (D: number, L: number): Case => ({
  name: `causal attention over ${L} positions, with head size ${D}`,
  run(device) {
    const [q, k, v] = [1, 2, 3].map((seed) => Tensor.random(f16, [2, L, D], device, { seed }));
    const [query, key, value] = [q, k, v].map(reader);
    const weight = (h: number, i: number, j: number): number =>
      j > i ? 0 : Math.exp(sumOver(D, (d) => query(h, i, d) * key(h, j, d)) / Math.sqrt(D));
    const positions = [...Array(L).keys()];
    const weights = [0, 1].map((h) => positions.map((i) => positions.map((j) => weight(h, i, j))));
    const expected = (h: number, i: number, d: number): number =>
      sumOver(i + 1, (j) => weights[h][i][j] * value(h, j, d)) / sumOver(i + 1, (j) => weights[h][i][j]);
    assertValues(causalAttention({ q, k, v }).out, expected, { rtol: 2e-3, atol: 2e-3 });
  },
});

const [Q, P, N] = [128, 32, 32];

/** One chunk of Mamba-2's scan, for two heads of one group. */
const chunkScan = kernel(
  "chunk_scan",
  {
    cb: T.input(f16, [Q, Q]),
    x: T.input(f16, [Q, "H", P]),
    dt: T.input(f16, ["H", Q]),
    dA: T.input(f16, ["H", Q]),
    C: T.input(f16, [Q, N]),
    prev: T.input(f16, ["H", P, N]),
    D: T.input(f16, ["H"]),
    out: T.output(f16, [Q, "H", P]),
  },
  ({ cb, x, dt, dA, C, prev, D, out }, { H }) => {
    for (const [m, h] of T.grid([Q / 64, H])) {
      const level = dA.at(h).tile([m], [64]).expand(1).to(f32);
      const sum = T.fragment(T.gemm(C.tile([m, 0], [64, N]), prev.at(h).transposed).mul(level.exp()));
      for (const s of T.pipelined(m.add(1), { stages: 2 })) {
        const decay = level.sub(T.shared(dA.at(h).tile([s], [64]))).exp();
        const weights = decay.mul(T.shared(cb.tile([m, s], [64, 64]))).mul(dt.at(h).tile([s], [64]));
        const isPast = T.iota([64])
          .add(s.mul(64))
          .le(T.iota([64, 1], 0).add(m.mul(64)));
        sum.set(T.gemm(isPast.select(weights, 0).to(f16), x.at(":", h).tile([s, 0], [64, P]), { add: sum }));
      }
      const own = x.at(":", h).tile([m, 0], [64, P]);
      T.copy(own.fma(D.at(h), sum), out.at(":", h).tile([m, 0], [64, P]));
    }
  },
);

/** x · kₙᵀ · vₙ for each n, where x stays in registers, and both products have one shape. */
export const heldFactor = (isUnrolled: boolean, prepare = (x: Tile): Tile => x) =>
  kernel(
    "held",
    {
      x: T.input(f16, [64, 64]),
      k: T.input(f16, [3, 64, 64]),
      v: T.input(f16, [3, 64, 64]),
      out: T.output(f32, [3, 64, 64]),
    },
    ({ x, k, v, out }) => {
      for (const _ of T.grid([1], { warps: 4 })) {
        const held = T.shared(x).load();
        for (const n of isUnrolled ? [0, 1, 2] : T.pipelined(3, { stages: 2 })) {
          const scores = T.gemm(prepare(held), T.shared(k.at(n)).transposed);
          T.copy(T.gemm(scores.to(f16), T.shared(v.at(n))), out.at(n));
        }
      }
    },
  );

const heldCase = (name: string, isUnrolled: boolean, sign: number): Case => ({
  name: `a left factor in registers outlasts another product's, ${name}`,
  run(device) {
    const x = tensorOf(f16, [64, 64], (i, d) => ((i * 7 + d * d) % 5) - 2, device);
    const [k, v] = [3, 5].map((step) =>
      tensorOf(f16, [3, 64, 64], (n, j, d) => ((n + j * step + d * j) % 7) - 3, device),
    );
    const [left, key, value] = [x, k, v].map(reader);
    const score = (n: number, i: number, j: number): number => sign * sumOver(64, (d) => left(i, d) * key(n, j, d));
    const scores = reader(tensorOf(f32, [3, 64, 64], score, cpu));
    const { out } = heldFactor(isUnrolled, sign < 0 ? (held) => held.neg() : undefined)({ x, k, v });
    assertValues(out, (n, i, e) => sumOver(64, (j) => scores(n, i, j) * value(n, j, e)));
  },
});

/** Each step's left factor is made in registers, and its product is added to the sum by arithmetic. */
export const summedApart = kernel(
  "apart",
  { a: T.input(f16, [64, "K"]), b: T.input(f16, ["K", 128]), out: T.output(f32, [64, 128]) },
  ({ a, b, out }, { K }) => {
    for (const _ of T.grid([1], { warps: 4 })) {
      const sum = T.fragment(f32, [64, 128], 0);
      for (const k of T.pipelined(K.ceilDiv(128), { stages: T.target.sharedBytes < 96 * 1024 ? 1 : 2 }))
        sum.set(T.gemm(T.shared(a.tile([0, k], [64, 128])).load(), T.shared(b.tile([k, 0], [128, 128]))).add(sum));
      T.copy(sum, out);
    }
  },
);

export const fusedCases: readonly Case[] = [
  {
    name: "a left factor in registers outlasts its product, which is summed apart",
    run(device) {
      const a = tensorOf(f16, [64, 640], (i, k) => ((i * 7 + k * k) % 5) - 2, device);
      const b = tensorOf(f16, [640, 128], (k, j) => ((k * 3 + k * j) % 7) - 3, device);
      const [left, right] = [a, b].map(reader);
      assertValues(summedApart({ a, b }).out, (i, j) => sumOver(640, (k) => left(i, k) * right(k, j)));
    },
  },
  heldCase("in a loop", false, 1),
  heldCase("computed in the loop", false, -1),
  heldCase("with no loop", true, 1),
  attentionCase(64, 150),
  attentionCase(80, 72),
  {
    name: "a chunk scan whose decay overflows above the diagonal",
    run(device) {
      const random = (seed: number, ...shape: number[]) => Tensor.random(f16, shape, device, { seed, scale: 0.5 });
      const dA = tensorOf(f16, [2, Q], (h, l) => -l * (h === 0 ? 0.0625 : 2), device);
      const args = {
        cb: random(1, Q, Q),
        x: random(2, Q, 2, P),
        dt: random(3, 2, Q),
        dA,
        C: random(4, Q, N),
        prev: random(5, 2, P, N),
        D: random(6, 2),
      };
      const [cb, x, dt, level, C, prev, D] = Object.values(args).map(reader);
      const expected = (l: number, h: number, p: number): number =>
        sumOver(l + 1, (s) => cb(l, s) * Math.exp(level(h, l) - level(h, s)) * dt(h, s) * x(s, h, p)) +
        Math.exp(level(h, l)) * sumOver(N, (n) => C(l, n) * prev(h, p, n)) +
        D(h) * x(l, h, p);
      assertValues(chunkScan(args).out, expected, { rtol: 2e-3, atol: 2e-3 });
    },
  },
];
