/** Quantised products, and the rounding around them. What they should give is worked out here, in f64. */
import assert from "node:assert/strict";
import {
  type Device,
  type DType,
  f32,
  type GraphBuilder,
  type GraphValue,
  graphModel,
  i2,
  i4,
  i8,
  Tensor,
  u2,
  u4,
  u8,
} from "tilewright";
import { dynamicallyQuantised, realProduct } from "../../packages/frontend/graph/src/onnx/operators/quantisation.ts";
import { assertValues, sumOver, tensorOf } from "../cases/case.ts";
import type { GraphCase } from "./cases.ts";

type Define = (inputs: Readonly<Record<string, GraphValue>>, graph: GraphBuilder) => Record<string, GraphValue>;

async function run(inputs: Readonly<Record<string, Tensor>>, define: Define, fp16 = false) {
  const declared = Object.entries(inputs).map(([name, { dtype, shape }]) => [name, { dtype, shape }]);
  using model = graphModel("subject", Object.fromEntries(declared), define, { device: inputs.x.device, fp16 });
  return { outputs: await model.run(inputs), launches: (await model.report(inputs)).kernels.length };
}

const wave = (i: number, j: number): number => Math.fround(Math.sin(i * 7 + j * 1.3));
/** Any number below `count`, with no period that a tile would share. */
const scattered = (i: number, j: number, count: number): number =>
  Math.floor(1e4 * (1 + Math.sin(i * 12.9 + j * 7.3))) % count;

const matrix = (
  graph: GraphBuilder,
  dtype: DType,
  [rows, columns]: readonly number[],
  at: (i: number, j: number) => number,
): GraphValue =>
  graph.from(
    dtype,
    [rows, columns],
    Array.from({ length: rows * columns }, (_, i) => at(Math.floor(i / columns), i % columns)),
  );

interface Weights {
  readonly dtype: DType;
  readonly rows: number;
  readonly terms: number;
  /** So many codes share a scale and a zero point. */
  readonly block: number;
  readonly zeros: "none" | "whole" | "fractional";
  /** Two products, of the row's norm. */
  readonly isGated?: boolean;
}

function rowBy({ dtype, rows, terms, block, zeros, isGated }: Weights, fp16: boolean): GraphCase {
  const least = dtype.class === "signed" ? -(2 ** (dtype.bits - 1)) : 0;
  const code = (i: number, k: number): number => least + scattered(i, k, 2 ** dtype.bits);
  const scale = (i: number, b: number): number => wave(i, b) / 2 ** dtype.bits;
  const zero = (i: number, b: number): number => (zeros === "none" ? 0 : code(b, i) + (zeros === "whole" ? 0 : 0.375));
  const define: Define = ({ x }, graph) => {
    const left = isGated ? x.div(x.mul(x).mean(-1).sqrt()) : x;
    const product = (first: number): GraphValue => {
      const spread = (type: DType, of: typeof scale): GraphValue =>
        matrix(graph, type, [rows, terms / block], (i, b) => of(first + i, b))
          .to(f32)
          .expand(2)
          .broadcast([rows, terms / block, block])
          .reshape([rows, terms]);
      const codes: GraphValue = matrix(graph, dtype, [rows, terms], (i, k) => code(first + i, k)).to(f32);
      const steps = zeros === "none" ? codes : codes.sub(spread(zeros === "whole" ? dtype : f32, zero));
      return left.matmul(steps.mul(spread(f32, scale)).transposed);
    };
    return { y: isGated ? product(0).maximum(0).add(product(rows)) : product(0) };
  };
  const norm = isGated ? Math.sqrt(sumOver(terms, (k) => wave(0, k) ** 2) / terms) : 1;
  const exact = (i: number): number =>
    sumOver(
      terms,
      (k) => wave(0, k) * (code(i, k) - zero(i, Math.floor(k / block))) * scale(i, Math.floor(k / block)),
    ) / norm;
  return {
    name: `one row by ${isGated ? "a pair of " : ""}${rows}×${terms} ${dtype.name} in blocks of ${block}, with ${zeros} zero points${fp16 ? ", under fp16" : ""}`,
    async run(device: Device) {
      const { outputs, launches } = await run({ x: tensorOf(f32, [1, terms], wave, device) }, define, fp16);
      const expected = (_: number, i: number): number => (isGated ? Math.max(exact(i), 0) + exact(rows + i) : exact(i));
      assertValues(outputs.y, expected, { rtol: 1e-5, atol: 1e-7 * terms + 1e-6 });
      assert.equal(launches, 1);
    },
  };
}

/** Under half precision a card takes each 32 terms in fixed point. */
const unevenRows: GraphCase = {
  name: "one row by 4-bit weights keeps more than half precision at any magnitude, and beside an outlier",
  async run(device) {
    const [rows, terms] = [24, 64];
    // The first term has no weight, so all that it could do is to cost its neighbours their bits.
    const code = (i: number, k: number): number => (k === 0 ? 0 : scattered(i, k, 16) - 8);
    const define: Define = ({ x }, graph) => ({
      y: x.matmul(matrix(graph, i4, [rows, terms], code).to(f32).mul(0.25).transposed),
    });
    using model = graphModel("subject", { x: { dtype: f32, shape: [1, terms] } }, define, { device, bf16: true });
    const rowsOfTerms: (readonly [size: number, first: number])[] = [
      ...[0, 1e-25, 1, 1.999, 3e35].map((size) => [size, size] as const),
      [1, 500],
      [1, Number.NaN],
    ];
    for (const [size, first] of rowsOfTerms) {
      const term = (_: number, k: number): number => Math.fround(k === 0 ? first : size * wave(0, k));
      const { y } = await model.run({ x: tensorOf(f32, [1, terms], term, device) });
      const exact = (_: number, i: number): number => sumOver(terms, (k) => 0.25 * term(0, k) * code(i, k));
      assertValues(y, exact, { rtol: 0, atol: 1e-5 * (first || 0) });
    }
  },
};

const awkward = [
  0.5,
  1.5,
  2.5,
  -0.5,
  -1.5,
  0.49999997,
  126.5,
  127.5,
  -128.5,
  254.5,
  300,
  -300,
  2 ** 22 + 0.5,
  -(2 ** 23),
  -2e7,
  3e38,
  Infinity,
  -Infinity,
  Number.NaN,
];

const toEven = (x: number): number => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x));

const rounding = (dtype: DType, zero: number): GraphCase => ({
  name: `quantising to ${dtype.name} at ${zero} takes ties to even and saturates, and the codes convert back`,
  async run(device) {
    const x = Tensor.from(f32, [40, awkward.length], (at) => awkward[at % awkward.length], device);
    const { outputs } = await run({ x }, ({ x: values }) => {
      const codes = values.round().add(zero).to(dtype);
      return { codes, back: codes.flip(0).to(f32) };
    });
    const least = dtype === i8 ? -128 : 0;
    const expected = (_: number, at: number): number =>
      Math.min(Math.max(toEven(awkward[at]) + zero, least), least + 255) || 0;
    for (const output of [outputs.codes, outputs.back]) assertValues(output, expected);
  },
});

/** The input is whole numbers of steps, so no code is near a tie. */
const dynamic = (fp16: boolean): GraphCase => ({
  name: `three products of one dynamically quantised input share one search for its range, and one epilogue${fp16 ? ", in fp16" : ""}`,
  async run(device) {
    const [rows, terms, widths] = [2100, 64, [8, 16, 24]];
    const x = (i: number, k: number): number => (scattered(i, k, 256) - 100) / 64;
    const weight = (at: number) => (k: number, j: number) => scattered(k + 100 * at, j, 255) - 127;
    const define: Define = ({ x: input }, graph) => {
      const left = dynamicallyQuantised(input);
      const products = widths.map((width, at) =>
        realProduct(
          left,
          [matrix(graph, i8, [terms, width], weight(at)), graph.full(f32, [], (at + 1) / 1024)],
          matrix(graph, f32, [1, width], wave),
        ),
      );
      return { y: products[2].concat(1, products[1], products[0]) };
    };
    const { outputs, launches } = await run({ x: tensorOf(f32, [rows, terms], x, device) }, define, fp16);
    const expected = (i: number, column: number): number => {
      const [at, j] = column < 24 ? [2, column] : column < 40 ? [1, column - 24] : [0, column - 40];
      return (sumOver(terms, (k) => x(i, k) * weight(at)(k, j)) * (at + 1)) / 1024 + wave(0, j);
    };
    assertValues(outputs.y, expected, { rtol: fp16 ? 1e-3 : 1e-6, atol: 1e-6 });
    // The ranges of the pieces, the scale and the zero point, the codes, the product, and the concat.
    assert.equal(launches, 5);
  },
});

interface Convolving {
  readonly channels: number;
  readonly side: number;
  readonly taps: number;
  readonly stride: number;
  readonly before: number;
  readonly after: number;
}

/** As a QDQ file has a residual block's end. Scales are powers of two and zero points are even, so that any order of the arithmetic gives the same codes. */
const residual = ({ channels, side, taps, stride, before, after }: Convolving, fp16: boolean): GraphCase => ({
  name: `a ${taps}×${taps} int8 convolution of ${channels} channels by ${stride} requantises twice in its epilogue${fp16 ? ", in fp16" : ""}`,
  async run(device) {
    const [features, places] = [24, Math.floor((side + before + after - taps) / stride) + 1];
    const pixel = (n: number, c: number, y: number, x: number): number => scattered(n * 50 + y, c * 40 + x, 256) - 128;
    const weight = (f: number, k: number): number => scattered(f, k, 15) - 7;
    const [scale, bias] = [(f: number): number => 2 ** -(4 + (f % 3)), (f: number): number => f - 10];
    const skip = (f: number, at: number): number => scattered(at, f, 256) - 128;
    const define: Define = ({ x, other }, graph) => {
      const byFeature = (of: typeof scale): GraphValue => matrix(graph, f32, [features, 1], of).expand(2);
      const real = (codes: GraphValue, zero: number, unit: GraphValue | number): GraphValue =>
        (codes.to(f32) as GraphValue).sub(zero).mul(unit);
      const codes = (y: GraphValue, zero: number, unit: number): GraphValue => y.div(unit).round().add(zero).to(i8);
      const stored = matrix(graph, i8, [features, channels * taps * taps], weight).reshape([
        features,
        channels,
        taps,
        taps,
      ]);
      const sums = real(x, -30, 0.5).convolve(real(stored, 0, byFeature(scale).expand(3)), {
        strides: stride,
        before,
        after,
      });
      return {
        y: codes(real(codes(sums.add(byFeature(bias)), 6, 2), 6, 2).add(real(other, -128, 0.25)), -20, 4).moveAxis(
          1,
          -1,
        ),
      };
    };
    const inputs = {
      x: tensorOf(i8, [2, channels, side, side], pixel, device),
      other: tensorOf(i8, [2, features, places, places], (_, f, y, x) => skip(f, y * places + x), device),
    };
    const { outputs } = await run(inputs, define, fp16);
    const byte = (value: number): number => Math.min(Math.max(value, -128), 127) + 0;
    assertValues(outputs.y, (n, p, q, f) => {
      const sum = sumOver(channels * taps * taps, (k) => {
        const [y, x] = [p * stride + (Math.floor(k / taps) % taps) - before, q * stride + (k % taps) - before];
        const isInside = Math.min(y, x) >= 0 && Math.max(y, x) < side;
        return isInside ? (pixel(n, Math.floor(k / taps / taps), y, x) + 30) * weight(f, k) : 0;
      });
      const first = byte(toEven((sum * 0.5 * scale(f) + bias(f)) / 2) + 6);
      return byte(toEven(((first - 6) * 2 + (skip(f, p * places + q) + 128) * 0.25) / 4) - 20);
    });
  },
});

export const quantisedCases: readonly GraphCase[] = [
  ...(
    [
      { dtype: u4, rows: 300, terms: 2048, block: 32, zeros: "whole" },
      { dtype: u4, rows: 37, terms: 3072, block: 32, zeros: "none", isGated: true },
      { dtype: i4, rows: 1100, terms: 72, block: 12, zeros: "whole" },
      { dtype: u4, rows: 5, terms: 8, block: 4, zeros: "fractional" },
      { dtype: u4, rows: 9, terms: 36, block: 12, zeros: "whole" },
      { dtype: u2, rows: 20, terms: 576, block: 64, zeros: "fractional", isGated: true },
      { dtype: i4, rows: 40, terms: 17408, block: 16, zeros: "none" },
      { dtype: u8, rows: 33, terms: 96, block: 32, zeros: "none" },
      { dtype: i2, rows: 3, terms: 32, block: 16, zeros: "none" },
      { dtype: i8, rows: 3, terms: 8448, block: 128, zeros: "whole", isGated: true },
      { dtype: u8, rows: 70, terms: 1100, block: 1100, zeros: "whole" },
    ] as const
  ).flatMap((weights) => [rowBy(weights, false), ...(weights.terms % 8 === 0 ? [rowBy(weights, true)] : [])]),
  unevenRows,
  rounding(i8, -7),
  rounding(u8, 0),
  rounding(u8, 129),
  dynamic(false),
  dynamic(true),
  ...[
    { channels: 3, side: 12, taps: 7, stride: 2, before: 3, after: 3 },
    { channels: 1, side: 9, taps: 4, stride: 3, before: 0, after: 2 },
    { channels: 32, side: 5, taps: 3, stride: 1, before: 1, after: 1 },
    { channels: 64, side: 6, taps: 1, stride: 1, before: 0, after: 0 },
  ].flatMap((sizes) => [residual(sizes, false), residual(sizes, true)]),
];
