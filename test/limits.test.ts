/** Each input is small, and would cost minutes or gigabytes if it were not refused. */
import { truncateSync } from "node:fs";
import { cudaTarget, generateCuda } from "@backend/cuda";
import { print } from "@core/ir";
import { alignedVariant } from "@core/runtime";
import { block } from "@dialect/gpu-layout";
import { cpu, f16, f32, graphModel, i32, i64, index, kernel, loadModel, readNpy, T, Tensor } from "tilewright";
import { expect, onTestFinished, test, vi } from "vitest";
import * as onnx from "../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import { Workspace } from "./command/workspace.ts";

const { message, node } = onnx;
const refusal = (pattern) => ({ name: "Refusal", message: expect.stringMatching(pattern) });
const hopper = cudaTarget("sm_90a");
const ones = (length) => Array(length).fill(1);

const kernelOf = (body) =>
  kernel("large", { x: T.inout(f32, ["M", "N"]) }, ({ x }) => {
    for (const _ of T.grid([1])) body(x);
  });

function nested(x, depth) {
  if (depth === 0) x.at(0, 0).set(1);
  else T.if(x.at(0, 0).gt(depth), () => nested(x, depth - 1));
}

const stepped = (x, steps) => ones(steps).reduce((at) => at.mul(3).add(1).rem(1000), x.at(0, 0).to(i64));

test.each([
  [
    "more than 100000 operations",
    (x) => {
      for (let at = x.at(0, 0).load(); ; at = at.add(1));
    },
  ],
  ["nest more than 64 deep", (x) => nested(x, 10_000)],
  ["more than 1000 integer operations", (x) => x.at(stepped(x, 5000), 0).set(1)],
  ["at most 32 axes", (x) => x.at(0, 0).set(T.iota(ones(1000), 0).to(f32).sum())],
  ["at most 1048576 elements", (x) => x.tile([0, 0], [2 ** 20, 2 ** 20]).set(1)],
  [
    "at most 1048576 elements",
    (x) =>
      x.at(0, 0).set(
        x
          .tile([0, 0], [2048, 1])
          .add(x.tile([0, 0], [1, 2048]))
          .sum(),
      ),
  ],
  ["each thread would hold 8192 elements", (x) => x.tile([0, 0], [1024, 1024]).set(x.tile([1, 0], [1024, 1024]).exp())],
])("a kernel is refused with its line: %s", async (reason, body) => {
  const made = kernelOf(body);
  const compile = async () => generateCuda(made.program(hopper), alignedVariant(made.signature), hopper);
  await expect(compile()).rejects.toMatchObject(refusal(`${reason}.*\n.*limits.test.ts:\\d+`));
});

test("the longest chain of integers that is allowed compiles", () => {
  const made = kernelOf((x) => x.at(stepped(x, 330), 0).set(1));
  expect(generateCuda(made.program(hopper), alignedVariant(made.signature), hopper).source).toContain("% 1000");
});

test("a long chain of floats may become a gather's positions, and a divisor", () => {
  const grown = (start) =>
    ones(7000)
      .reduce((value) => value.add(1), start.to(f32))
      .to(i32)
      .and(63);
  const made = kernel("long", { x: T.inout(f32, [64]), n: T.scalar(i32) }, ({ x, n }) => {
    for (const [point] of T.grid([4]))
      x.at(point.div(grown(n).to(index))).set(
        x
          .at(grown(T.iota([64])))
          .sum(0)
          .item(),
      );
  });
  vi.stubEnv("TILEWRIGHT_VERIFY", "0");
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(generateCuda(made.program(hopper), alignedVariant(made.signature), hopper).source).toContain("long_kernel");
}, 30_000);

const product = (warps, [rows, columns]) =>
  kernel(
    "wide",
    { a: T.input(f16, [rows, 64]), b: T.input(f16, [64, columns]), c: T.output(f32, [rows, columns]) },
    ({ a, b, c }) => {
      for (const _ of T.grid([1], { warps })) c.set(T.gemm(a, b));
    },
  );

// The counts are those that ptxas names where it gives up.
test.each([
  ["sm_90a", product(16, [256, 256]), "needs 154 registers, and a thread starts with 128", "try fewer warps"],
  ["sm_90a", product(4, [64, 64]).withOptions({ maxRegisters: 57 }), "needs 58 registers", "maxRegisters of 64"],
  ["sm_80", product(4, [64, 64]).withOptions({ maxRegisters: 24 }), "needs 28 registers", "maxRegisters of 32"],
])(
  "a product whose one instruction outgrows the registers is refused with its line: %#",
  (name, made, reason, advice) => {
    const compile = () =>
      generateCuda(made.program(cudaTarget(name)), alignedVariant(made.signature), cudaTarget(name));
    expect(compile).toThrow(new RegExp(`${reason}.*\n.*limits.test.ts:\\d+[^]*${advice}`));
  },
);

test("block text has the same limits", () => {
  const text = print(kernelOf((x) => x.tile([0, 0], [777, 2]).set(1)).program(hopper));
  expect(() => block.parseProgram(text.replaceAll("777", "7777777"))).toThrow("at most 1048576 elements");
});

const x = Tensor.full(f32, [1, 1, 2], 1, cpu);
const compiled = async (model) => (await model).report({ x });
const graphOf = (body) => graphModel("large", { x }, (inputs) => ({ y: body(inputs.x) }), { device: cpu });

test.each([
  [
    "more than 250000 operations",
    (y) => {
      for (;;) y.neg();
    },
  ],
  ["at most 32 axes", (y) => y.broadcast([...ones(1000), 2])],
  ["more than 2⁵³ elements", (y) => y.broadcast([2 ** 30, 2 ** 30, 2]).sum()],
  ["would be in memory whole", (y) => y.broadcast([2 ** 16, 2 ** 15, 2]).exp()],
])("a graph is refused: %s", async (reason, body) => {
  await expect(compiled(graphOf(body))).rejects.toMatchObject(refusal(reason));
});

test("a chain that is too long for one kernel is split among several", async () => {
  const model = graphOf((y) => ones(2000).reduce((sum) => sum.abs().add(y), y));
  expect([...(await model.run({ x })).y.toArray()]).toEqual([2001, 2001]);
});

const list = (name, values) => onnx.tensor(name, onnx.sample(values.map(BigInt), undefined, i64));
const modelOf = (nodes, weights = [], functions = []) =>
  onnx.model({ nodes, weights, inputs: [onnx.input("x", f32, x.shape)] }, 21, functions);

/** Each function calls the one before it, so many times in a row. */
const tower = (height, calls) =>
  modelOf(
    [node(`y = own.f${height} x`)],
    [],
    Array.from({ length: height + 1 }, (_, level) => {
      const callee = level > 0 ? `own.f${level - 1}` : "Identity";
      const nodes = ones(calls).map((_, at) => node(`v${at + 1} = ${callee} v${at}`));
      return message({ 1: `f${level}`, 4: "v0", 5: `v${calls}`, 7: nodes, 10: "own" });
    }),
  );

const far = 2 ** 30;

test.each([
  ["more than 200000 nodes", tower(60, 2)],
  ["nest more than 100 deep", tower(20_000, 1)],
  ["would list 1073741824", modelOf([node("y = Resize x _ _ s")], [list("s", [1, 1, far])])],
  ["would list 1073741824", modelOf([node("y = Pad x p", { mode: "edge" })], [list("p", [0, 0, 0, 0, 0, far])])],
  ["would list 1073741", modelOf([node("y = AveragePool x", { kernel_shape: [1n], pads: [BigInt(far), 0n] })])],
  ["more than 65536 parts", modelOf([node("w = Expand x s"), node("y = SplitToSequence w")], [list("s", [far, 1, 2])])],
])("an ONNX model is refused: %s", async (reason, bytes) => {
  await expect(compiled(loadModel(bytes, { device: cpu }))).rejects.toMatchObject(refusal(reason));
});

const workspace = new Workspace();

/** It takes no room on disk. */
function sparseFile(name, start, bytes) {
  workspace.write(name, start);
  truncateSync(workspace.path(name), bytes);
  return workspace.path(name);
}

test("a file that is too large is refused before it is read", async () => {
  await expect(loadModel(sparseFile("huge.onnx", "\b\n", 2 ** 36))).rejects.toMatchObject(refusal("at most 2 GiB"));
  const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (65536, 1048576), }".padEnd(117).concat("\n");
  const npy = sparseFile("huge.npy", Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, "latin1"), 128 + 2 ** 36);
  expect(() => readNpy(npy, cpu)).toThrow("at most 4 GiB");
  sparseFile("huge.ir", "", 2 ** 36);
  expect(workspace.run("compile huge.ir --target sm_80").stderr).toMatch(/^error: huge.ir: .*at most 256 MiB/);
});

test("a tensor has at most 32 axes", () => {
  expect(() => Tensor.empty(f32, ones(33), cpu)).toThrow("at most 32 axes");
});
