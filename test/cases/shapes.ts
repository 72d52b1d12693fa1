/** Reductions, broadcasting, views and gathers. */
import { bf16, type DType, f16, f32, f64, i8, i32, i64, kernel, T, Tensor, type Traced, type View } from "tilewright";
import { assertValues, type Case, type Formula, sumOver, tensorOf } from "./case.ts";

/** Tells the elements of a tile apart, and is exact in f32. */
const label: (...coordinates: number[]) => number = (...coordinates) =>
  coordinates.reduce((sum, at) => 100 * sum + at, 0) + 1;

/** The run-time scalar that each transform is given. */
const shift = 3;

/** out = transform(x), for the f32 tensor x of shape `from` that `label` fills. */
function transformed(
  name: string,
  from: number[],
  to: number[],
  transform: (x: View, shift: Traced) => Traced,
  expected: Formula,
): Case {
  return {
    name,
    run(device) {
      const run = kernel(
        "transformed",
        { x: T.input(f32, from), by: T.scalar(i32), out: T.output(f32, to) },
        ({ x, by, out }) => {
          for (const _ of T.grid([1])) T.copy(transform(x, by), out);
        },
      );
      const out = Tensor.full(f32, to, Number.NaN, device);
      assertValues(run({ x: tensorOf(f32, from, label, device), by: shift, out }).out, expected);
    },
  };
}

const places: Record<string, (x: View) => Traced> = {
  "a tensor": (x) => x,
  "a shared buffer": (x) => T.shared(x),
  "a tile": (x) => x.load(),
  "a fragment": (x) => T.fragment(x),
};

/** A view means the same whatever it looks at. */
const viewed = (
  name: string,
  from: number[],
  to: number[],
  view: (x: Traced, shift: Traced) => Traced,
  expected: Formula,
): Case[] =>
  Object.entries(places).map(([place, put]) =>
    transformed(`${name}, of ${place}`, from, to, (x, by) => view(put(x), by), expected),
  );

function reduced(dtype: DType, shape: number[], axis: number, warps = 4): Case {
  // Small enough that every sum is exact. The offsets keep a padding of zero from passing as a minimum or a maximum.
  const value = (...at: number[]): number => (label(...at) * 7) % 11;
  return {
    name: `reductions of ${dtype.name}[${shape}] along axis ${axis}`,
    run(device) {
      const kept = shape.with(axis, 1);
      const run = kernel("reduced", { x: T.input(dtype, shape), out: T.output(f64, [4, ...kept]) }, ({ x, out }) => {
        for (const _ of T.grid([1], { warps })) {
          const signs = x.eq(3).select(-1, 1).to(dtype);
          const results = [x.sub(5).sum(axis), x.add(2).min(axis), x.sub(20).max(axis), signs.product(axis)];
          for (const [row, result] of results.entries()) out.at(row).set(result);
        }
      });
      assertValues(run({ x: tensorOf(dtype, shape, value, device) }).out, (row, ...at) => {
        const line = Array.from({ length: shape[axis] }, (_, position) => value(...at.with(axis, position)));
        const sign = line.filter((element) => element === 3).length % 2 ? -1 : 1;
        return [
          sumOver(line.length, (position) => line[position] - 5),
          Math.min(...line) + 2,
          Math.max(...line) - 20,
          sign,
        ][row];
      });
    },
  };
}

export const shapeCases: readonly Case[] = [
  ...[
    [64, 64],
    [5, 197],
    [197, 3],
    [48, 80],
    [1, 1],
  ].flatMap((shape) => [0, 1].map((axis) => reduced(f32, shape, axis))),
  ...[0, 1, 2].map((axis) => reduced(f32, [4, 6, 32], axis)),
  reduced(f32, [2048], 0, 8),
  ...[f16, bf16, f64, i8, i32, i64].map((dtype) => reduced(dtype, [16, 40], 1)),
  {
    name: "a sum of f16 is rounded once",
    run(device) {
      const run = kernel("long_sum", { x: T.input(f16, [4096]), out: T.output(f16, [1]) }, ({ x, out }) => {
        for (const _ of T.grid([1])) out.set(x.sum(0));
      });
      const x = tensorOf(f16, [4096], (i) => (i < 2048 ? 2047 : i < 4095 ? -2047 : -2040), device);
      assertValues(run({ x }).out, () => 7);
    },
  },
  transformed(
    "a count of predicates",
    [8, 24],
    [8, 1],
    (x) => x.gt(310).sum(1),
    (i) => (i < 3 ? 0 : i > 3 ? 24 : 14),
  ),
  transformed(
    "two reductions to a scalar",
    [8, 24],
    [],
    (x) => x.max(0).min(1).item(),
    () => label(7, 0),
  ),

  transformed(
    "a row against a column",
    [24],
    [24, 24],
    (x) => x.expand(1).mul(100).add(x),
    (i, j) => 100 * label(i) + label(j),
  ),
  transformed(
    "a matrix against a stack",
    [3, 8, 16],
    [3, 8, 16],
    (x) => x.sub(x.at(1)),
    (h) => 10000 * (h - 1),
  ),
  transformed(
    "a stated broadcast",
    [16],
    [5, 7, 16],
    (x) => x.broadcast([5, 7, 16]),
    (_h, _i, j) => label(j),
  ),
  transformed(
    "a scalar against a tile",
    [8, 8],
    [8, 8],
    (x, by) => x.at(by, 1).sub(x),
    (i, j) => label(shift, 1) - label(i, j),
  ),
  transformed(
    "iotas along each axis",
    [1],
    [12, 20],
    () =>
      T.iota([12, 20], 0)
        .mul(50)
        .add(T.iota([20])),
    (i, j) => 50 * i + j,
  ),

  ...viewed(
    "a transpose",
    [24, 64],
    [64, 24],
    (x) => x.transposed,
    (j, i) => label(i, j),
  ),
  ...viewed(
    "a permutation",
    [4, 6, 16],
    [16, 4, 6],
    (x) => x.permute([2, 0, 1]),
    (k, i, j) => label(i, j, k),
  ),
  ...viewed(
    "a slice",
    [32, 64],
    [16, 24],
    (x) => x.slice(0, 16).slice(1, 5, 29),
    (i, j) => label(16 + i, 5 + j),
  ),
  ...viewed(
    "a row",
    [32, 64],
    [64],
    (x) => x.at(9),
    (j) => label(9, j),
  ),
  ...viewed(
    "a column chosen at run time",
    [32, 64],
    [32],
    (x, by) => x.at(":", by),
    (i) => label(i, shift),
  ),
  ...viewed(
    "one element",
    [32, 64],
    [],
    (x) => x.at(17, 41),
    () => label(17, 41),
  ),
  ...viewed(
    "a tile past two edges",
    [20, 40],
    [16, 32],
    (x) => x.tile([1, 1], [16, 32]),
    (i, j) => (i < 4 && j < 8 ? label(16 + i, 32 + j) : 0),
  ),
  ...viewed(
    "a tile before the start",
    [16, 16],
    [16, 16],
    (x, by) => x.tileAt([by.neg(), -1], [16, 16]),
    (i, j) => (i >= shift && j >= 1 ? label(i - shift, j - 1) : 0),
  ),
  ...viewed(
    "a tile around a run-time slice",
    [32, 16],
    [16, 16],
    (x, by) => x.slice(0, by, by.mul(4)).tileAt([-2, 0], [16, 16]).load({ fill: -1 }),
    (i, j) => (i >= 2 && i < 2 + 3 * shift ? label(shift + i - 2, j) : -1),
  ),
  ...viewed(
    "a tile past the edge of a tile",
    [32, 32],
    [8, 16],
    (x) => x.tile([1, 0], [12, 8]).tile([1, 0], [8, 16]),
    (i, j) => (i < 4 && j < 8 ? label(20 + i, j) : 0),
  ),
  ...viewed(
    "a row past the edge of a tile",
    [32, 32],
    [32],
    (x, by) => x.tile([1, 0], [2, 32]).at(by),
    () => 0,
  ),
  ...viewed(
    "a reversal",
    [48],
    [48],
    (x) => x.at(T.iota([48]).neg().add(47)),
    (i) => label(47 - i),
  ),
  ...viewed(
    "a diagonal",
    [16, 16],
    [16],
    (x) => x.at(T.iota([16]), T.iota([16])),
    (i) => label(i, i),
  ),
  ...viewed(
    "a gather of rows, some outside a slice",
    [20, 16],
    [8, 16],
    (x, by) =>
      x
        .slice(0, 2, 17)
        .at(T.iota([8, 1], 0).mul(by).sub(1), T.iota([16]))
        .load({ fill: -1 }),
    (i, j) => (i >= 1 && i <= 5 ? label(2 + shift * i - 1, j) : -1),
  ),

  ...["a shared buffer", "a fragment"].map((place) =>
    transformed(
      `writes to parts of ${place}`,
      [16, 32],
      [16, 32],
      (x, by) => {
        const copy = place === "a fragment" ? T.fragment(x) : T.shared(x);
        copy.at(by).set(-1);
        copy.tile([1, 1], [12, 24]).set(-2);
        T.copy(copy.slice(1, 0, 4), copy.slice(1, 2, 6));
        return copy;
      },
      (i, j) => (i === shift ? -1 : i >= 12 && j >= 24 ? -2 : label(i, j >= 2 && j < 6 ? j - 2 : j)),
    ),
  ),
];
