/** The one kernel that the graph does not generate itself: a new token's attention, which also puts it in the cache. */
import { type DType, f32, i32, kernel, T, type Traced } from "tilewright";

export function attendAndRemember(cached: DType) {
  const parameters = {
    /** The token's queries, then its keys, then its values. */
    heads: T.input(f32, ["all", T.static("D")]),
    /** The cosines of its rotary angles, and their sines, of which the first half are negated. */
    turn: T.input(f32, [2, "D"]),
    /** The token, and its position. */
    state: T.input(i32, [2]),
    cache: T.inout(cached, [2, "G", "S", "D"]),
    out: T.output(f32, ["H", "D"]),
  };
  return kernel("attend_and_remember", parameters, ({ heads, turn, state, cache, out }, { H, G, D }) => {
    // A card takes many keys at once, since each step waits for memory.
    const [bn, warps] = T.target.multiprocessors > 1 ? [2 ** Math.floor(Math.log2(32768 / D)), 16] : [16, 4];
    const rowOf = (head: Traced): Traced => heads.tile([head, 0], [1, D]);
    const rotated = (head: Traced): Traced =>
      heads
        .at(
          head,
          T.iota([1, D], 1)
            .add(D / 2)
            .rem(D),
        )
        .mul(turn.at(1).tile([0], [D]))
        .add(rowOf(head).mul(turn.at(0).tile([0], [D])));

    for (const [h] of T.grid([H], { warps })) {
      const [g, count] = [h.div(H.div(G)), state.at(1).load()];
      const query = rotated(h).mul(D ** -0.5);
      const [key, value] = [rotated(H.add(g)), rowOf(H.add(G).add(g)).to(f32)];

      // The sums start from the token itself, so no block reads what another writes.
      const [peak, total, sum] = [T.fragment(query.mul(key).sum(1)), T.fragment(f32, [1, 1], 1), T.fragment(value)];
      const attendFrom = (first: Traced | number): void => {
        const earlier = [0, 1].map((part) => cache.at(part, g).slice(0, 0, count));
        const [keys, values] = earlier.map((rows) => rows.tileAt([first, 0], [bn, D]).load());
        const isEarlier = T.iota([bn, 1], 0).add(first).lt(count);
        const scores = isEarlier.select(keys.to(f32).mul(query).sum(1), -Infinity);
        const next = peak.maximum(scores.max(0));
        const [weights, decay] = [scores.sub(next).exp(), peak.sub(next).exp()];
        total.set(total.mul(decay).add(weights.sum(0)));
        sum.set(sum.mul(decay).add(values.to(f32).mul(weights).sum(0)));
        peak.set(next);
      };
      // Outside the loop, the first keys and values are loaded while the launch before still runs.
      attendFrom(0);
      for (const n of T.serial([1, count.ceilDiv(bn)])) attendFrom(n.mul(bn));
      out.tile([h, 0], [1, D]).set(sum.div(total));
      T.if(h.rem(H.div(G)).eq(0), () => {
        for (const [part, row] of [key, value].entries()) cache.at(part, g).tile([count, 0], [1, D]).set(row);
      });
    }
  }).withOptions({ fastMath: true });
}
