/**
 * The cheapest way to have a tile in another layout. At each step back from it there is a choice: convert here, or do the
 * op again on operands that are obtained likewise. So a conversion cancels against an earlier one, moves ahead of a
 * broadcast or a widening cast, or ends at a load that can be done again.
 *
 * Costs are a route's, in passes over the banks, times a guess at how often the loops around run.
 */
import { arith, Builder, flow, type Operation, type OpOf, type Value } from "@core/ir";
import { buffersWrittenBy, controlAround } from "../../analysis/dependence.ts";
import { globalRun } from "../../analysis/windows.ts";
import { isGlobal, Load, type Store, windowOf } from "../../ir/block/memory.ts";
import type { GridOp } from "../../ir/block/program.ts";
import { Broadcast, type Conversion, ConvertLayout, Iota, isInferred, Permute, Reshape } from "../../ir/block/tiles.ts";
import { isTile, layoutOf, matrixType, tileType } from "../../ir/block/types.ts";
import { isCopy, type Layout } from "../../layout/layout.ts";
import { arithmeticCost, costOfRoute, routeBetween, wordBits } from "../../layout/route.ts";
import { bankCycleBytes } from "../../layout/shared.ts";
import type { Target } from "../../target/target.ts";
import { demands, keyOf } from "./layout-propagation.ts";

export interface Plan {
  /** The cost of each tile that it makes, by a key, since two of its branches may need the same one. */
  readonly added: ReadonlyMap<string, number>;
  /** The cost of each op that nothing needs once it is carried out. */
  readonly retired: ReadonlyMap<Operation, number>;
  carryOut(): Value;
}

const total = (costs: Iterable<number>): number => [...costs].reduce((sum, cost) => sum + cost, 0);
export const netCost = ({ added, retired }: Plan): number => total(added.values()) - total(retired.values());

export interface Request {
  readonly layout: Layout;
  /** The op before which the tile must be ready. */
  readonly site: Operation;
  /** Whether that op is the last that needs the tile as it is. */
  readonly isLastUse: boolean;
  /** A loop's argument, with the plan that gives it in this loop's new layout. */
  readonly carried?: { readonly argument: Value; readonly layout: Layout; readonly plan: Plan };
}

const assumedTrips = 16;
/** How many ops back a plan looks. */
const farthest = 8;
/** A tile of more words than this in each thread is not held in two layouts all through a loop. */
const mostWordsHeldTwice = 32;
/** The passes of a load or a store count double, for its latency and for conflicts that are not known yet. */
const accessCost = 2;

/** One instruction for each element. Other arithmetic takes several, or a slower unit. */
const simple = new Set<unknown>([
  ...[arith.Add, arith.Sub, arith.Mul, arith.Fma, arith.Neg, arith.Abs, arith.Min, arith.Max, arith.Select, arith.Cast],
  ...[arith.And, arith.Or, arith.Xor, arith.Not, arith.ShiftLeft, arith.ShiftRight, arith.DotBytes],
  ...[arith.Equal, arith.NotEqual, arith.Less, arith.LessEqual, Iota],
]);
const slowerBy = 8;
const renaming = new Set<unknown>([arith.Splat, arith.Bitcast, Broadcast, Permute, Reshape]);

const wordsOf = (tile: Value, layout: Layout): number =>
  (layout.size("register") * matrixType(tile).element.bits) / wordBits;

export const ready = (tile: () => Value): Plan => ({ added: new Map(), retired: new Map(), carryOut: tile });

function isBefore(op: Operation, site: Operation): boolean {
  const beside = site.ancestorIn(op.region);
  return beside !== undefined && op.precedes(beside);
}

/** A warp's access takes a pass for each line of memory that each of its instructions touches. */
function passesThrough(window: Value, layout: Layout): number {
  if (!isGlobal(window)) return wordsOf(window, layout);
  const { axis, run } = globalRun(windowOf(window));
  const perLine = (bankCycleBytes * 8) / matrixType(window).element.bits;
  const apart = layout
    .digits("lane")
    .filter((digit) => !isCopy(digit) && !(digit.basis[axis] > 0 && digit.basis[axis] < perLine));
  return (layout.size("register") / Math.min(run, layout.run(axis))) * 2 ** apart.length;
}

export class Planner {
  readonly #grid: GridOp;
  readonly #target: Target;
  readonly #written: ReadonlySet<Value | undefined>;
  readonly #routeCosts = new Map<string, number>();

  constructor(grid: GridOp, target: Target) {
    this.#grid = grid;
    this.#target = target;
    this.#written = buffersWrittenBy(grid);
  }

  /** Of converting a tile like `tile` just before `site`. */
  costOfConverting(tile: Value, from: Layout, to: Layout, site: Operation): number {
    if (from.equals(to)) return 0;
    const { element } = tileType(tile);
    const key = `${element.name} ${from.text} ${to.text}`;
    const { matrixMoves, banks } = this.#target;
    const cost = this.#routeCosts.get(key) ?? costOfRoute(routeBetween(from, to, element, matrixMoves, banks));
    this.#routeCosts.set(key, cost);
    return cost * this.#runsOf(site);
  }

  costOf(conversion: Conversion): number {
    const { source, result } = conversion;
    return this.costOfConverting(source, layoutOf(source), layoutOf(result), conversion);
  }

  costOfAccess(access: OpOf<typeof Load> | OpOf<typeof Store>, layout: Layout): number {
    return passesThrough(access.window, layout) * accessCost * this.#runsOf(access);
  }

  plan(tile: Value, request: Request, depth = 0): Plan {
    const { layout, site, carried } = request;
    if (tile === carried?.argument && layout.equals(carried.layout)) return carried.plan;
    if (layoutOf(tile).equals(layout)) return ready(() => tile);
    const earlier = [...tile.users].find(
      (user) => user.is(ConvertLayout) && layoutOf(user.result).equals(layout) && isBefore(user, site),
    );
    if (earlier) return ready(() => earlier.result);
    // The new tile is made ahead of the loops that do not change the old one.
    const steady = this.#loopsAround(site).filter((loop) => !tile.isDefinedInside(loop));
    const isHeldTwice = (loop: Operation): boolean =>
      [...tile.users].some((user) => user !== site && user.isInside(loop));
    const left = wordsOf(tile, layout) > mostWordsHeldTwice ? steady.filter((loop) => !isHeldTwice(loop)) : steady;
    const converted = this.#convert(tile, request, left.at(-1) ?? site);
    const repeated = depth < farthest && left.length === steady.length && this.#repeat(tile, request, depth + 1);
    return repeated && netCost(repeated) < netCost(converted) ? repeated : converted;
  }

  #convert(tile: Value, { layout, site }: Request, place: Operation): Plan {
    return {
      added: new Map([[keyOf(tile, layout), this.costOfConverting(tile, layoutOf(tile), layout, place)]]),
      retired: new Map(),
      carryOut: () =>
        new Builder(place.region, place, site.location).value(
          ConvertLayout,
          { source: tile },
          tileType(tile).withLayout(layout),
        ),
    };
  }

  /** The copy of an op stands just before it, so a load reads what the first one does. */
  #repeat(tile: Value, request: Request, depth: number): Plan | undefined {
    const op = tile.producer;
    if (!op) return undefined;
    const retiring = (cost: number, parts: readonly Plan[]): Plan["retired"] =>
      new Map([...(request.isLastUse ? [[op, cost] as const] : []), ...parts.flatMap(({ retired }) => [...retired])]);
    const operandPlan = (operand: Value, layout: Layout): Plan =>
      this.plan(
        operand,
        { ...request, layout, site: op, isLastUse: request.isLastUse && operand.users.size === 1 },
        depth,
      );
    if (isInferred(op)) {
      const plan = operandPlan(op.source, request.layout);
      return { ...plan, retired: retiring(this.costOf(op), [plan]) };
    }
    const [now, then] = [layoutOf(tile), request.layout].map((layout) => this.#costOfComputing(op, layout));
    if (now === undefined || then === undefined) return undefined;
    const links = demands(op);
    const plans = new Map<Value, Plan>();
    for (const operand of new Set(op.operands.filter(isTile))) {
      const layout = links[op.operands.indexOf(operand)]?.derive(request.layout);
      if (!layout) return undefined;
      plans.set(operand, operandPlan(operand, layout));
    }
    const parts = [...plans.values()];
    return {
      added: new Map([[keyOf(tile, request.layout), then], ...parts.flatMap(({ added }) => [...added])]),
      retired: retiring(now, parts),
      carryOut() {
        const operands = new Map([...plans].map(([operand, plan]) => [operand, plan.carryOut()]));
        const { result } = Builder.before(op).clone(op, operands);
        result.type = tileType(tile).withLayout(request.layout);
        return result;
      },
    };
  }

  /** Undefined for an op that cannot be done again. */
  #costOfComputing(op: Operation, layout: Layout): number | undefined {
    if (renaming.has(op.definition)) return 0;
    if (op.is(Load)) {
      // Another block may write a tensor between any two loads of it.
      const isSteady = !isGlobal(op.window) || !this.#written.has(windowOf(op.window).base);
      return isSteady ? this.costOfAccess(op, layout) : undefined;
    }
    const each = simple.has(op.definition) ? 1 : op.definition.elementwise ? slowerBy : undefined;
    return each && each * arithmeticCost * layout.size("register") * this.#runsOf(op);
  }

  #loopsAround(op: Operation): Operation[] {
    return controlAround(op, this.#grid).filter((outer) => outer.is(flow.For));
  }

  #runsOf(op: Operation): number {
    return assumedTrips ** this.#loopsAround(op).length;
  }
}
