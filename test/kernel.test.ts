/** A kernel from its caller's side: types, caches, options and references. */
import { ReferenceDevice } from "@backend/cpu";
import { type Operation, print } from "@core/ir";
import type { Executable } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { compareWithReference, exampleArguments, isKernel, kernelFromProgram } from "@frontend/tracer";
import { adaptive, B, blockKernel, cpu, device, f16, f32, i32, i64, index, kernel, T, Tensor } from "tilewright";
import { expect, expectTypeOf, test } from "vitest";
import { matmul } from "../examples/matmul.ts";

class CountingDevice extends ReferenceDevice {
  loads = 0;

  override load(program: Operation): Executable {
    this.loads++;
    return super.load(program);
  }
}

const scaler = (onTrace: (N: number) => void = () => {}) =>
  kernel(
    "scale",
    { x: T.input(f32, ["M", T.static("N")]), by: T.scalar(f32), out: T.output(f32, ["M", "N"]) },
    ({ x, by, out }, { M, N }) => {
      onTrace(N);
      T.require(N <= 8, "rows are short");
      for (const [m] of T.grid([M])) out.at(m).set(x.at(m).mul(by));
    },
  );

test("a call is typed by the parameters", () => {
  const a = Tensor.full(f16, [1, 1], 3, cpu);
  const { c } = matmul()({ a, b: a });
  expectTypeOf(c).toEqualTypeOf<Tensor<typeof f16>>();
  expect([...c.toArray()]).toEqual([9]);
  // @ts-expect-error: b must hold f16.
  expect(() => matmul()({ a, b: Tensor.zeros(f32, [1, 1], cpu) })).toThrow("b must be a tensor of f16");
  // @ts-expect-error: there is no parameter bb.
  expect(() => matmul()({ a, b: a, bb: a })).toThrow("no argument named bb");
});

test("it traces once for each static size, and loads once for each variant of that", () => {
  const traced: number[] = [];
  const scale = scaler((N) => traced.push(N));
  const device = new CountingDevice();
  const call = (x: Tensor<typeof f32>): number[] => [...scale({ x, by: 2 }).out.toArray()];
  expect(call(Tensor.full(f32, [1, 4], 1, device))).toEqual([2, 2, 2, 2]);
  call(Tensor.zeros(f32, [3, 4], device));
  expect([traced, device.loads]).toEqual([[4], 1]);
  call(Tensor.zeros(f32, [4, 3], device).transposed);
  expect([traced, device.loads]).toEqual([[4], 2]);
  expect(call(Tensor.full(f32, [1, 2], 5, device))).toEqual([10, 10]);
  expect([traced, device.loads]).toEqual([[4, 2], 3]);
});

test("static sizes are checked while tracing", () => {
  expect(() => scaler().program(cpu.target)).toThrow("static size N");
  expect(() => scaler().program(cpu.target, { N: 9 })).toThrow("rows are short");
});

test("the body sees its target", () => {
  const lanes = kernel("lanes", { out: T.output(i32, []) }, ({ out }) => {
    for (const _ of T.grid([1])) out.set(T.target.waveSize);
  });
  expect([...lanes({}, cpu).out.toArray()]).toEqual([32]);
  expect(print(lanes.program({ ...cpu.target, waveSize: 64 }))).toContain("{value = 64}");
});

test("options reach the program, and leave the first kernel as it was", () => {
  const plain = matmul();
  const tuned = plain.withOptions({ fastMath: true }).withOptions({ maxRegisters: 128 });
  expect(tuned.program(cpu.target).options).toEqual({ fastMath: true, maxRegisters: 128 });
  expect(tuned.options.reference).toBe(plain.options.reference);
  expect(plain.program(cpu.target).options).toBeUndefined();
});

test("an executable reports without running", () => {
  const [a, c] = [3, 7].map((value) => Tensor.full(f16, [1, 1], value, device("reference")));
  expect(matmul().executable({ a, b: a, c }).report.kernels).toMatchObject([{ name: "matmul", sharedBytes: 49152 }]);
  expect([...c.toArray()]).toEqual([7]);
});

test("a program's text can be called", () => {
  const parsed = kernelFromProgram(block.parseProgram(print(scaler().program(cpu.target, { N: 2 }))));
  expect([...parsed({ x: Tensor.from(f32, [1, 2], [1, 2], cpu), by: 3 }).out.toArray()]).toEqual([3, 6]);
  expect([parsed, matmul(), matmul].map(isKernel)).toEqual([true, true, false]);
});

test("the matrix product matches its reference on its examples", () => {
  const run = matmul({ transposeB: true });
  const passes = run.options.examples?.map(
    (sizes) => compareWithReference(run, exampleArguments(run, sizes, cpu)).c.passed,
  );
  expect(passes).toEqual([true, true, true]);
});

test("a wrong kernel does not match its reference", () => {
  const scale = scaler().withOptions({ reference: ({ x, by }) => ({ out: x.values.map((value) => value + by) }) });
  expect(() => exampleArguments(scale, { M: 2, N: 4 }, cpu)).toThrow("random values will not do for by");
  const args = exampleArguments(scale.withOptions({ inputs: () => ({ by: 3 }) }), { M: 2, N: 4 }, cpu);
  expect(compareWithReference(scale, args).out).toMatchObject({ passed: false, mismatches: 8 });
});

test("two cards of one architecture each get a trace of their own", () => {
  const count = kernel("count", { out: T.output(i32, [1]) }, ({ out }) => {
    for (const _ of T.grid([1])) out.set(T.target.multiprocessors);
  });
  const [smaller, larger] = [114, 132].map((multiprocessors) =>
    print(count.program({ ...cpu.target, multiprocessors })),
  );
  expect([smaller, larger]).toEqual([expect.stringContaining("114"), expect.stringContaining("132")]);
});

test("an adaptive kernel chooses by sizes that are passed by name", () => {
  const filled = (value = -1) =>
    kernel("filled", { out: T.output(i32, ["N"]) }, ({ out }) => {
      for (const _ of T.grid([1])) out.tile([0], [4]).set(value);
    });
  expect([...adaptive(({ N }) => 10 * N, filled)({ N: 2 }, cpu).out.toArray()]).toEqual([20, 20]);
});

test("an arm of a branch may be one atomic", () => {
  const countOdd = kernel("count_odd", { out: T.output(i32, [], { zeroed: true }) }, ({ out }) => {
    for (const [i] of T.grid([7])) T.if(i.rem(2).eq(1), () => T.atomicAdd(out, 1));
  });
  expect([...countOdd({}, cpu).out.toArray()]).toEqual([3]);
});

test.each([
  ["B.arange(0, 128)", () => B.arange(128)],
  ["B.arange(0, 128)", () => B.arange(0, 8, 2)],
  ["B.arange(0, 128)", () => B.arange(0.5, 8.5)],
  ["B.arange(0, 128)", () => B.arange(B.programId(0), 8)],
  ["origin is a list", (x) => B.descriptor(x, [8]).load(0)],
  ["options as an object", (x) => B.load(x, B.programId(0).lt(1))],
  ["options as an object", () => B.barriers(2, 3)],
])("the block language says what to write (%#)", (advice, body) => {
  const refused = blockKernel("refused", { x: B.input(f32, [8]) }, ({ x }) => {
    for (const _ of B.grid([1])) body(x);
  });
  expect(() => refused.program(cpu.target)).toThrow(advice);
});

test.each(["cpu", "sim:sm_80"])("on %s a zeroed output is cleared only by a call that is accepted", (name) => {
  const count = kernel("count", { total: T.output(i32, [1], { zeroed: true }), n: T.scalar(i32) }, ({ total, n }) => {
    T.require(n.ne(13), "n is unlucky");
    for (const _ of T.grid([1])) T.atomicAdd(total.tile([0], [1]), T.fragment(i32, [1], 0).add(n));
  });
  const total = Tensor.full(i32, [1], 7, device(name));
  expect(() => count({ total, n: 13 })).toThrow("n is unlucky");
  count.executable({ total, n: 2 });
  expect([...total.toArray()]).toEqual([7]);
  expect([...count({ total, n: 2 }).total.toArray()]).toEqual([2]);
});

test.each([
  ["cpu", "outside"],
  ["cpu", "inside"],
  ["sim:sm_80", "outside"],
])("on %s an index past 2⁵³ %s the grid is refused at its line", (name, where) => {
  const square = kernel("square", { n: T.scalar(index), y: T.output(i64, [1]) }, ({ n, y }) => {
    const outside = where === "outside" ? n.mul(n) : undefined;
    for (const _ of T.grid([1])) y.set((outside ?? n.mul(n)).to(i64));
  });
  expect([...square({ n: 2 ** 26 + 1 }, device(name)).y.toArray()]).toEqual([(2n ** 26n + 1n) ** 2n]);
  expect(() => square({ n: 2 ** 31 - 1 }, device(name))).toThrow(/passes 2\^53.*kernel.test.ts:\d+/s);
});
