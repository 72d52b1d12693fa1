/** What the editor must mark. This file is only type-checked: against the source, and against the package as it ships. */
import { B, blockKernel, cpu, f16, f32, graphModel, i32, i64, kernel, T, Tensor, tunable } from "tilewright";
import { matmul } from "tilewright/kernels";

const parameters = {
  x: T.input(f16, ["M", T.static("N")]),
  factor: T.scalar(f32),
  spare: T.scratch(f32, ["M"]),
  y: T.output(f32, ["M", "N"]),
};
const scale = kernel("scale", parameters, () => {});
const [halves, floats] = [Tensor.zeros(f16, [2, 2], cpu), Tensor.zeros(f32, [2, 2], cpu)];

export const results: Tensor<typeof f32>[] = [
  scale({ x: halves, factor: 2 }).y,
  scale({ x: halves, factor: 2, y: floats, M: 2 }).y,
];

// @ts-expect-error An input of the wrong element type.
scale({ x: floats, factor: 2 });
// @ts-expect-error An output of the wrong element type.
scale({ x: halves, factor: 2, y: halves });
// @ts-expect-error A misspelt input.
scale({ z: halves, factor: 2 });
// @ts-expect-error A misspelt output, though outputs may be left out.
scale({ x: halves, factor: 2, why: floats });
// @ts-expect-error A missing scalar.
scale({ x: halves });
// @ts-expect-error A tensor for a scalar.
scale({ x: halves, factor: floats });
// @ts-expect-error Scratch is not the caller's.
scale({ x: halves, factor: 2, spare: floats });
// @ts-expect-error A misspelt result.
scale({ x: halves, factor: 2 }).why;
// @ts-expect-error A result keeps its element type.
scale({ x: scale({ x: halves, factor: 2 }).y, factor: 2 });
// @ts-expect-error The library's kernels are typed too.
matmul()({ a: floats, b: halves });

// @ts-expect-error A misspelt parameter in the body.
kernel("scale", parameters, ({ z }) => void z);
// @ts-expect-error A misspelt size in the body.
kernel("scale", parameters, (_, { K }) => void K);
// @ts-expect-error The same in the block language.
blockKernel("scale", parameters, ({ z }) => void z);

kernel("scale", parameters, ({ x, factor }, { M, N }) => {
  x.tile([0, 0], [1, N]);
  // @ts-expect-error Only a static size can be a tile's extent.
  x.tile([0, 0], [M, 1]);
  // @ts-expect-error JavaScript's arithmetic on a traced value.
  M * 2;
  // @ts-expect-error A scalar cannot be written.
  factor.set(1);
  // @ts-expect-error A misspelt option.
  T.grid([M], { wraps: 4 });
  // @ts-expect-error A view is no pointer.
  B.load(x);
});

// @ts-expect-error A reference must give each output.
scale.withOptions({ reference: ({ x }) => ({ why: x.values }) });
// @ts-expect-error A space may list only the factory's options.
tunable(({ rows = 1 }: { rows?: number }) => scale.withOptions({ maxRegisters: 32 * rows }), { rose: [1, 2] });

graphModel("mixed", { x: { dtype: f32, shape: [2] }, n: { dtype: i32, shape: [2] } }, ({ x, n }) => ({
  // @ts-expect-error A graph's types never mix.
  y: x.add(n),
}));

graphModel("calling", { x: { dtype: f32, shape: [2, 2] } }, ({ x }, graph) =>
  // @ts-expect-error A kernel's types hold in a graph too.
  graph.call(scale, { x, factor: 2 }),
);

// @ts-expect-error 64-bit integers are read as bigints.
export const first: number = Tensor.zeros(i64, [1], cpu).toArray()[0];
