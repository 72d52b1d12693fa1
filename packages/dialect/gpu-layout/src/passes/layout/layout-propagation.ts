/**
 * Layout propagation. A few ops anchor the layouts that they need, and each anchor spreads through the ops that keep a layout or
 * derive one, as far as the tiles that have one already. Where an operand then has the wrong layout it is converted; but a
 * tile made from nothing, such as a mask from iotas, takes no part, and is computed again in each layout that is asked of it.
 */
import { arith, Builder, carriedBy, flow, type Operation, type Value } from "@core/ir";
import { Fold, Scan } from "../../ir/block/combining.ts";
import { Gather, isGlobal, Load, Store } from "../../ir/block/memory.ts";
import { Check } from "../../ir/block/messages.ts";
import { Atomic, Scatter } from "../../ir/block/scatter.ts";
import { Broadcast, ConvertLayout, Dot, Iota, Permute, Reduce, Reshape, Slice } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, tileType } from "../../ir/block/types.ts";
import { isPowerOfTwo, log2, product, range } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import { reshapedLayout } from "../../layout/reshaping.ts";
import { slicedLayout } from "../../layout/slicing.ts";

/** One tile's layout settles another's. */
interface Link {
  readonly from: Value;
  readonly to: Value;
  readonly derive: (layout: Layout) => Layout | undefined;
}

const same = (layout: Layout): Layout => layout;
const equal = (a: Value, b: Value): Link[] => [
  { from: a, to: b, derive: same },
  { from: b, to: a, derive: same },
];
const shapeOf = (value: Value): readonly number[] => tileType(value).shape;

/** The layouts that an op needs of its operands, as functions of a layout that it defines. By operand position. */
export function demands(op: Operation): readonly (Link | undefined)[] {
  const owner = op.is(flow.Yield) ? (op.parent as Operation) : op;
  return op.operands.map((to, position) => {
    if (!isTile(to)) return undefined;
    if (op.is(flow.Yield)) return { from: owner.results[position], to, derive: same };
    if (op.is(flow.For)) return { from: op.results[position - 3], to, derive: same };
    if (op.definition.elementwise || op.is(Gather) || op.is(Atomic) || (op.is(Dot) && position === 2))
      return { from: op.result, to, derive: same };
    if (op.is(Broadcast)) return { from: op.result, to, derive: (layout) => layout.collapse(shapeOf(to)) };
    if (op.is(Reshape)) return { from: op.result, to, derive: (layout) => reshapedLayout(layout, shapeOf(to)) };
    if (op.is(Permute)) {
      return {
        from: op.result,
        to,
        derive: (layout) => layout.permute(shapeOf(to).map((_, axis) => op.order.indexOf(axis))),
      };
    }
    return undefined;
  });
}

/** The tiles that an op takes in one layout, whichever that is. */
const peersOf = (op: Operation): Value[] =>
  op.is(Fold) || op.is(Scan) || op.is(Scatter) || op.is(Check) ? op.operands.filter(isTile) : [];

/** The layouts of an op's results, where they follow from its first operand's alone. */
function consequences(op: Operation): Link[] {
  const links = (derive: Link["derive"]): Link[] => op.results.map((to) => ({ from: op.operands[0], to, derive }));
  const shape = (): readonly number[] => shapeOf(op.results[0]);
  if (op.is(Reduce) || op.is(Fold)) return links((layout) => layout.collapse(shape()));
  if (op.is(Scan)) return links(same);
  if (op.is(Permute)) return links((layout) => layout.permute(op.order));
  if (op.is(Reshape)) return links((layout) => reshapedLayout(layout, shape()));
  return op.is(Slice) ? links((layout) => slicedLayout(layout, op.origin, shape())) : [];
}

/** A reduction of no more elements than this, as of a word's bytes, is best left to one thread. */
const fewElements = 8;

/** The layout of a short reduction's source, in which each thread has all that its own results come from. */
function preference(op: Operation): Link | undefined {
  if (!op.is(Reduce)) return undefined;
  const shape = shapeOf(op.source);
  if (shape[op.axis] > fewElements || !isPowerOfTwo(shape[op.axis])) return undefined;
  const own = range(log2(shape[op.axis])).map((bit) => ({
    radix: 2,
    basis: shape.map(() => 0).with(op.axis, 2 ** bit),
  }));
  const derive = (layout: Layout): Layout =>
    layout.mapBases(shape, (basis) => basis).withDigits("register", [...own, ...layout.digits("register")]);
  return { from: op.result, to: op.source, derive };
}

function linksOf(op: Operation): Link[] {
  const links = [...demands(op), ...consequences(op), preference(op)].flatMap((link) =>
    !link ? [] : link.derive === same ? equal(link.from, link.to) : [link],
  );
  const peers = peersOf(op);
  // A conversion only prefers the same layout on both sides, since it can always be done.
  if (op.is(ConvertLayout)) return equal(op.source, op.result);
  return [...links, ...peers.flatMap((peer, at) => peers.slice(0, at).flatMap((other) => equal(peer, other)))];
}

/** A loop's carried argument and its result are one variable, between which nothing could convert. */
function withTwin(value: Value): Value[] {
  const loop = value.producer ?? value.region.owner;
  const pairs = loop.is(flow.For) ? carriedBy(loop).map(({ argument, result }) => [argument, result]) : [];
  return pairs.find((pair) => pair.includes(value)) ?? [value];
}

/** The tile that an op moves to or from a tensor, in an order that is known. */
function movedTile(op: Operation): Value | undefined {
  if (op.is(Load) || op.is(Store)) return !isGlobal(op.window) ? undefined : op.is(Store) ? op.value : op.result;
  return op.is(Gather) && op.flat ? op.result : op.is(Scatter) && op.flat ? op.value : undefined;
}

export const keyOf = (tile: Value, layout: Layout): string => `${tile.id} ${layout.text}`;

/** The tile in that layout: itself, or a conversion of it. */
export const inLayout = (builder: Builder, source: Value, layout: Layout): Value =>
  layout.equals(layoutOf(source))
    ? source
    : builder.value(ConvertLayout, { source }, tileType(source).withLayout(layout));

interface Policy {
  /** The layout for a tile that no anchor has reached, and that `access` moves to or from a tensor if it is given. */
  plain(tile: Value, access?: Operation): Layout;
  /** The nearest to a derived layout that a tile may have. */
  admit?(layout: Layout): Layout;
}

export class LayoutPropagation {
  readonly #operations: readonly Operation[];
  readonly #policy: Policy;
  readonly #links = new Map<Value, Link[]>();
  readonly #layouts = new Map<Value, Layout>();
  /** The tiles that are cheaper to compute again than to convert. */
  readonly #free = new Set<Value>();
  readonly #operandLayouts = new Map<Operation, readonly (Layout | undefined)[]>();

  constructor(scope: Operation, policy: Policy) {
    this.#operations = scope.nested;
    this.#policy = policy;
    const deriving: readonly unknown[] = [arith.Splat, Iota, Broadcast, Permute, Reshape];
    for (const op of this.#operations) {
      const isDerived = (op.definition.elementwise || deriving.includes(op.definition)) && isTile(op.result);
      if (isDerived && op.operands.every((operand) => !isTile(operand) || this.#free.has(operand)))
        this.#free.add(op.result);
      for (const link of linksOf(op)) this.#links.set(link.from, [...(this.#links.get(link.from) ?? []), link]);
    }
  }

  /** Changes the layout that has reached an op's result, if any has. Its operands keep theirs, and will be converted. */
  revise({ result }: Operation, change: (layout: Layout) => Layout): void {
    const layout = this.#layouts.get(result);
    if (layout) this.#layouts.set(result, change(layout));
  }

  /** Gives an op's result its layout, unless it has one, and says what the op needs of its first operands. */
  pin(op: Operation, result: Layout, operands: readonly (Layout | undefined)[] = []): void {
    if (!this.#layouts.has(op.result)) this.#layouts.set(op.result, result);
    this.#operandLayouts.set(op, operands);
  }

  /** Propagates from all that is pinned so far: from the results first, so that no operand's anchor reaches one of them. */
  spread(): void {
    this.#propagate([...this.#layouts.keys()]);
    for (const [op, layouts] of this.#operandLayouts) {
      for (const [at, layout] of layouts.entries()) if (layout) this.#anchor(op.operands[at], () => layout);
    }
  }

  /** Anchors the remaining tiles, the largest first, and then puts each layout in its type, with the conversions. */
  finish(): void {
    const accesses = this.#operations.flatMap((access) =>
      [movedTile(access) ?? []].flat().map((tile) => ({ tile, access })),
    );
    const others = this.#operations.flatMap((op) => op.results).map((tile) => ({ tile, access: undefined }));
    // Of two accesses to tiles of one size, the one that can move the longer vectors has more to lose.
    const longestRun = ({ tile, access }: { tile: Value; access?: Operation }): number => {
      const layout =
        access && !(access.is(Gather) && access.runs?.repeats) ? this.#policy.plain(tile, access) : undefined;
      return Math.max(0, ...(layout?.shape.map((_, axis) => layout.run(axis)) ?? []));
    };
    const anchors = [...accesses, ...others]
      .filter(({ tile }) => isTile(tile))
      .map((anchor) => ({ ...anchor, size: product(shapeOf(anchor.tile)), run: longestRun(anchor) }));
    for (const { tile, access } of anchors.sort((a, b) => b.size - a.size || b.run - a.run)) {
      this.#anchor(tile, () => this.#policy.plain(tile, access));
    }
    for (const [value, layout] of this.#layouts) value.type = tileType(value).withLayout(layout);
    for (const op of this.#operations) if (!op.results.some((result) => this.#free.has(result))) this.#satisfy(op);
    for (const value of [...this.#free].reverse()) value.producer?.erase();
  }

  #derive(derive: Link["derive"], from: Layout): Layout | undefined {
    const layout = derive(from);
    return layout && (this.#policy.admit?.(layout) ?? layout);
  }

  #anchor(value: Value, layout: () => Layout): void {
    if (!isTile(value) || this.#layouts.has(value) || this.#free.has(value)) return;
    this.#propagate(this.#settle(value, layout()));
  }

  /** Returns the tiles that get their layout by this. */
  #settle(value: Value, layout: Layout): Value[] {
    const settled = withTwin(value);
    for (const tile of settled) this.#layouts.set(tile, layout);
    return settled;
  }

  #propagate(queue: Value[]): void {
    for (const value of queue) {
      for (const { to, derive } of this.#links.get(value) ?? []) {
        const layout =
          this.#layouts.has(to) || this.#free.has(to)
            ? undefined
            : this.#derive(derive, this.#layouts.get(value) as Layout);
        if (layout) queue.push(...this.#settle(to, layout));
      }
    }
  }

  /** Brings the op's operands into the layouts that it needs, and its result into the layout that it was given. */
  #satisfy(op: Operation): void {
    const builder = Builder.before(op);
    const needs = demands(op).map((link) => link && this.#derive(link.derive, layoutOf(link.from)));
    const peers = peersOf(op);
    const common =
      peers.map((peer) => tileType(peer).layout).find(Boolean) ??
      (peers[0] && this.#policy.plain(peers[0], movedTile(op) && op));
    for (const [position, operand] of op.operands.entries()) {
      if (!isTile(operand)) continue;
      const stated = needs[position] ?? common ?? this.#operandLayouts.get(op)?.[position];
      const wanted = stated ?? tileType(operand).layout ?? this.#policy.plain(operand, movedTile(op) && op);
      const isFree = this.#free.has(operand);
      op.setOperand(
        position,
        isFree ? this.#computeAgain(builder, operand, wanted) : inLayout(builder, operand, wanted),
      );
    }
    for (const { from, to: result, derive } of consequences(op)) {
      const natural = this.#derive(derive, layoutOf(from));
      if (!natural || natural.equals(layoutOf(result))) continue;
      const converted = Builder.after(op).create(ConvertLayout, { source: result }, [result.type]);
      result.replaceUsesWith(converted.result, (user) => user !== converted);
      result.type = tileType(result).withLayout(natural);
    }
  }

  /** Makes a free tile in that layout, after all that it is made from. An unrolled loop's chain is too long to recurse along. */
  #computeAgain(builder: Builder, tile: Value, layout: Layout): Value {
    const made = new Map<string, Value>();
    const waiting = [{ tile, layout }];
    for (let next = waiting.at(-1); next; next = waiting.at(-1)) {
      const [op, wanted] = [next.tile.producer as Operation, next.layout];
      const inputs = demands(op).map(
        (link) => link && { tile: link.to, layout: this.#derive(link.derive, wanted) as Layout },
      );
      const missing = inputs.find((input) => input && !made.has(keyOf(input.tile, input.layout)));
      if (missing) {
        waiting.push(missing);
        continue;
      }
      const copy = builder.clone(op);
      copy.setOperands(
        inputs.map((input, at) => (input && made.get(keyOf(input.tile, input.layout))) ?? op.operands[at]),
      );
      copy.result.type = tileType(op.result).withLayout(wanted);
      made.set(keyOf(op.result, wanted), copy.result);
      waiting.pop();
    }
    return made.get(keyOf(tile, layout)) as Value;
  }
}
