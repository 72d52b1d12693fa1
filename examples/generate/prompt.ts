/** The attention of a whole prompt. A kernel of one's own is compiled for each size, so this is left to the graph's fusion. */
import { type DType, f32, type GraphBuilder, type GraphValue, sizes } from "tilewright";

interface Layout {
  /** How many heads the queries have, and how many the keys and the values. */
  readonly H: number;
  readonly G: number;
  /** The size of a head. */
  readonly D: number;
  /** The length and the type of the cache. */
  readonly length: number;
  readonly cached: DType;
}

/** `heads` and `turn` are those of `attendAndRemember`, with a first axis of tokens. The cache is a new one. */
export function attendToPrompt(
  graph: GraphBuilder,
  heads: GraphValue,
  turn: GraphValue,
  { H, G, D, length, cached }: Layout,
): { out: GraphValue; cache: GraphValue } {
  const [count] = heads.sizes;
  const rotated = (x: GraphValue): GraphValue => {
    const swapped = x.reshape([count, -1, 2, D / 2]).flip(2);
    return x.mul(turn.slice(1, 0, 1)).add(swapped.reshape(x.sizes).mul(turn.slice(1, 1)));
  };
  const [queries, keys, values] = [
    rotated(heads.slice(1, 0, H)),
    rotated(heads.slice(1, H, H + G)),
    heads.slice(1, H + G),
  ].map((part) => part.to(cached).reshape([count, G, -1, D]).moveAxis(0, 2));

  const positions = graph.arange(count);
  const scores = queries.matmul(keys.transposed, { to: f32 }).mul(D ** -0.5);
  const weights = positions.le(positions.expand(1)).select(scores, -Infinity).softmax(-1);
  const rows = keys.moveAxis(1, 0).concat(0, values.moveAxis(1, 0));
  return {
    out: weights.to(cached).matmul(values, { to: f32 }).moveAxis(2, 0),
    cache: rows.pad(2, 0, sizes.sub(length, count)),
  };
}
