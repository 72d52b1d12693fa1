/** A block kernel whose pointers leave a stride out gives the right values, or refuses the call. */
import { B, blockKernel, cpu, f32, i32, type Pointer, Tensor, type Tile } from "tilewright";
import { expect, test } from "vitest";

type Offsets = (rows: Tile, columns: Tile, given: { x: Pointer; twin: Pointer; pitch: Tile }) => Tile | number;

const parameters = {
  x: B.input(f32, [2, 4]),
  twin: B.input(f32, [2, 4]),
  pitch: B.scalar(i32),
  y: B.output(f32, [2, 4]),
};

const copier = (offsets: Offsets, requirement?: (x: Pointer) => Tile) =>
  blockKernel("copy", parameters, (given) => {
    if (requirement) B.require(requirement(given.x));
    for (const _ of B.grid([1])) {
      const [rows, columns] = [B.iota([2, 1], 0), B.iota([1, 4])];
      B.store(given.y.add(rows.mul(4).add(columns)), B.load(given.x.add(offsets(rows, columns, given))));
    }
  });

const counting = (shape: number[]) => Tensor.from(f32, shape, (at) => at, cpu);
const layouts = {
  contiguous: [counting([2, 4]), [0, 1, 2, 3, 4, 5, 6, 7]],
  padded: [counting([2, 6]).slice(1, 0, 4), [0, 1, 2, 3, 6, 7, 8, 9]],
  transposed: [counting([4, 2]).transposed, [0, 2, 4, 6, 1, 3, 5, 7]],
} as const;

test.each<[string, string[], ReturnType<typeof copier>]>([
  ["no strides", ["contiguous"], copier((i, j) => i.mul(4).add(j))],
  ["the rows' stride", ["contiguous", "padded"], copier((i, j, { x }) => i.mul(x.stride(0)).add(j))],
  ["a scalar for it", ["contiguous", "padded"], copier((i, j, { pitch }) => i.mul(pitch).add(j))],
  ["both", Object.keys(layouts), copier((i, j, { x }) => i.mul(x.stride(0)).add(j.mul(x.stride(1))))],
  [
    "those of a like tensor",
    Object.keys(layouts),
    copier((i, j, { twin }) => i.mul(twin.stride(0)).add(j.mul(twin.stride(1)))),
  ],
])("offsets with %s", (_, taken, copy) => {
  for (const [name, [x, values]] of Object.entries(layouts)) {
    const run = () => [...copy({ x, twin: x, pitch: x.strides[0] }).y.toArray()];
    if (taken.includes(name)) expect(run()).toEqual(values);
    else expect(run).toThrow(/x has the strides .* leave out that of axis \d\n.*implied-strides\.test\.ts/);
  }
});

test("a requirement may state the strides", () => {
  const [x, values] = layouts.transposed;
  const byColumns = copier(
    (i, j) => j.mul(2).add(i),
    (own) => own.stride(0).eq(1).and(own.stride(1).eq(2)),
  );
  expect([...byColumns({ x, twin: x, pitch: 0 }).y.toArray()]).toEqual(values);
});

test("the first element needs none, and an output is checked too", () => {
  const [first, x] = [copier(() => 0), counting([4, 3]).slice(1, 1, 3).transposed];
  expect([...first({ x, twin: x, pitch: 0 }).y.toArray()]).toEqual(Array(8).fill(1));
  expect(() => first({ x, twin: x, pitch: 0, y: counting([4, 2]).transposed })).toThrow("y has the strides [1, 2]");
});
