/** Loops and stores that look like those which the compiler reorders or hands to a copy engine, but for one detail. */
import { f16, f32, i32, index, kernel, T, type Tile, type Traced } from "tilewright";
import { assertValues, type Case, type Formula, sumOver, tensorOf } from "./case.ts";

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
        const value = T.shared(v.at(step));
        body({ step, query, value, key: T.shared(k.at(step)), sum, other });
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
      const sum = T.fragment(f32, square, 0).named("ldmatrix_x4");
      for (const step of T.pipelined(M.ceilDiv(side).named("tma_load_2d"), { stages: 2 })) {
        const tile = T.shared(a.tile([step.named("cp_async_16"), 0], square)).named("register");
        sum.set(T.gemm(tile, tile, { add: sum }));
      }
      T.copy(sum, out);
    }
  },
);

export const scheduleCases: readonly Case[] = [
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
    name: "values named like the emitted helpers",
    run(device) {
      assertValues(helperNames({ a: tensorOf(f16, [3 * side, side], () => 1, device) }).out, () => 3 * side);
    },
  },
];
