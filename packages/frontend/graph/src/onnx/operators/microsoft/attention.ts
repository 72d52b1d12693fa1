/** ONNX Runtime's attentions. Each is spelt out as products and a softmax, in which our own passes find it again. */
import { i64, refuse } from "@core/ir";
import type { GraphBuilder } from "../../../builder/build.ts";
import type { GraphValue } from "../../../builder/value.ts";
import { agree, areEqual, coincide, isAtMost, pinned } from "../../../sizes/decisions.ts";
import { minus, plus, type Size, times } from "../../../sizes/size.ts";
import { byHeads, masked, rotated, shapedLike, shared } from "../attention.ts";
import { rmsNorm } from "../norms.ts";
import {
  along,
  asTensor,
  expectRank,
  expectShape,
  flag,
  float,
  ignored,
  integer,
  integers,
  type NodeContext,
  needed,
  type OperatorTable,
  oneOf,
  oneSize,
  only,
  operator,
  type Read,
  refuseGiven,
  upTo,
  wide,
} from "../operator.ts";
import { realProduct } from "../quantisation.ts";

type Optional = GraphValue | undefined;

/** A scale of 0 stands for the usual one. */
function scoresOf(queries: GraphValue, keys: GraphValue, scale: number): GraphValue {
  const products = queries.matmul(shared(keys, pinned(queries.sizes[1])).transposed, { to: wide(queries).dtype });
  return products.mul(scale || 1 / Math.sqrt(pinned(queries.sizes[3])));
}

const weighted = (scores: GraphValue, values: GraphValue): GraphValue =>
  scores
    .softmax(-1)
    .to(values.dtype)
    .matmul(shared(values, pinned(scores.sizes[1])));

/** [batch, length, heads · size] */
const joinHeads = (y: GraphValue): GraphValue =>
  y.moveAxis(1, 2).reshape([y.sizes[0], y.sizes[2], times(y.sizes[1], y.sizes[3])]);

/** Parts of the last axis. */
const partsOf = (x: GraphValue, widths: readonly number[]): GraphValue[] =>
  widths.map((width, at) => {
    const start = widths.slice(0, at).reduce((sum, each) => sum + each, 0);
    return x.slice(-1, start, start + width);
  });

const multiHead = {
  num_heads: needed(integer()),
  scale: float(0),
  unidirectional: flag(false),
  mask_filter_value: float(-10000),
};

/** Which keys are no padding, from their numbers, their ends and starts, or a mask. */
function unpadded(graph: GraphBuilder, mask: GraphValue, [batch, , length, keys]: readonly Size[]): GraphValue {
  expectRank(mask, 1, 4);
  if (mask.rank === 4) return mask.slice(2, minus(keys, length), keys).slice(3, 0, keys).gt(0);
  if (mask.rank > 1) return mask.gt(0).expand(mask.rank === 2 ? [1, 2] : 1);
  const [column, bound] = [
    upTo(graph, keys),
    (at: number) => along(mask.slice(0, times(batch, at), times(batch, at + 1)).to(i64), 0, 4),
  ];
  if (agree(mask.count, batch)) return column.lt(bound(0));
  if (!agree(mask.count, times(batch, 2)))
    refuse(`a mask of one axis has one or two numbers for each sequence, not ${mask}`);
  return column.lt(bound(0)).and(column.ge(bound(1)));
}

/** Padding is lowered by `mask_filter_value`, and not hidden. So a sequence that is all padding still has a result. */
function multiHeadAttention(
  [queries, keys, values]: readonly GraphValue[],
  past: Size,
  [mask, bias]: readonly Optional[],
  options: Read<typeof multiHead>,
  graph: GraphBuilder,
): GraphValue {
  const plain = scoresOf(queries, keys, options.scale);
  const biased = bias ? masked(plain, bias) : plain;
  const lowering =
    mask && unpadded(graph, mask, plain.sizes).select(graph.full(plain.dtype, [], 0), options.mask_filter_value);
  const scores = lowering ? masked(biased, lowering) : biased;
  const [, , length, total] = scores.sizes;
  const isCausal = options.unidirectional && length !== 1;
  return joinHeads(
    weighted(
      isCausal ? upTo(graph, total).le(upTo(graph, length).expand(1).add(past)).select(scores, -Infinity) : scores,
      values,
    ),
  );
}

const projected = {
  ...multiHead,
  qkv_hidden_sizes: integers(),
  do_rotary: only(0),
  rotary_embedding_dim: ignored,
  past_present_share_buffer: only(0),
};

function projectedAttention(
  all: GraphValue,
  past: Optional,
  masks: readonly Optional[],
  options: Read<typeof projected>,
  graph: GraphBuilder,
): GraphValue[] {
  const widths = options.qkv_hidden_sizes ?? Array<number>(3).fill(pinned(all.sizes[all.rank - 1]) / 3);
  const [queries, ...news] = partsOf(all, widths).map((x) => byHeads(x, options.num_heads));
  const [keys, values] = news.map(
    (x, at) =>
      past
        ?.slice(0, at, at + 1)
        .squeeze(0)
        .concat(2, x) ?? x,
  );
  const y = multiHeadAttention([queries, keys, values], past?.sizes[3] ?? 0, masks, options, graph);
  return widths[1] === widths[2] ? [y, keys.expand(0).concat(0, values.expand(0))] : [y];
}

/** Queries, keys and values by heads, from any of the ways in which they are packed. */
function unpackedHeads([q, k, v, bias]: readonly [GraphValue, ...Optional[]], heads: number): GraphValue[] {
  const split = (x: GraphValue): GraphValue[] =>
    Array.from({ length: pinned(x.sizes[3]) }, (_, at) =>
      x
        .slice(3, at, at + 1)
        .squeeze(3)
        .moveAxis(2, 1),
    );
  const parts = [q, k, v].flatMap((x) => (!x ? [] : x.rank === 5 ? split(x) : [byHeads(x, heads)]));
  if (parts.length !== 3) refuse("it needs queries, keys and values, apart or packed");
  const biases = bias
    ? partsOf(
        bias,
        parts.map((part) => heads * pinned(part.sizes[3])),
      )
    : [];
  // Keys and values that come by heads are an earlier run's, and have their bias.
  return parts.map((part, at) =>
    biases[at] && !(at > 0 && k?.rank === 4) ? part.add(biases[at].reshape([heads, 1, -1])) : part,
  );
}

const grouped = {
  num_heads: needed(integer()),
  kv_num_heads: needed(integer()),
  scale: float(0),
  softcap: float(0),
  causal: flag(true),
  local_window_size: integer(-1),
  do_rotary: flag(false),
  rotary_interleaved: flag(false),
  smooth_softmax: integer(-1),
  qk_norm_epsilon: float(1e-6),
  q_norm_epsilon: float(),
  k_norm_epsilon: float(),
  qk_output: only(0),
  sliding_window_cache: only(0),
  kv_cache_bit_width: only(0),
  k_quant_type: oneOf("NONE"),
  v_quant_type: oneOf("NONE"),
};

/**
 * The cache up to `total`: each sequence's past up to its `start`, then the new entries, and then zeros. One that has the room is updated
 * where it lies. The zeros are written there too, since a hidden value still counts if it is NaN.
 */
function appended(graph: GraphBuilder, past: Optional, news: GraphValue, start: Optional, total: Size): GraphValue {
  const [batch, heads, length, size] = news.sizes;
  const lengthened = (x: GraphValue): GraphValue => x.pad(2, 0, minus(total, x.sizes[2]));
  const hasRoom = past !== undefined && isAtMost(total, past.sizes[2]);
  if (!past || !(start || hasRoom)) return lengthened(news);
  const firstRows = (rows: Size): GraphValue => upTo(graph, times(batch, heads)).mul(rows).reshape([batch, heads, 1]);
  const place = upTo(graph, total).sub(start ? along(start, 0, 3) : graph.full(i64, [1, 1, 1], 0));
  const own = length === 1 ? news : news.reshape([-1, size]).gatherOrZero(0, firstRows(length).add(place.maximum(0)));
  const rest = place.expand(3).lt(length).select(own, 0);
  if (!hasRoom) return place.expand(3).lt(0).select(lengthened(past), rest);
  const table = past.reshape([-1, size]);
  const rows = place.lt(0).select(table.sizes[0], firstRows(past.sizes[2]).add(upTo(graph, total)));
  return table.scatterOrSkip(rows, rest).reshape(past.sizes);
}

function groupQueryAttention(
  inputs: readonly [GraphValue, ...Optional[]],
  options: Read<typeof grouped>,
  node: NodeContext,
): GraphValue[] {
  const [
    q,
    k,
    v,
    pastKeys,
    pastValues,
    lasts,
    longest,
    cosines,
    sines,
    positions,
    bias,
    sinks,
    keyScale,
    valueScale,
    ...more
  ] = inputs;
  refuseGiven({ k_scale: keyScale, v_scale: valueScale, query_seqlens: more[2] });
  expectRank(q, 3, 3);
  const [{ graph }, [batch, length], counts] = [
    node,
    q.sizes,
    [options.num_heads, options.kv_num_heads, options.kv_num_heads],
  ];
  const size = pinned(q.sizes[2]) / (k ? counts[0] : counts[0] + 2 * counts[1]);
  const heads = (
    k
      ? [q, k, asTensor(v)]
      : partsOf(
          q,
          counts.map((count) => count * size),
        )
  ).map((x, at) => byHeads(x, counts[at]));

  const [total, room] = [oneSize(node, asTensor(longest)), pastKeys?.sizes[2] ?? 0];
  const isPrompt = areEqual(total, plus(room, length)) ? room === 0 : coincide(total, length);
  if (!isAtMost(minus(total, length), room))
    refuse(`${pastKeys ?? "a missing cache"} cannot hold all that came before ${q}`);
  const last = asTensor(lasts).reshape([batch]).to(i64).indexing(total, 0);
  // A prompt may be padded on the right. After it, each sequence's new entries end at its last one.
  const start = isPrompt ? undefined : last.sub(minus(length, 1)).indexing(plus(room, 1), 0);
  const steps = upTo(graph, length).expand(0);
  const places = start ? steps.add(start.expand(1)) : steps;

  const stated = positions && (isPrompt ? steps.add(positions.reshape([-1]).slice(0, 0, 1)) : positions);
  const [queries, newKeys] = [options.q_norm_epsilon, options.k_norm_epsilon].map((epsilon, at) => {
    const [x, scale] = [heads[at], more[at]];
    const normed = scale ? rmsNorm(wide(x), [-1], epsilon ?? options.qk_norm_epsilon, scale)[0].to(x.dtype) : x;
    if (!options.do_rotary) return normed;
    const angles = [cosines, sines].map((table) => asTensor(table).gatherFrom(0, stated ?? places, 0));
    return rotated(normed, angles, 2 * pinned(angles[0].sizes[2]), options.rotary_interleaved);
  });
  const [keys, values] = [newKeys, heads[2]].map((news, at) =>
    appended(graph, [pastKeys, pastValues][at], news, start, total),
  );

  const sink = sinks
    ? along(expectShape(sinks, [counts[0]], "head_sink"), 1, 4)
    : options.smooth_softmax === 1
      ? graph.full(q.dtype, [], 0)
      : undefined;
  // A sink is one more key, whose value is zero.
  const seen = (x: GraphValue): GraphValue => x.slice(2, 0, total).pad(2, sink ? 1 : 0, 0);
  const plain = scoresOf(queries, seen(keys), options.scale);
  const capped = options.softcap > 0 ? plain.div(options.softcap).tanh().mul(options.softcap) : plain;
  const biased = bias ? masked(capped, bias.slice(3, 0, total).pad(3, sink ? 1 : 0, 0)) : capped;
  const column = upTo(graph, plain.sizes[3]).sub(sink ? 1 : 0);
  const [row, end] = [places.expand([1, 3]), along(last, 0, 4)];
  const conditions = [
    options.causal && column.le(row),
    (isPrompt || !options.causal) && column.le(end),
    options.local_window_size >= 0 && column.gt(row.minimum(end).sub(options.local_window_size)),
  ];
  const scores = conditions.reduce<GraphValue>(
    (x, isVisible) => (isVisible ? isVisible.select(x, -Infinity) : x),
    biased,
  );
  return [
    joinHeads(weighted(sink ? column.lt(0).select(sink.to(scores.dtype), scores) : scores, seen(values))),
    keys,
    values,
  ];
}

export const fusedAttention: OperatorTable = {
  GroupQueryAttention: operator(1, grouped, groupQueryAttention),
  Attention: operator(2, projected, ([x, weights, bias, mask, past, scoreBias], options, { graph }) => {
    const product = x.matmul(weights);
    return projectedAttention(bias ? product.add(bias) : product, past, [mask, scoreBias], options, graph);
  }),
  QAttention: operator(
    5,
    projected,
    ([x, weights, bias, xScale, scales, mask, xZero, zeros, past], options, { graph }) =>
      projectedAttention(realProduct([x, xScale, xZero], [weights, scales, zeros], bias), past, [mask], options, graph),
  ),
  MultiHeadAttention: operator(
    1,
    multiHead,
    ([q, k, v, bias, mask, scoreBias, pastKeys, pastValues, ...more], options, { graph }) => {
      refuseGiven({ past_sequence_length: more[0], cache_indirection: more[1] });
      const [queries, ...news] = unpackedHeads([q, k, v, bias], options.num_heads);
      const [keys, values] = news.map((x, at) => [pastKeys, pastValues][at]?.concat(2, x) ?? x);
      return [
        multiHeadAttention([queries, keys, values], pastKeys?.sizes[2] ?? 0, [mask, scoreBias], options, graph),
        keys,
        values,
      ];
    },
  ),
  RotaryEmbedding: operator(
    4,
    {
      interleaved: flag(false),
      num_heads: integer(0),
      rotary_embedding_dim: integer(0),
      is_packed_batching: only(0),
      scale: ignored,
    },
    ([x, given, cosines, sines], { interleaved, num_heads, rotary_embedding_dim }, { graph }) => {
      expectRank(cosines, 2, 2);
      const turning = rotary_embedding_dim || 2 * pinned(cosines.sizes[1]);
      const heads = byHeads(x, num_heads || pinned(x.sizes[x.rank - 1]) / turning);
      // One number is the position of the first.
      const positions = given.rank === 2 ? given : upTo(graph, heads.sizes[2]).add(given.reshape([])).expand(0);
      const angles = [cosines, sines].map((table) => table.gatherFrom(0, positions, 0).slice(2, 0, turning / 2));
      return shapedLike(rotated(heads, angles, turning, interleaved), x);
    },
  ),
};
