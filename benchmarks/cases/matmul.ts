/** Products of 16-bit factors, as a linear layer computes them: A · Bᵀ. */
import { createHash } from "node:crypto";
import { type bf16, type Device, f16, i32, Tensor } from "tilewright";
import { groupedMatmul, matmul } from "tilewright/kernels";
import { matmul as example } from "../../examples/matmul.ts";
import type { KernelCase } from "../harness/kernel-benchmark.ts";
import { dot, random } from "../harness/periodic.ts";
import { byElement, type Factory, type Problem, problem, shared } from "../harness/problem.ts";

type Half = typeof f16 | typeof bf16;
export type Sizes = readonly [M: number, N: number, K: number];
type Operands<D extends Half> = Record<"a" | "b" | "c", Tensor<D>>;

export function poseMatmul<D extends Half>(
  factory: Factory<Operands<D>>,
  dtype: D,
  [M, N, K]: Sizes,
  device: Device,
): Problem {
  const [a, b] = random(dtype, device, [M, K], [N, K]);
  const c = Tensor.empty(dtype, [M, N], device);
  return problem(
    factory,
    { a: a.tensor, b: b.tensor, c },
    byElement(c, (m, n) => dot(a.row(m), b.row(n))),
  );
}

function againstCublas<D extends Half>(
  group: string,
  factory: Factory<Operands<D>>,
  dtype: D,
  sizes: Sizes,
): KernelCase {
  const [M, N, K] = sizes;
  return {
    group,
    name: sizes.join("x"),
    flops: 2 * M * N * K,
    peer: "cuBLAS",
    workload: { workload: "matmul", dtype: dtype.name, M, N, K },
    tolerance: dtype === f16 ? 1e-3 : 5e-3,
    pose: (device) => poseMatmul(factory, dtype, sizes, device),
  };
}

export function matmulCases(dtype: Half, shapes: readonly Sizes[], group = `matmul ${dtype.name}`): KernelCase[] {
  const factory = shared((options) => matmul({ ...options, dtype }));
  return shapes.map((sizes) => againstCublas(group, factory, dtype, sizes));
}

export function exampleMatmulCases(dtype: Half, shapes: readonly Sizes[]): KernelCase[] {
  const factory = shared((options) => example({ ...options, dtype, transposeB: true }));
  return shapes.map((sizes) => againstCublas(`example matmul ${dtype.name}`, factory, dtype, sizes));
}

/** Each side is one of the multiples of 8 up to 16384, all equally likely. The hash of the shape's number picks it. */
export const randomShapes = (count: number): Sizes[] =>
  Array.from({ length: count }, (_, number) => {
    const hash = createHash("sha256").update(String(number)).digest();
    const side = (axis: number): number => 8 * (1 + (hash.readUInt16BE(2 * axis) % 2048));
    return [side(0), side(1), side(2)];
  });

/** Each side is drawn evenly in its logarithm, from 1 to 16384. Every other shape then has its sides rounded up to multiples of 8. */
export const logarithmicShapes = (count: number): Sizes[] =>
  Array.from({ length: count }, (_, number) => {
    const [hash, step] = [createHash("sha256").update(`logarithmic ${number}`).digest(), number % 2 === 0 ? 8 : 1];
    const side = (axis: number): number =>
      step * Math.ceil(Math.round(16384 ** (hash.readUInt16BE(2 * axis) / 65535)) / step);
    return [side(0), side(1), side(2)];
  });

/** `rows` is the height of each group. */
export function poseGrouped(
  factory: Factory<Operands<typeof f16> & { ends: Tensor<typeof i32> }>,
  groups: number,
  [rows, N, K]: Sizes,
  device: Device,
): Problem {
  const [a, b] = random(f16, device, [groups * rows, K], [groups, N, K]);
  const ends = Tensor.from(i32, [groups], (g) => (g + 1) * rows, device);
  const c = Tensor.empty(f16, [groups * rows, N], device);
  const check = byElement(c, (m, n) => dot(a.row(m), b.row(Math.floor(m / rows), n)));
  return problem(factory, { a: a.tensor, b: b.tensor, ends, c }, check);
}

export function groupedCase(groups: number, sizes: Sizes): KernelCase {
  const [rows, N, K] = sizes;
  const factory = shared((options) => groupedMatmul<typeof f16>(options));
  return {
    group: "grouped matmul",
    name: `${groups} of ${sizes.join("x")}`,
    flops: 2 * groups * rows * N * K,
    peer: "Triton",
    workload: { workload: "grouped_matmul", groups, rows, N, K },
    tolerance: 1e-3,
    pose: (device) => poseGrouped(factory, groups, sizes, device),
  };
}
