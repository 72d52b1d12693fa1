/** The layers of models that keep a state of fixed size in place of a cache. */
import { f32, refuse } from "@core/ir";
import { recur } from "../../../builder/recurrence.ts";
import type { GraphValue } from "../../../builder/value.ts";
import { pinned } from "../../../sizes/decisions.ts";
import { times } from "../../../sizes/size.ts";
import { swish } from "../activations.ts";
import { byHeads, shared } from "../attention.ts";
import { biased } from "../convolutions.ts";
import {
  expectRank,
  expectShape,
  float,
  ignored,
  integer,
  joined,
  needed,
  type OperatorTable,
  oneOf,
  operator,
  wide,
} from "../operator.ts";

const attending = {
  q_num_heads: needed(integer()),
  kv_num_heads: needed(integer()),
  v_num_heads: integer(0),
  scale: float(0),
  update_rule: oneOf("gated_delta", "linear", "gated", "delta"),
  chunk_size: ignored,
};

export const linearAttention: OperatorTable = {
  LinearAttention: operator(3, attending, ([q, k, v, past, decay, beta], options, { graph, outputCount }) => {
    const heads = options.v_num_heads || options.kv_num_heads;
    const readers = Math.max(heads, options.q_num_heads);
    const [queries, keys, values] = [
      shared(byHeads(q, options.q_num_heads), readers),
      shared(byHeads(k, options.kv_num_heads), heads),
      byHeads(v, heads),
    ];
    const [[batch, , length], depth, width] = [values.sizes, pinned(keys.sizes[3]), pinned(values.sizes[3])];
    if (readers % heads !== 0) refuse(`${readers} heads of queries cannot share ${heads} states`);
    const [rows, group] = [times(batch, heads), readers / heads];
    /** With a row for each step of each state. */
    const listed = (x: GraphValue): GraphValue => x.to(f32).reshape([times(rows, length), x.sizes[x.rank - 1]]);
    const ifRuled = (word: string, x: GraphValue | undefined, name: string): GraphValue | undefined =>
      options.update_rule.includes(word) ? (x ?? refuse(`its rule needs the input ${name}`)) : undefined;
    const [decays, rates] = [
      ifRuled("gated", decay, "decay"),
      ifRuled("delta", beta, "beta")?.broadcast([batch, length, heads]),
    ];
    const arrays = {
      queries: listed(
        queries
          .reshape([rows, group, length, depth])
          .moveAxis(1, 2)
          .reshape([rows, length, group * depth]),
      ),
      keys: listed(keys),
      values: listed(values),
      decays: decays && listed(byHeads(decays, heads)).exp(),
      rates: rates && listed(byHeads(rates, heads)),
    };
    const shape = [batch, heads, depth, width];
    const initial = past ? expectShape(past, shape, "past_state").to(f32) : graph.full(f32, shape, 0);
    const { state, emitted } = recur(initial.reshape([rows, depth * width]), length, arrays, (turn, own) => {
      const now = (x: GraphValue): GraphValue => x.gatherOrZero(0, turn.row.mul(length).add(turn.step));
      const [old, key] = [turn.state.reshape([depth, width]), now(own.keys).expand(1)];
      const decayed = own.decays ? old.mul(now(own.decays).expand(1)) : old;
      const update = own.rates ? now(own.values).sub(decayed.mul(key).sum(0)).mul(now(own.rates)) : now(own.values);
      const next = decayed.add(key.mul(update));
      const read = now(own.queries)
        .reshape([group, depth, 1])
        .mul(next)
        .sum(1)
        .mul(options.scale || 1 / Math.sqrt(depth));
      return {
        state: next,
        emitted: joined(
          (outputCount > 2 ? [read, next] : [read]).map((x) => x.reshape([-1])),
          0,
          false,
        ),
      };
    });
    const byTime = (part: GraphValue): GraphValue => part.reshape([batch, heads, length, part.sizes[2]]).moveAxis(1, 2);
    const states = [
      state.reshape(shape),
      ...(outputCount > 2
        ? [byTime(emitted.slice(2, group * width)).reshape([batch, length, heads, depth, width])]
        : []),
    ];
    return [
      byTime(emitted.slice(2, 0, group * width))
        .reshape([batch, length, readers * width])
        .to(q.dtype),
      ...states.map((each) => each.to((past ?? q).dtype)),
    ];
  }),
  CausalConvWithState: operator(
    2,
    { activation: oneOf("none", "silu", "swish"), dilation: integer(1) },
    ([x, filters, bias, past], { activation, dilation }) => {
      expectRank(x, 3, 3);
      expectRank(filters, 3, 3);
      const [[batch, channels, length], history] = [x.sizes, (pinned(filters.sizes[2]) - 1) * dilation];
      const whole = past
        ? expectShape(past, [batch, channels, history], "past_state").concat(2, x)
        : x.pad(2, history, 0);
      const sums =
        length === 0
          ? wide(x)
          : biased(whole.convolve(filters, { dilations: dilation, groups: pinned(channels), to: wide(x).dtype }), bias);
      return [(activation === "none" ? sums : swish(sums, 1)).to(x.dtype), whole.slice(2, length)];
    },
  ),
};
