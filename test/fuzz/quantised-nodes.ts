import { bool, type DType, f32, i4, i8, i32, i64, u4, u8 } from "tilewright";
import type { Sample } from "../../packages/frontend/graph/src/onnx/encoder.fixture.ts";
import type { Drawing, Node, NodeMakers } from "./drawing.ts";

/** Codes, with a scale and a zero point for all of them. */
const coded = ({ codes, weight, fixed }: Drawing, dtype: DType, shape: readonly number[]) => [
  codes(dtype, shape),
  weight([], 0.01, 0.03),
  fixed(codes(dtype, [])),
];

/** Weights, whose scale and zero point may be for each of `count` lines. */
function weights(
  { codes, weight, fixed, pick, maybe, of }: Drawing,
  dtype: DType,
  shape: readonly number[],
  count: number,
) {
  const each = pick([], [count]);
  return [
    fixed(codes(dtype, shape)),
    weight(each, 0.002, 0.01),
    fixed(maybe(of(dtype, each, () => 0)) ?? codes(dtype, each)),
  ];
}

/** Without VNNI, ONNX Runtime sums pairs of u8 × i8 in 16 bits, which saturate unless the weights have 7. */
const sevenBits = ({ whole, fixed }: Drawing, [codes, ...others]: readonly Sample[]) => [
  codes.dtype === i8 ? fixed(whole(codes.shape, -63, 63, i8)) : codes,
  ...others,
];

const result = ({ weight, codes, fixed }: Drawing, dtype: DType) => [weight([], 0.03, 0.1), fixed(codes(dtype, []))];

const pointwise =
  (count: number, attributes = {}) =>
  (drawing: Drawing): Node => {
    const [dtype, shape] = [drawing.pick<DType>(u8, i8), [2, 3, drawing.between(4, 9), 6]];
    const operands = Array.from({ length: count }, (_, at) =>
      coded(drawing, dtype, shape.slice(at * drawing.between(0, 3))),
    );
    return { inputs: [...operands.flat(), ...result(drawing, dtype)], attributes, atol: 1 };
  };

function factors(drawing: Drawing, left: DType = u8) {
  const [M, K, N] = [drawing.pick(1, 5, 70), drawing.pick(7, 64, 200), drawing.pick(3, 32, 72)];
  const right = sevenBits(drawing, weights(drawing, left === i8 ? i8 : drawing.pick<DType>(i8, u8), [K, N], N));
  return { M, K, N, a: coded(drawing, left, [M, K]), b: right };
}

export const quantised: NodeMakers = {
  "com.microsoft.MatMulNBits"({ pick, maybe, real, weight, codes, fixed }) {
    const [bits, size, K, N] = [pick(2, 4, 4, 8), pick(16, 32, 128), pick(16, 40, 64, 255, 384), pick(1, 8, 33, 160)];
    const blocks = Math.ceil(K / size);
    const zeros =
      bits === 4 && maybe(true, 30)
        ? weight([N, blocks], 0, 15)
        : maybe(fixed(codes(u8, [N, Math.ceil((blocks * bits) / 8)])));
    return {
      inputs: [
        real(pick([1, 1, K], [2, 3, K], [70, K])),
        ...[fixed(codes(u8, [N, blocks, (size * bits) / 8])), weight(pick([N, blocks], [N * blocks]), -0.02, 0.02)],
        ...[zeros, undefined, maybe(weight([N]))],
      ],
      attributes: { K: BigInt(K), N: BigInt(N), bits: BigInt(bits), block_size: BigInt(size) },
    };
  },
  "com.microsoft.GatherBlockQuantized"({ pick, maybe, weight, codes, whole, fixed }) {
    const [dtype, width] = [pick<DType>(u4, i4, u8), pick(32, 48, 64)];
    const [bits, axis] = dtype === u8 ? [pick(4, 8), 1] : [4, pick(0, 1, 1)];
    const blocks = axis === 1 ? [20, Math.ceil(width / 16)] : [2, width];
    const stored = (shape: number[]) =>
      fixed(codes(dtype, dtype === u8 ? [shape[0], Math.ceil((shape[1] * bits) / 8)] : shape));
    return {
      inputs: [stored([20, width]), whole(pick([3], [2, 4]), -20, 19, i64), weight(blocks), maybe(stored(blocks))],
      attributes: { bits: BigInt(bits), block_size: 16n, quantize_axis: BigInt(axis) },
    };
  },
  MatMulInteger(drawing) {
    const { a, b } = factors(drawing, drawing.pick<DType>(u8, i8));
    return { inputs: [a[0], b[0], drawing.maybe(a[2]), drawing.maybe(b[2])] };
  },
  QLinearMatMul(drawing) {
    const { a, b } = factors(drawing, drawing.pick<DType>(u8, i8));
    return { inputs: [...a, ...b, ...result(drawing, a[0].dtype)], atol: 1 };
  },
  QLinearConv(drawing) {
    const { pick, between, maybe, whole, fixed, codes } = drawing;
    const [dtype, depth, group, taps] = [pick<DType>(u8, i8), pick(1, 3, 16, 32), pick(1, 1, 1, 2), pick(1, 3)];
    const features = group * pick(1, 8, 24);
    const [filters, scales] = sevenBits(
      drawing,
      weights(drawing, dtype === i8 ? i8 : pick<DType>(i8, u8), [features, depth, taps, taps], features),
    );
    return {
      inputs: [
        ...coded(drawing, dtype, [between(1, 2), depth * group, between(5, 12), between(5, 12)]),
        ...[
          filters,
          scales,
          fixed(pick(codes(filters.dtype, []), whole([], 0, 0, filters.dtype))),
          ...result(drawing, dtype),
        ],
        maybe(fixed(whole([features], -999, 999))),
      ],
      attributes: {
        group: BigInt(group),
        pads: [0, 1, 2, 3].map(() => pick(0n, 0n, 1n, 2n)),
        strides: [pick(1n, 2n), pick(1n, 2n)],
        dilations: [pick(1n, 2n), 1n],
      },
      atol: 1,
    };
  },
  "com.microsoft.QGemm"(drawing) {
    const { a, b, N } = factors(drawing);
    const isQuantised = drawing.bit();
    return {
      inputs: [
        ...a,
        ...b,
        drawing.maybe(drawing.fixed(drawing.whole([N], -999, 999))),
        ...(isQuantised ? result(drawing, u8) : []),
      ],
      attributes: { alpha: drawing.maybe(0.5) },
      atol: isQuantised ? 1 : undefined,
    };
  },
  "com.microsoft.MatMulIntegerToFloat"(drawing) {
    const { a, b, N } = factors(drawing);
    return { inputs: [a[0], b[0], a[1], b[1], a[2], b[2], drawing.maybe(drawing.weight([N]))] };
  },
  "com.microsoft.DynamicQuantizeMatMul"(drawing) {
    const { b, M, K, N } = factors(drawing);
    return { inputs: [drawing.real([2, M, K]), ...b, drawing.maybe(drawing.weight([N]))], atol: 2e-2 };
  },
  "com.microsoft.DynamicQuantizeLSTM"({ pick, between, real, weight, whole, fixed, of }) {
    const [directions, size, depth] = [pick(1, 2), pick(4, 24), between(3, 20)];
    const each = pick([directions], [directions, 4 * size]);
    const parameters = () => [weight(each, 0.002, 0.005), fixed(of(i8, each, () => 0))];
    return {
      inputs: [
        ...[
          real([between(1, 9), 1, depth]),
          ...[depth, size].map((rows) => fixed(whole([directions, rows, 4 * size], -63, 63, i8))),
        ],
        ...[
          weight([directions, 8 * size]),
          undefined,
          real([directions, 1, size]),
          undefined,
          undefined,
          ...parameters(),
          ...parameters(),
        ],
      ],
      outputs: ["y", "hidden", "cells"],
      attributes: { hidden_size: BigInt(size), direction: directions === 2 ? "bidirectional" : "forward" },
      atol: 2e-3,
    };
  },
  "com.microsoft.QAttention"(drawing) {
    const [[x, scale, zero], [w, scales, zeros]] = [
      coded(drawing, u8, [2, 5, 16]),
      sevenBits(drawing, weights(drawing, i8, [16, 48], 48)),
    ];
    return {
      inputs: [x, w, drawing.weight([48]), scale, scales, drawing.whole([2], 1, 5, i32), zero, zeros],
      attributes: { num_heads: 2n },
      atol: 1e-3,
    };
  },
  "com.microsoft.QLinearAdd": pointwise(2),
  "com.microsoft.QLinearMul": pointwise(2),
  "com.microsoft.QLinearSigmoid": pointwise(1),
  "com.microsoft.QLinearLeakyRelu": pointwise(1, { alpha: 0.2 }),
  "com.microsoft.QLinearGlobalAveragePool": (drawing) => pointwise(1, { channels_last: drawing.bit() })(drawing),
  "com.microsoft.QLinearAveragePool": (drawing) =>
    pointwise(1, {
      kernel_shape: [2n, 3n],
      pads: [0n, 1n, 1n, 0n],
      channels_last: drawing.bit(),
      count_include_pad: drawing.bit(),
    })(drawing),
  "com.microsoft.QLinearSoftmax": (drawing) => ({
    inputs: [...coded(drawing, u8, [2, 3, 7]), drawing.scalar(1 / 256, f32), drawing.scalar(0, u8)],
    attributes: { axis: drawing.pick(1n, -1n), opset: drawing.pick(11n, 13n) },
    atol: 1,
  }),
  "com.microsoft.QLinearConcat": (drawing) => ({
    inputs: [...result(drawing, u8), ...coded(drawing, u8, [2, 3]), ...coded(drawing, u8, [2, 5])],
    attributes: { axis: 1n },
    atol: 1,
  }),
  "com.microsoft.QLinearWhere": (drawing) => ({
    inputs: [
      drawing.codes(bool, [4, 5]),
      ...coded(drawing, u8, [4, 5]),
      ...coded(drawing, u8, [5]),
      ...result(drawing, u8),
    ],
    atol: 1,
  }),
  DequantizeLinear({ pick, maybe, weight, codes, fixed }) {
    const [dtype, axis] = [pick<DType>(i4, u4), pick(0, 1)];
    const blocks = [5, 37].with(axis, axis === 0 ? 2 : 10);
    return {
      inputs: [fixed(codes(dtype, [5, 37])), weight(blocks), maybe(fixed(codes(dtype, blocks)))],
      attributes: { axis: BigInt(axis), block_size: 4n },
    };
  },
};
