import { f32, i32, i64 } from "tilewright";
import type { Drawing, NodeMakers } from "./drawing.ts";

/** Numbers of keys, a matrix, or a matrix for each sequence. */
function paddingMask({ pick, whole }: Drawing, batch: number, length: number, total: number) {
  return pick(undefined, whole([batch], 1, total), whole([batch, total], 0, 1), whole([batch, length, total], 0, 1));
}

/** The batch, the heads, their size, the length and the past length. */
const attentionSizes = ({ between, pick }: Drawing) => [
  between(1, 3),
  between(1, 3),
  pick(4, 16),
  pick(1, 3, 20),
  pick(0, 0, 5),
];

export const attentions: NodeMakers = {
  "com.microsoft.GroupQueryAttention"({ between, pick, maybe, real, weight, of, whole, bit }) {
    const [groups, size, past] = [between(1, 2), pick(16, 32), pick(0, 0, 3, 9, 70)];
    const [heads, length] = [groups * between(1, 3), pick(1, 1, 2, 5, 40)];
    const [batch, total] = [past > 0 && length > 1 ? 1 : between(1, 3), past + length];
    const [isPacked, rotates, room] = [bit(), bit(), past + (past > 0 ? pick(0, 0, length + 3) : 0)];
    const news = (count: number) => real([batch, length, count * size]);
    // ONNX Runtime keeps what lies past `total` only if past and present are one buffer, which a session's run cannot ask for.
    const cache = () =>
      of(f32, [batch, groups, room, size], (at) =>
        Math.floor(at / size) % room < total ? between(-999, 999) / 999 : 0,
      );
    const lasts = of(i32, [batch], (at) => total - 1 - (at > 0 && past > 0 ? between(0, past) : 0));
    return {
      inputs: [
        ...(isPacked ? [news(heads + 2 * groups), undefined, undefined] : [news(heads), news(groups), news(groups)]),
        ...[0, 1].map(cache),
        lasts,
        of(i32, [], () => total),
        ...[0, 1].map(() => (rotates ? weight([128, size / 2]) : undefined)),
        rotates && past > 0 ? maybe(whole([batch, length], 0, 127, i64), 30) : undefined,
        room === past ? maybe(real([pick(1, batch), pick(1, heads), length, total]), 25) : undefined,
        maybe(weight([heads]), 30),
      ],
      outputs: ["y", "keys", "values"],
      attributes: {
        ...{ num_heads: BigInt(heads), kv_num_heads: BigInt(groups), do_rotary: rotates, rotary_interleaved: bit() },
        ...{
          scale: maybe(0.3),
          softcap: maybe(1.5, 30),
          local_window_size: maybe(pick(2n, 7n), 40),
          smooth_softmax: maybe(1n, 15),
        },
      },
    };
  },
  "com.microsoft.MultiHeadAttention"(drawing) {
    const { between, pick, maybe, real, weight, bit } = drawing;
    const [batch, heads, size, length, past] = attentionSizes(drawing);
    const [unidirectional, areByHeads] = [bit(), past === 0 && maybe(true, 20)];
    const [keys, valueSize] = [
      unidirectional || past > 0 ? length : between(1, 30),
      past > 0 || areByHeads ? size : pick(size, 8),
    ];
    const news = (width: number) =>
      areByHeads ? real([batch, heads, keys, width]) : real([batch, keys, heads * width]);
    return {
      inputs: [
        ...[
          real([batch, length, heads * size]),
          news(size),
          news(valueSize),
          maybe(weight([heads * (2 * size + valueSize)])),
        ],
        unidirectional ? undefined : paddingMask(drawing, batch, length, past + keys),
        maybe(real([pick(1, batch), pick(1, heads), length, past + keys]), 30),
        ...[0, 1].map(() => (past > 0 ? real([batch, heads, past, size]) : undefined)),
      ],
      outputs: past > 0 ? ["y", "keys", "values"] : ["y"],
      attributes: { num_heads: BigInt(heads), unidirectional, scale: maybe(0.2), mask_filter_value: -50 },
    };
  },
  "com.microsoft.Attention"(drawing) {
    const { between, pick, maybe, real, weight, of, bit } = drawing;
    const [batch, heads, size, length, past] = attentionSizes(drawing);
    const [widths, total] = [[size, size, past > 0 ? size : pick(size, 8)].map((each) => each * heads), past + length];
    const [width, unidirectional] = [widths[0] + widths[1] + widths[2], bit()];
    const ends = of(i32, [2 * batch], (at) => (at < batch ? total : between(0, total - 1)));
    return {
      inputs: [
        ...[real([batch, length, 12]), weight([12, width]), weight([width])],
        unidirectional
          ? maybe(of(i32, [batch], () => between(1, total)))
          : (maybe(ends, 20) ?? paddingMask(drawing, batch, length, total)),
        past > 0 ? real([2, batch, heads, past, size]) : undefined,
        past > 0 ? undefined : maybe(real([batch, heads, length, total]), 30),
      ],
      outputs: past > 0 ? ["y", "present"] : ["y"],
      attributes: {
        num_heads: BigInt(heads),
        unidirectional,
        qkv_hidden_sizes: widths.map(BigInt),
        mask_filter_value: -50,
      },
    };
  },
  "com.microsoft.RotaryEmbedding"({ between, pick, real, weight, whole, bit }) {
    const [batch, heads, length, turning] = [between(1, 3), between(1, 3), between(1, 9), pick(0, 0, 8)];
    return {
      inputs: [
        real(pick([batch, length, heads * 16], [batch, heads, length, 16])),
        whole(pick([1], [batch, length]), 0, 9, i64),
        ...[0, 1].map(() => weight([20, (turning || 16) / 2])),
      ],
      attributes: { interleaved: bit(), rotary_embedding_dim: BigInt(turning), num_heads: BigInt(turning && heads) },
    };
  },
};
