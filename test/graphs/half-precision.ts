/** In 16 bits a model gives the right result, or rejects the run and names the node. */
import assert from "node:assert/strict";
import { bool, type DType, f16, f32, i64, type LoadOptions, loadModel } from "tilewright";
import { assertValues, type Formula, sumOver } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";
import { onnxBytes, outputOf, runOnnx, type Sample, sample, type Written } from "./onnx-model.ts";

type Matrix = (row: number, column: number) => number;

const matrix = (rows: number, columns: number, entry: Matrix, dtype: DType = f32): Sample =>
  sample(
    Array.from({ length: rows * columns }, (_, at) => entry(Math.floor(at / columns), at % columns)),
    [rows, columns],
    dtype,
  );
const entriesOf =
  ({ shape, values }: Sample): Matrix =>
  (row, column) =>
    Number(values[row * shape[1] + column]);
const scalar = (value: number, dtype: DType = f32): Sample => sample([value], [], dtype);

const wave: Matrix = (i, j) => 1 + Math.sin(3 * i + 7 * j) / 2;

const gives = (name: string, written: Written, options: LoadOptions, expected: Formula, rtol = 3e-3): GraphCase => ({
  name,
  run: async (device) => assertValues(await runOnnx(written, { ...options, device }), expected, { rtol, atol: 0 }),
});

/** `scale` sets the size of the values, whose squares f16 cannot hold. */
function speltNorm(kind: "layer" | "RMS", scale: number): GraphCase {
  const x = matrix(3, 40, (i, j) => scale * (j % 2 ? wave(i, j) : -wave(i, j)), f16);
  const [at, epsilon] = [entriesOf(x), scalar(1e-7, f16)];
  const centred: Matrix = (i, j) => at(i, j) - (kind === "layer" ? sumOver(40, (k) => at(i, k)) / 40 : 0);
  const centring = kind === "layer" ? ["mean = ReduceMean x last", "c = Sub x mean"] : ["c = Identity x"];
  const nodes = ["s = Pow c two", "v = ReduceMean s last", "e = Add v epsilon", "d = Sqrt e", "y = Div c d"];
  return gives(
    `a spelt-out ${kind} norm of f16 values near ${scale}`,
    { nodes: [...centring, ...nodes], inputs: { x }, weights: { two: scalar(2, f16), epsilon, last: axis(-1) } },
    {},
    (i, j) => centred(i, j) / Math.sqrt(sumOver(40, (k) => centred(i, k) ** 2) / 40 + Number(epsilon.values[0])),
    1e-3,
  );
}

const axis = (number: number): Sample => sample([number], [1], i64);

/** f(x) · w, where f(x) is outside f16's range. It is then scaled to fit the output's type. */
function beforeProduct(name: string, nodes: string, scale: number, f: (x: number) => number, dtype: DType): GraphCase {
  const [x, w] = [matrix(5, 16, (i, j) => scale * wave(i, j), dtype), matrix(16, 8, wave, dtype)];
  const product: Matrix = (i, j) => sumOver(16, (k) => f(entriesOf(x)(i, k)) * entriesOf(w)(k, j));
  return gives(
    `${name} feeds a product, ${dtype === f16 ? "in a model of f16" : "with fp16"}`,
    {
      nodes: [...nodes.split("; "), "m = MatMul p w", "t = ReduceSum m last", "y = Div m t"],
      inputs: { x },
      weights: { w, last: axis(-1) },
    },
    { fp16: dtype === f32 },
    (i, j) => product(i, j) / sumOver(8, (k) => product(i, k)),
  );
}

/** One element of `big` is 16 · 100 · 100, and what follows hides an infinity. */
function overflowing(name: string, nodes: Written["nodes"], rows = 20): GraphCase {
  const inputs = (peak: number) => ({ x: matrix(rows, 16, (i) => (i === rows - 1 ? peak : 0.01)) });
  const weights = { w: matrix(16, 24, (_, j) => (j === 23 ? 100 : 0.01)), v: matrix(24, 8, wave) };
  return {
    name: `with fp16, a value past 65,504 before ${name} rejects the run`,
    async run(device) {
      const bytes = onnxBytes({ nodes: ["big = MatMul x w", ...nodes], inputs: inputs(0), weights });
      using model = await loadModel(bytes, { device, fp16: true });
      await assert.rejects(outputOf(model, inputs(100)), /node "the big" \(MatMul\): a value passes 65504/);
      await outputOf(model, inputs(1));
    },
  };
}

const keys = 3;

/** Two queries, of which the second may see no key. */
function attending(name: string, mask: Sample, key: number, expected: readonly number[]): GraphCase {
  const heads = (length: number, entry: Matrix): Sample => ({ ...matrix(length, 4, entry), shape: [1, 1, length, 4] });
  const inputs = { q: heads(2, () => 1), k: heads(keys, () => key), v: heads(keys, (i) => i + 1), mask };
  return gives(
    `attention ${name}`,
    { nodes: ["y = Attention q k v mask"], inputs },
    {},
    (_, __, i) => expected[i],
    1e-6,
  );
}

const hiding = matrix(2, keys, (i) => (i === 0 ? 0 : -Infinity));
const showing = matrix(2, keys, (i) => +(i === 0), bool);

export const halfPrecisionCases: readonly GraphCase[] = [
  ...(["layer", "RMS"] as const).flatMap((kind) => [speltNorm(kind, 900), speltNorm(kind, 2e-4)]),
  ...[f32, f16].flatMap((dtype) => [
    beforeProduct("a large square", "p = Mul x x", 700, (x) => x * x, dtype),
    beforeProduct("a small square", "p = Mul x x", 1e-4, (x) => x * x, dtype),
    beforeProduct("a small x·relu(x)", "r = Relu x; p = Mul r x", 1e-4, (x) => x * x, dtype),
    beforeProduct("a large −x·2x", "n = Neg x; d = Add x x; p = Mul n d", 700, (x) => -2 * x * x, dtype),
    beforeProduct("a large exponential", "p = Exp x", 20, Math.exp, dtype),
    beforeProduct("a small exponential", "p = Exp x", -40, Math.exp, dtype),
  ]),
  gives(
    "with fp16, a product that a logarithm reads keeps its smallest terms",
    {
      nodes: ["p = Softmax x", "m = MatMul p w", "y = Log m"],
      inputs: { x: matrix(2, 16, (_, j) => -3 * j) },
      weights: { w: matrix(16, 16, (i, j) => +(i === j)) },
    },
    { fp16: true },
    (_, j) => -3 * j - Math.log(sumOver(16, (k) => Math.exp(-3 * k))),
  ),
  gives(
    "with fp16, weights that f16 would lose stay f32",
    {
      nodes: ["y = MatMul x w"],
      inputs: { x: matrix(4, 16, wave) },
      weights: { w: matrix(16, 8, (i, j) => 1e-9 * wave(i, j)) },
    },
    { fp16: true },
    (i, j) => sumOver(16, (k) => 1e-9 * wave(i, k) * wave(k, j)),
  ),
  gives(
    "a cast to f16 and back rounds",
    {
      nodes: [
        ["h = Cast x", { to: 10n }],
        ["y = Cast h", { to: 1n }],
      ],
      inputs: { x: sample([1.0003, 1e5]) },
    },
    {},
    (at) => [1, Infinity][at],
    0,
  ),
  gives(
    "with fp16, a mask that is scaled past 65,504 stays f32",
    {
      nodes: [
        "m = MatMul x w",
        "h = Where hides least m",
        "s = Mul h heat",
        ["a = Softmax s", { axis: 0n }],
        "b = Softmax s",
        "y = Add a b",
      ],
      inputs: { x: matrix(16, 16, () => 1), hides: matrix(16, 16, (i, j) => +(i !== j), bool) },
      weights: { w: matrix(16, 16, () => 1), least: scalar(-1e4), heat: scalar(20) },
    },
    { fp16: true },
    (i, j) => (i === j ? 2 : 0),
  ),
  gives(
    "in a model of f16, a square that is joined to an input keeps its range",
    {
      nodes: ["s = Mul x x", ["j = Concat past s", { axis: 1n }], "t = ReduceSum j last", "r = Sqrt t", "y = Div x r"],
      inputs: { x: matrix(2, 4, () => 300, f16), past: matrix(2, 4, () => 0, f16) },
      weights: { last: axis(-1) },
    },
    {},
    () => 0.5,
  ),
  {
    name: "in a model of f16, a sum that overflows on its way into a cache rejects the run, and bf16 is not held to that range",
    async run(device) {
      const x = matrix(16, 16, () => 4e4, f16);
      const weights = { w: matrix(16, 16, () => 2 ** -10, f16) };
      const cached = ["s = Add x x", ["j = Concat x s", { axis: 0n }], "y = MatMul j w"] as const;
      await assert.rejects(
        runOnnx({ nodes: cached, inputs: { x }, weights }, { device }),
        /"the s" \(Add\): a value passes/,
      );
      const y = await runOnnx(
        { nodes: ["s = Add x x", "y = MatMul s w"], inputs: { x }, weights },
        { device, bf16: true },
      );
      assertValues(y, () => 1250, { rtol: 1e-2, atol: 0 });
    },
  },
  overflowing("a sigmoid", ["m = MatMul big v", "y = Sigmoid m"]),
  overflowing("an arg-max", [["y = ArgMax big", { axis: 1n }]]),
  overflowing("attention", ["t = Transpose big", "s = MatMul big t", "p = Softmax s", "y = MatMul p big"]),
  overflowing("a product of one row", ["m = MatMul big v", "y = Tanh m"], 1),
  {
    name: "with fp16, an input or a weight past 65,504 rejects the run",
    async run(device) {
      const run = (input: number, weight: number) => {
        const [x, w] = [matrix(2, 96, () => input), matrix(96, 96, (i, j) => (i + j ? 1 : weight))];
        return runOnnx({ nodes: ["y = MatMul x w"], inputs: { x }, weights: { w } }, { device, fp16: true });
      };
      await assert.rejects(run(-7e4, 1), /the input "x": a value passes 65504/);
      await assert.rejects(run(1, 7e4), /node "the y" \(MatMul\): a value passes 65504/);
    },
  },
  {
    name: "with fp16, an overflow of either sign in any column rejects the run, even among NaN, and 65,504 itself passes",
    async run(device) {
      const inputs = (column: number, peak: number, others: number) => ({
        x: matrix(3, 32, (i, j) => (i === 2 && j === column ? peak : others)),
      });
      const weights = { w: matrix(32, 32, (i, j) => +(i === j)) };
      const bytes = onnxBytes({ nodes: ["y = MatMul x w"], inputs: inputs(0, 0, 0), weights });
      using model = await loadModel(bytes, { device, fp16: true });
      for (let column = 0; column < 32; column++) {
        const peak = column % 3 ? 7e4 : -7e4;
        await assert.rejects(outputOf(model, inputs(column, peak, Number.NaN)), /"x": a value passes 65504/);
      }
      assertValues(await outputOf(model, inputs(0, 65504, 65504)), () => 65504, { rtol: 0, atol: 0 });
    },
  },
  gives(
    "with fp16, NaN passes, and so does what lies beside a tile's rows",
    {
      nodes: ["m = MatMul x w", "b = Add m one", "q = Div b s", "y = MatMul q w"],
      inputs: { x: matrix(3, 16, (i) => (i === 1 ? Number.NaN : 1)), s: matrix(3, 1, () => 4) },
      weights: { w: matrix(16, 16, (i, j) => +(i === j)), one: scalar(1) },
    },
    { fp16: true },
    (i) => (i === 1 ? Number.NaN : 0.5),
  ),
  gives(
    "bf16 holds what f16 cannot",
    {
      nodes: ["big = MatMul x w", "y = MatMul big w"],
      inputs: { x: matrix(20, 16, (i, j) => 1e6 * wave(i, j)) },
      weights: { w: matrix(16, 16, wave) },
    },
    { bf16: true },
    (i, j) => sumOver(16, (k) => sumOver(16, (l) => 1e6 * wave(i, l) * wave(l, k)) * wave(k, j)),
    1e-2,
  ),
  ...[hiding, showing].flatMap((mask) => [
    attending(`with a mask of ${mask.dtype.name} gives zeros where it hides every key`, mask, 1, [2, 0]),
    attending(`with a mask of ${mask.dtype.name} keeps NaN`, mask, Number.NaN, [Number.NaN, 0]),
    attending(`with a mask of ${mask.dtype.name} gives NaN for keys of −∞`, mask, -Infinity, [Number.NaN, 0]),
  ]),
];
