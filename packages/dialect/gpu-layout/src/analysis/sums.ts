/** Accumulators that nothing but products touches, from their start to their end. Those could be summed in place. */
import { carriedBy, flow, type Operation, type Value } from "@core/ir";
import { Dot, type DotOp } from "../ir/block/tiles.ts";

export interface Sum {
  readonly start: Value;
  readonly end: Value;
  /** In the order of the text. */
  readonly products: readonly DotOp[];
}

/** What a value goes on as, if its only use is to be added to, or to be carried by a loop. */
function onward(value: Value): Value | undefined {
  const [user] = value.users;
  if (!value.hasOneUse) return undefined;
  if (user.is(Dot)) return user.accumulator === value ? user.result : undefined;
  const loop = user.is(flow.Yield) ? user.parent : user;
  if (!loop?.is(flow.For)) return undefined;
  return carriedBy(loop).find(({ initial, yielded }) => (loop === user ? initial : yielded) === value)?.result;
}

function endOf(value: Value): Value {
  const next = onward(value);
  return next ? endOf(next) : value;
}

function sumEndingIn(end: Value): Sum {
  const { producer, region } = end;
  const earlier = (value: Value, within = region): Sum =>
    value.hasOneUse && value.region === within ? sumEndingIn(value) : { start: value, end: value, products: [] };
  const after = ({ start, products }: Sum, more: readonly DotOp[]): Sum => ({
    start,
    end,
    products: [...products, ...more],
  });
  if (producer?.is(Dot)) return after(earlier(producer.accumulator), [producer]);
  if (producer?.is(flow.For)) {
    const { initial, argument, yielded } = carriedBy(producer)[end.position];
    const inside = earlier(yielded, producer.body);
    if (inside.start === argument && argument.hasOneUse) return after(earlier(initial), inside.products);
  }
  return { start: end, end, products: [] };
}

/** Undefined unless each of the products belongs to one. */
export function sumsIn(team: Operation): Sum[] | undefined {
  const all = team.findAll(Dot);
  const sums = [...new Set(all.map(({ result }) => endOf(result)))].map(sumEndingIn);
  const found = sums.flatMap(({ products }) => products);
  return found.length === all.length && all.every((dot) => found.includes(dot)) ? sums : undefined;
}
