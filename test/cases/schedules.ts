/** Programs that look like those which take a fast path in the compiler, but for one detail. */
import { f16, f32, i32, index, kernel, T, type Tile, type Traced } from "tilewright";
import { assertValues, type Case, clusterOf, type Formula, sumOver, tensorOf } from "./case.ts";

const [side, steps] = [64, 4];
const square = [side, side] as const;

// Small whole numbers keep every product exact. q shifts rows by one, so that q · k is k with its rows moved.
const qAt: Formula = (i, j) => +(j === (i + 1) % side);
const keyAt = (step: number, i: number, j: number): number => ((step + i + 2 * j) % 3) - 1;
const valueAt = (step: number, i: number, j: number): number => ((2 * step + i * j) % 5) - 2;
const scoreAt = (step: number, i: number, j: number): number => keyAt(step, (i + 1) % side, j);
const termAt = (step: number, i: number, j: number): number =>
  sumOver(side, (at) => scoreAt(step, i, at) * valueAt(step, at, j));

type Sum = ReturnType<typeof T.fragment<typeof f32>>;

interface Step {
  readonly step: Traced;
  readonly query: Tile<typeof f16>;
  readonly key: Tile<typeof f16>;
  readonly value: Tile<typeof f16>;
  readonly sum: Sum;
  readonly other: Sum;
}

/** A loop in the shape of attention's. The output is `sum` and then `other`. */
function chainCase(name: string, stages: number, body: (step: Step) => void, expected: Formula): Case {
  const stack = T.input(f16, ["S", side, side]);
  const parameters = { q: T.input(f16, square), k: stack, v: stack, out: T.output(f32, [2, side, side]) };
  const chain = kernel("chain", parameters, ({ q, k, v, out }, { S }) => {
    for (const _ of T.grid([1])) {
      const query = T.shared(q);
      const [sum, other] = [T.fragment(f32, square, 0), T.fragment(f32, square, 0)];
      for (const step of T.pipelined(S, { stages })) {
        // With one stage the order that can hang is values first. With more, that order would hide a race on the keys.
        const early = stages === 1 ? T.shared(v.at(step)) : undefined;
        const key = T.shared(k.at(step));
        body({ step, query, key, value: early ?? T.shared(v.at(step)), sum, other });
      }
      T.copy(sum, out.at(0));
      T.copy(other, out.at(1));
    }
  });
  return {
    name,
    run(device) {
      const [k, v] = [keyAt, valueAt].map((formula) => tensorOf(f16, [steps, side, side], formula, device));
      assertValues(chain({ q: tensorOf(f16, square, qAt, device), k, v }).out, expected);
    },
  };
}

const total = (i: number, j: number, count = steps): number => sumOver(count, (step) => termAt(step, i, j));

const shiftedStore = (unit: number) =>
  kernel(
    "shifted_store",
    { a: T.input(f16, square), shift: T.scalar(i32), out: T.output(f16, square, { zeroed: true }) },
    ({ a, shift, out }) => {
      for (const _ of T.grid([1])) T.copy(T.gemm(a, a), out.tileAt([shift.to(index).mul(unit), 0], square));
    },
  );

const helperNames = kernel(
  "names",
  { a: T.input(f16, ["M", side]), out: T.output(f32, square) },
  ({ a, out }, { M }) => {
    for (const _ of T.grid([1])) {
      const sum = T.fragment(f32, square, 0).named("ldmatrix_x4_f16");
      for (const step of T.pipelined(M.ceilDiv(side).named("tma_load_2d"), { stages: 2 })) {
        const tile = T.shared(a.tile([step.named("cp_async_16"), 0], square)).named("register");
        sum.set(T.gemm(tile, tile, { add: sum }));
      }
      T.copy(sum, out);
    }
  },
);

/** Three warps divide the part's 12 rows, 4 each, and the buffer's swizzle has a period of 8. */
const oddWarps = kernel("odd_warps", { x: T.input(f16, [32, 64]), out: T.output(f16, [12, 64]) }, ({ x, out }) => {
  for (const _ of T.grid([1], { warps: 3 })) T.copy(T.shared(x).tile([0, 0], [12, 64]), out);
});

const twoSplits = kernel(
  "two_splits",
  { a: T.input(f16, square), b: T.input(f16, ["S", side, side]), out: T.output(f32, square) },
  ({ a, b, out }, { S }) => {
    for (const _ of T.grid([1], { warps: 2 })) {
      const left = T.shared(a);
      const sum = T.fragment(T.gemm(left, b.at(0), { split: "rows" }));
      for (const step of T.serial([1, S])) sum.set(T.gemm(left, b.at(step), { add: sum, split: "columns" }));
      T.copy(sum, out);
    }
  },
);

/** Each point's rows of the buffer overlap the point before's, whose readers only the sum's barrier has met. */
const slidingPart = kernel(
  "sliding_part",
  { x: T.input(f32, [8, side]), out: T.output(f32, [24, 8, side]) },
  ({ x, out }) => {
    for (const [point] of T.grid([24], { persistent: true })) {
      const part = T.shared(f32, [56, side]).tileAt([point.mul(2), 0], [8, side]);
      part.set(x.add(point));
      const columns = x.sum(0);
      T.copy(part.add(columns), out.at(point));
    }
  },
);

const addInClusters = kernel(
  "add_in_clusters",
  { a: T.input(f16, ["B", side, side]), b: T.input(f16, ["S", side, side]), c: T.inout(f32, ["B", side, side]) },
  ({ a, b, c }, { B, S }) => {
    for (const [point] of T.grid([B], { cluster: clusterOf(2, T.target) })) {
      const [left, sum] = [T.shared(a.at(point)), T.fragment(f32, square, 0)];
      for (const step of T.pipelined(S, { stages: 2 })) sum.set(T.gemm(left, T.shared(b.at(step)), { add: sum }));
      c.at(point).set(sum.add(c.at(point)));
    }
  },
);

const steadyScan = kernel(
  "steady_scan",
  { x: T.input(i32, square), out: T.output(i32, ["S", side, side]) },
  ({ x, out }, { S }) => {
    for (const _ of T.grid([1])) {
      const tile = x.load();
      for (const step of T.serial(S)) out.at(step).set(T.cumsum(tile, 1).add(step));
    }
  },
);

/** Each step's rows start where the second block's did in the step before. */
const overlappingStores = kernel(
  "overlapping_stores",
  { a: T.input(f16, [2 * side, side]), b: T.input(f16, ["S", side, side]), out: T.output(f16, [5 * side, side]) },
  ({ a, b, out }, { S }) => {
    for (const _ of T.grid([1], { cluster: clusterOf(2, T.target) })) {
      const left = T.shared(a);
      for (const step of T.serial(S))
        T.copy(T.gemm(left, b.at(step)), out.tileAt([step.mul(side), 0], [2 * side, side]));
    }
  },
);

/** Each block reads what a far one of the launch before wrote, and overwrites what another of those read. */
const relay = kernel("relay", { x: T.inout(i32, [side, side]), y: T.scratch(i32, [side, side]) }, ({ x, y }) => {
  for (const [from, to] of [
    [x, y],
    [y, x],
    [x, y],
    [y, x],
  ]) {
    for (const [row] of T.grid([side], { cluster: from === x ? 1 : clusterOf(2, T.target) }))
      to.at(row).set(from.at(row.add(17).rem(side)).add(1));
  }
}).withOptions({ earlyLaunch: true });

/** With tf32, Hopper needs the buffer's rows along K, and the gather's neighbours lie along N. */
const gatheredFactor = kernel(
  "gathered",
  { a: T.input(f32, square), b: T.input(f32, [steps, side, side]), out: T.output(f32, square) },
  ({ a, b, out }) => {
    for (const _ of T.grid([1])) {
      const sum = T.fragment(f32, square, 0);
      for (const step of T.pipelined(steps, { stages: 2 })) {
        const rows = T.shared(b.at(step, T.iota([side, 1], 0).add(1).rem(side), T.iota([1, side], 1)));
        sum.set(T.gemm(a, rows, { add: sum, precision: "tf32" }));
      }
      out.set(sum);
    }
  },
);

export const scheduleCases: readonly Case[] = [
  {
    name: "launches that start early see what the one before wrote",
    run(device) {
      const x = tensorOf(i32, square, (i) => i, device);
      for (let call = 0; call < 3; call++) relay({ x });
      assertValues(x, (i) => ((i + 12 * 17) % side) + 12);
    },
  },
  {
    name: "a gather runs ahead into a buffer whose rows lie across its own",
    run(device) {
      const a = tensorOf(f32, square, (i, j) => Number(i === j), device);
      const { out } = gatheredFactor({ a, b: tensorOf(f32, [steps, side, side], keyAt, device) });
      assertValues(out, (i, j) => sumOver(steps, (step) => Number(keyAt(step, (i + 1) % side, j))));
    },
  },
  chainCase(
    "one stage, with the second product's operand copied first",
    1,
    ({ query, key, value, sum }) => sum.set(T.gemm(T.gemm(query, key).to(f16), value, { add: sum })),
    (which, i, j) => (which === 0 ? total(i, j) : 0),
  ),
  chainCase(
    "a sum's previous value is kept",
    2,
    ({ query, key, value, sum, other }) => {
      other.set(sum);
      sum.set(T.gemm(T.gemm(query, key).to(f16), value, { add: sum }));
    },
    (which, i, j) => total(i, j, steps - which),
  ),
  chainCase(
    "a branch adds the first product's operand to the second's sum",
    2,
    ({ step, query, key, value, sum }) => {
      const weights = T.gemm(query, key).to(f16);
      T.if(step.ne(2), () => sum.set(sum.add(key)));
      sum.set(T.gemm(weights, value, { add: sum }));
    },
    (which, i, j) => (which === 0 ? total(i, j) + sumOver(steps, (step) => (step === 2 ? 0 : keyAt(step, i, j))) : 0),
  ),
  chainCase(
    "a sum is scaled by a reduction that only picks",
    2,
    ({ query, key, value, sum }) => {
      const scores = T.gemm(query, key);
      const one = T.reduce(scores.mul(0).add(1), 1, (first) => first);
      sum.set(T.gemm(scores.to(f16), value, { add: sum.mul(one) }));
    },
    (which, i, j) => (which === 0 ? total(i, j) : 0),
  ),
  chainCase(
    "a sum takes a scalar that was squared forty times",
    2,
    ({ step, query, key, value, sum }) => {
      let isOdd = step.rem(2).to(f32);
      for (let turn = 0; turn < 40; turn++) isOdd = isOdd.mul(isOdd);
      sum.set(T.gemm(T.gemm(query, key).to(f16), value, { add: sum.add(isOdd) }));
    },
    (which, i, j) => (which === 0 ? total(i, j) + steps / 2 : 0),
  ),
  chainCase(
    "a middle product reads the first's operand and the last's sum",
    2,
    ({ query, key, value, sum }) => {
      const weights = T.gemm(query, key).to(f16);
      sum.set(T.gemm(query, key, { add: sum.neg() }));
      sum.set(T.gemm(weights, value, { add: sum.neg() }));
    },
    (which, i, j) => (which === 0 ? total(i, j) - sumOver(steps, (step) => scoreAt(step, i, j)) : 0),
  ),
  ...[8, 32].map(
    (unit): Case => ({
      name: `a product stored ${unit} rows before its tensor`,
      run(device) {
        const { out } = shiftedStore(unit)({ a: tensorOf(f16, square, () => 1, device), shift: -1 });
        assertValues(out, (i) => (i < side - unit ? side : 0));
      },
    }),
  ),
  {
    name: "an odd number of warps reads a part of a swizzled buffer",
    run(device) {
      const position: Formula = (i, j) => 64 * i + j;
      assertValues(oddWarps({ x: tensorOf(f16, [32, 64], position, device) }).out, position);
    },
  },
  {
    name: "a sum enters its loop in one product's layout, and is carried in another's",
    run(device) {
      const [a, b] = [tensorOf(f16, square, qAt, device), tensorOf(f16, [steps, side, side], keyAt, device)];
      assertValues(twoSplits({ a, b }).out, (i, j) => sumOver(steps, (step) => scoreAt(step, i, j)));
    },
  },
  {
    name: "a persistent block's points use overlapping parts of a buffer",
    run(device) {
      const { out } = slidingPart({ x: tensorOf(f32, [8, side], (i) => i, device) });
      assertValues(out, (point, i) => i + point + 28);
    },
  },
  {
    name: "clusters of two add to their output in place",
    run(device) {
      const a = tensorOf(f16, [3, side, side], (_, i, j) => qAt(i, j), device);
      const [b, c] = [
        tensorOf(f16, [steps, side, side], keyAt, device),
        tensorOf(f32, [3, side, side], (at) => at, device),
      ];
      assertValues(addInClusters({ a, b, c }).c, (at, i, j) => at + sumOver(steps, (step) => scoreAt(step, i, j)));
    },
  },
  {
    name: "a cluster's blocks overwrite each other's rows in order",
    run(device) {
      const [a, b] = [tensorOf(f16, [2 * side, side], qAt, device), tensorOf(f16, [steps, side, side], keyAt, device)];
      const lastStep = (i: number): number => Math.min(Math.floor(i / side), steps - 1);
      assertValues(overlappingStores({ a, b }).out, (i, j) => scoreAt(lastStep(i), i, j));
    },
  },
  {
    name: "a loop scans a tile that was made before it",
    run(device) {
      const { out } = steadyScan({ x: tensorOf(i32, square, (i) => i, device), S: 2 });
      assertValues(out, (step, i, j) => i * (j + 1) + step);
    },
  },
  {
    name: "values named like the emitted helpers",
    run(device) {
      assertValues(helperNames({ a: tensorOf(f16, [3 * side, side], () => 1, device) }).out, () => 3 * side);
    },
  },
];
