import { f32, i32, i64 } from "tilewright";
import { type Drawing, floats, type Node, type NodeMakers, texts } from "./drawing.ts";

const recurrence =
  (gates: number, activations: number, option?: string) =>
  ({ between, pick, maybe, real, weight, whole, bit }: Drawing): Node => {
    const [direction, size, depth] = [pick("forward", "reverse", "bidirectional"), pick(1, 5, 32, 70), between(1, 9)];
    const [directions, steps, batch, isLstm] = [
      direction === "bidirectional" ? 2 : 1,
      pick(1, 2, 7),
      between(1, 3),
      gates === 4,
    ];
    const state = () => maybe(real([directions, batch, size]));
    const names = Array.from({ length: directions * activations }, () => pick("Tanh", "Sigmoid", "Softsign"));
    return {
      inputs: [
        ...[
          real([steps, batch, depth]),
          weight([directions, gates * size, depth]),
          weight([directions, gates * size, size], -0.2, 0.2),
        ],
        ...[maybe(weight([directions, 2 * gates * size])), maybe(whole([batch], 1, steps)), state()],
        ...(isLstm ? [state(), maybe(weight([directions, 3 * size]), 30)] : []),
      ],
      outputs: isLstm ? ["y", "hidden", "cells"] : ["y", "hidden"],
      attributes: {
        direction,
        hidden_size: BigInt(size),
        clip: maybe(0.7, 25),
        activations: maybe(texts(names), 25),
        ...(option && { [option]: bit() }),
      },
    };
  };

const skipNorm =
  (isCentred: boolean) =>
  ({ between, pick, maybe, real, weight }: Drawing): Node => {
    const shape = [between(1, 3), between(1, 5), pick(7, 64)];
    const parameter = () => weight([shape[2]]);
    return {
      inputs: [
        real(shape),
        real(pick(shape, shape.slice(1))),
        parameter(),
        ...(isCentred ? [maybe(parameter())] : []),
        maybe(parameter()),
      ],
      outputs: ["y", "_", "_", "sum"],
    };
  };

const gelu =
  (takesBias: boolean) =>
  ({ real, weight }: Drawing): Node => ({ inputs: [real([2, 3, 9], -4, 4), ...(takesBias ? [weight([9])] : [])] });

export const others: NodeMakers = {
  RNN: recurrence(1, 1),
  GRU: recurrence(3, 2, "linear_before_reset"),
  LSTM: recurrence(4, 3, "input_forget"),
  "com.microsoft.SkipLayerNormalization": skipNorm(true),
  "com.microsoft.SkipSimplifiedLayerNormalization": skipNorm(false),
  SimplifiedLayerNormalization: ({ real, weight }) => ({ inputs: [real([2, 3, 10]), weight([10])] }),
  "com.microsoft.EmbedLayerNormalization"({ between, maybe, weight, whole, of, bit }) {
    const [shape, hasKinds] = [[between(1, 3), between(1, 6)], bit()];
    return {
      inputs: [
        ...[
          whole(shape, 0, 19),
          hasKinds ? whole(shape, 0, 1) : undefined,
          weight([20, 8]),
          weight([6, 8]),
          hasKinds ? weight([2, 8]) : undefined,
        ],
        ...[
          weight([8]),
          weight([8]),
          maybe(of(i32, shape, (at) => Number(at % shape[1] <= at / shape[1]))),
          maybe(whole(shape, 0, 5)),
        ],
      ],
      outputs: ["y", "lengths", "sum"],
    };
  },
  "com.microsoft.Gelu": gelu(false),
  "com.microsoft.QuickGelu": gelu(false),
  "com.microsoft.BiasGelu": gelu(true),
  "com.microsoft.FastGelu": gelu(true),
  "com.microsoft.FusedMatMul"({ real, bit }) {
    const [batched, [transA, transB]] = [bit(), [bit(), bit()]];
    const factor = (sides: number[]) => real(batched ? [sides[0], 2, 3, sides[1]] : [2, 3, ...sides]);
    return {
      inputs: [factor(transA ? [5, 4] : [4, 5]), factor(transB ? [6, 5] : [5, 6])],
      attributes: { transA, transB, transBatchA: batched, transBatchB: batched, alpha: 0.5 },
    };
  },
  "com.microsoft.FusedGemm": ({ real, weight, pick }) => ({
    inputs: [real([3, 5]), weight([5, 4]), weight([4])],
    attributes: pick(
      { activation: "Relu" },
      { activation: "LeakyRelu", activation_alpha: 0.3 },
      { activation: "HardSigmoid", activation_alpha: 0.3, activation_beta: 0.4 },
    ),
  }),
  "com.microsoft.FusedConv": ({ real, weight, pick, maybe }) => ({
    inputs: [real([1, 3, 6, 6]), weight([4, 3, 3, 3]), weight([4]), maybe(real([1, 4, 4, 4]))],
    attributes: pick(
      { activation: "Tanh" },
      { activation: "Clip", activation_params: floats([0, 0.6]) },
      { activation: "LeakyRelu", activation_params: floats([0.1]) },
    ),
  }),
  NonMaxSuppression({ between, pick, maybe, real, of, list, weight, bit }) {
    const [batch, classes, count] = [between(1, 2), between(1, 3), pick(1, 9, 300, 2500)];
    return {
      inputs: [
        ...[real([batch, count, 4], 0, 9), of(f32, [batch, classes, count], () => between(0, 999) / 1000)],
        ...[list(pick(0, 3, 50, 2 ** 40)), weight([1], 0, 0.4), maybe(weight([1], 0, 1))],
      ],
      attributes: { center_point_box: bit() },
    };
  },
  RoiAlign({ between, pick, real, of, whole }) {
    const count = between(1, 5);
    return {
      inputs: [
        real([2, 3, 9, 11]),
        of(f32, [count, 4], (at) => between(0, 99) / 9.7 + (at % 4 < 2 ? -3 : 8)),
        whole([count], 0, 1, i64),
      ],
      attributes: {
        ...{
          output_height: pick(1n, 3n),
          output_width: 2n,
          spatial_scale: pick(1, 0.5),
          sampling_ratio: pick(0n, 0n, 2n),
        },
        ...{ mode: pick("avg", "avg", "max"), coordinate_transformation_mode: pick("half_pixel", "output_half_pixel") },
      },
    };
  },
  Unique({ pick, between, whole, bit }) {
    const axis = pick(undefined, 0n, -1n);
    const shape = axis === undefined ? [pick(1, 20, 400), between(1, 3)] : [between(1, 20), 2, between(1, 4)];
    return {
      inputs: [whole(shape, 0, axis === undefined ? 60 : 1, i64)],
      outputs: ["y", "firsts", "inverse", "counts"],
      attributes: { axis, sorted: bit() },
    };
  },
  TopK({ pick, between, of, list, bit }) {
    const length = pick(129, 700, 5000);
    return {
      inputs: [of(f32, [between(1, 3), length], () => between(0, 900)), list(pick(1, 32, 33, 100, 129, length))],
      outputs: ["y", "places"],
      attributes: { largest: bit() },
    };
  },
  DFT({ pick, maybe, real, scalar, bit }) {
    const [parts, length] = [pick(1, 2), pick(1, 7, 16, 60, 4096)];
    const inverse = bit();
    return {
      inputs: [real([2, length, parts]), maybe(scalar(pick(5, 64)), 30), scalar(1)],
      attributes: { inverse, onesided: parts === 1 && !inverse ? bit() : 0n },
      atol: 1e-3,
    };
  },
  STFT({ pick, between, maybe, real, weight, scalar, bit }) {
    const length = pick(8, 20, 64);
    return {
      inputs: [real([2, between(64, 200), 1]), scalar(between(1, 30)), maybe(weight([length])), scalar(length)],
      attributes: { onesided: bit() },
    };
  },
  Det: ({ pick, real }) => ({ inputs: [real(pick([1, 1], [3, 4, 4], [2, 9, 9]))] }),
  ReverseSequence: ({ real, whole, bit }) => {
    const batch = bit();
    return {
      inputs: [real([4, 4, 3]), whole([4], 1, 4, i64)],
      attributes: { batch_axis: batch, time_axis: 1n - batch },
    };
  },
  Col2Im({ pick, real, list }) {
    const [stride, dilation, pad] = [pick(1, 2), pick(1, 2), pick(0, 1)];
    const places = [7, 8].map((side) => Math.floor((side + 2 * pad - dilation - 1) / stride) + 1);
    return {
      inputs: [real([2, 12, places[0] * places[1]]), list(7, 8), list(2, 2)],
      attributes: {
        strides: [stride, stride].map(BigInt),
        dilations: [dilation, dilation].map(BigInt),
        pads: Array(4).fill(BigInt(pad)),
      },
    };
  },
};
