/**
 * Gives every tile a layout. What the author states is kept. A few ops care:
 * a product first, then the largest access to global memory. Each in turn
 * states its wish, which floods through the ops that keep a layout or derive one, as far as the tiles that have one
 * already. Where an operand then has the wrong layout it is converted; but a tile made from nothing, such as a mask from
 * iotas, takes no part, and is computed again in each layout that is asked of it.
 */
import { arith, Builder, carriedBy, flow, type Operation, Refusal, type Value } from "@core/ir";
import { Fold, Scan } from "../block/combining.ts";
import { Gather, isGlobal, Load, Store, windowOf } from "../block/memory.ts";
import type { GridOp } from "../block/program.ts";
import { Atomic, Scatter } from "../block/scatter.ts";
import { Broadcast, ConvertLayout, Dot, Iota, Permute, Reduce, Reshape, Slice } from "../block/tiles.ts";
import { isTile, layoutOf, tileType } from "../block/types.ts";
import { coalescedLayout, type Threads, whyUnfit } from "../layout/distributed.ts";
import { product } from "../layout/extent.ts";
import type { Layout } from "../layout/layout.ts";
import { reshapedLayout } from "../layout/reshaping.ts";
import { slicedLayout } from "../layout/slicing.ts";
import type { Target } from "../target.ts";
import { globalRun } from "./analyse-windows.ts";
import { gridsOf, type ProgramPass } from "./compilation.ts";
import { productLayouts, unitNamed } from "./products.ts";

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
function demands(op: Operation): readonly (Link | undefined)[] {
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
  op.is(Fold) || op.is(Scan) || op.is(Scatter) ? op.operands.filter(isTile) : [];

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

function linksOf(op: Operation): Link[] {
  const links = [...demands(op), ...consequences(op)].flatMap((link) =>
    !link ? [] : link.derive === same ? equal(link.from, link.to) : [link],
  );
  const peers = peersOf(op);
  // A conversion is only a wish for the same layout on both sides, since it can always be done.
  if (op.is(ConvertLayout)) return equal(op.source, op.result);
  return [...links, ...peers.flatMap((peer, at) => peers.slice(0, at).flatMap((other) => equal(peer, other)))];
}

/** A loop's carried argument and its result are one variable, between which nothing could convert. */
function withTwin(value: Value): Value[] {
  const loop = value.producer ?? value.region.owner;
  const pairs = loop.is(flow.For) ? carriedBy(loop).map(({ argument, result }) => [argument, result]) : [];
  return pairs.find((pair) => pair.includes(value)) ?? [value];
}

/** A larger tile is not worth the shared memory that converting it for an atomic would take. */
const mostAtomicConversionBytes = 16 * 1024;

type Runs = ReturnType<typeof globalRun>;

/** The tile that an op moves to or from a tensor, and how its elements lie there. */
function globalAccessOf(op: Operation): { readonly tile: Value; readonly runs: Runs } | undefined {
  if (op.is(Load) || op.is(Store)) {
    return isGlobal(op.window)
      ? { tile: op.is(Store) ? op.value : op.result, runs: globalRun(windowOf(op.window)) }
      : undefined;
  }
  if (!(op.is(Gather) || op.is(Scatter)) || !op.flat) return undefined;
  return {
    tile: op.is(Scatter) ? op.value : op.result,
    runs: op.runs ?? { axis: shapeOf(op.mask).length - 1, run: 1 },
  };
}

class Assignment {
  readonly #grid: GridOp;
  readonly #target: Target;
  readonly #threads: Threads;
  readonly #links = new Map<Value, Link[]>();
  readonly #layouts = new Map<Value, Layout>();
  /** The tiles that are cheaper to compute again than to convert. */
  readonly #free = new Set<Value>();
  /** The layouts that products need of their operands in registers. */
  readonly #operandLayouts = new Map<Operation, readonly (Layout | undefined)[]>();

  constructor(grid: GridOp, target: Target) {
    this.#grid = grid;
    this.#target = target;
    this.#threads = { waveSize: target.waveSize, warps: grid.warps };
  }

  run(): void {
    const operations = this.#grid.nested;
    for (const op of operations) {
      const isDerived =
        op.definition.elementwise ||
        op.is(arith.Splat) ||
        op.is(Iota) ||
        op.is(Broadcast) ||
        op.is(Permute) ||
        op.is(Reshape);
      if (
        isDerived &&
        isTile(op.result) &&
        op.operands.every((operand) => !isTile(operand) || this.#free.has(operand))
      ) {
        this.#free.add(op.result);
      }
      for (const link of linksOf(op)) this.#links.set(link.from, [...(this.#links.get(link.from) ?? []), link]);
    }
    this.#grantWishes(operations);
    for (const [value, layout] of this.#layouts) value.type = tileType(value).withLayout(layout);
    for (const op of operations) if (!op.results.some((result) => this.#free.has(result))) this.#satisfy(op);
    for (const value of [...this.#free].reverse()) value.producer?.erase();
  }

  #grantWishes(operations: readonly Operation[]): void {
    for (const { result, location } of operations.filter((op) => op.is(ConvertLayout))) {
      const stated = tileType(result).layout;
      if (!stated) continue;
      const fault = whyUnfit(stated, this.#threads);
      if (fault) throw new Refusal(`this layout ${fault}`, { location });
      this.#layouts.set(result, stated);
    }
    for (const dot of operations.filter((op) => op.is(Dot))) {
      const { result, a, b, width } = productLayouts(dot, unitNamed(dot.instruction, this.#target));
      dot.attributes = { ...dot.attributes, width };
      this.#operandLayouts.set(dot, [a, b]);
      // Before any flood, so that none reaches a product first.
      this.#layouts.set(dot.result, result);
    }
    this.#flood([...this.#layouts.keys()]);
    for (const [dot, layouts] of this.#operandLayouts) {
      for (const [side, layout] of layouts.entries()) if (layout) this.#wish(dot.operands[side], () => layout);
    }
    // An atomic moves no vectors, so its lanes should be neighbours. That wish goes no further: all else is better off with runs.
    for (const { result } of operations.filter((op) => op.is(Atomic))) {
      const { shape, element } = tileType(result);
      if (this.#layouts.has(result) || (product(shape) * element.bits) / 8 > mostAtomicConversionBytes) continue;
      this.#layouts.set(result, this.#plainLayout(result, { axis: shape.length - 1, run: 1 }));
    }
    const accesses = operations.flatMap((op) => globalAccessOf(op) ?? []);
    const others = operations.flatMap((op) => op.results).map((tile) => ({ tile, runs: undefined }));
    const wishes = [...accesses, ...others].filter(({ tile }) => isTile(tile));
    for (const { tile, runs } of wishes.sort((a, b) => product(shapeOf(b.tile)) - product(shapeOf(a.tile)))) {
      this.#wish(tile, () => this.#plainLayout(tile, runs));
    }
  }

  /** The layout for a tile that goes to or from global memory in `runs`, or that nothing cares about. */
  #plainLayout(tile: Value, runs?: Runs): Layout {
    const { shape, element } = tileType(tile);
    const { axis, run } = runs ?? { axis: shape.length - 1, run: 128 / Math.max(32, element.bits) };
    return coalescedLayout(shape, axis, run, this.#threads);
  }

  #wish(value: Value, layout: () => Layout): void {
    if (!isTile(value) || this.#layouts.has(value) || this.#free.has(value)) return;
    this.#flood(this.#settle(value, layout()));
  }

  /** Returns the tiles that get their layout by this. */
  #settle(value: Value, layout: Layout): Value[] {
    const settled = withTwin(value);
    for (const tile of settled) this.#layouts.set(tile, layout);
    return settled;
  }

  #flood(queue: Value[]): void {
    for (const value of queue) {
      for (const { to, derive } of this.#links.get(value) ?? []) {
        const layout =
          this.#layouts.has(to) || this.#free.has(to) ? undefined : derive(this.#layouts.get(value) as Layout);
        if (layout) queue.push(...this.#settle(to, layout));
      }
    }
  }

  /** Brings the op's operands into the layouts that it needs, and its result into the layout that it was given. */
  #satisfy(op: Operation): void {
    const builder = Builder.before(op);
    const needs = demands(op).map((link) => link?.derive(layoutOf(link.from)));
    const peers = peersOf(op);
    const common =
      peers.map((peer) => tileType(peer).layout).find(Boolean) ??
      (peers[0] && this.#plainLayout(peers[0], globalAccessOf(op)?.runs));
    for (const [position, operand] of op.operands.entries()) {
      if (!isTile(operand)) continue;
      const stated = needs[position] ?? common ?? this.#operandLayouts.get(op)?.[position];
      const wanted = stated ?? tileType(operand).layout ?? this.#plainLayout(operand, globalAccessOf(op)?.runs);
      op.setOperand(position, this.#inLayout(builder, operand, wanted));
    }
    for (const { from, to: result, derive } of consequences(op)) {
      const natural = derive(layoutOf(from));
      if (!natural || natural.equals(layoutOf(result))) continue;
      const converted = Builder.after(op).create(ConvertLayout, { source: result }, [result.type]);
      result.replaceUsesWith(converted.result, (user) => user !== converted);
      result.type = tileType(result).withLayout(natural);
    }
  }

  #inLayout(builder: Builder, value: Value, layout: Layout, made = new Map<string, Value>()): Value {
    const type = tileType(value).withLayout(layout);
    if (!this.#free.has(value))
      return layout.equals(layoutOf(value)) ? value : builder.value(ConvertLayout, { source: value }, type);
    const key = `${value.id} ${layout.text}`;
    if (made.has(key)) return made.get(key) as Value;
    const op = value.producer as Operation;
    const operands = demands(op).map((link, at) =>
      link ? this.#inLayout(builder, link.to, link.derive(layout) as Layout, made) : op.operands[at],
    );
    const copy = builder.clone(op);
    copy.setOperands(operands);
    copy.result.type = type;
    made.set(key, copy.result);
    return copy.result;
  }
}

export const assignLayouts: ProgramPass = {
  name: "assign-layouts",
  run(program, { target }) {
    for (const grid of gridsOf(program)) new Assignment(grid, target).run();
  },
};
