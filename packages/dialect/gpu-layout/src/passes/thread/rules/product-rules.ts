/** Products, an instruction for each piece of the result and each step along K. */

import {
  arithmetic,
  type Builder,
  constantOf,
  elementOf,
  f16,
  f32,
  type Operation,
  Refusal,
  type Value,
} from "@core/ir";
import { mmaNamed, operandOf } from "../../../analysis/product-layouts.ts";
import { AwaitProducts } from "../../../ir/block/roles.ts";
import { columnsPerWord } from "../../../ir/block/sparse.ts";
import { Dot, depthOf, type Factors } from "../../../ir/block/tiles.ts";
import { isTile, layoutOf, sharedType, type TileType } from "../../../ir/block/types.ts";
import { Await, Ready, StartDot } from "../../../ir/schedule/ops.ts";
import { contentOf, Lend, lengthOf, Reclaim } from "../../../ir/thread/ops.ts";
import { range } from "../../../layout/extent.ts";
import type { Coordinates, Layout } from "../../../layout/layout.ts";
import { panelsOf } from "../../../layout/shared.ts";
import { registerCoordinates, registerFinder } from "../../../layout/slicing.ts";
import type { AsynchronousIssue, MmaInstruction, SharedOperand, Target } from "../../../target/target.ts";
import { type Context, concatenate, pick, type Rule, rule } from "./context.ts";
import { inBase, memoised, placeOf } from "./places.ts";
import { addressesFrom, bufferOf, coordinateTerms, threadTerms } from "./shared-addresses.ts";
import { sharedAccessor } from "./shared-memory.ts";

/** An operand's coordinates, from its position along the axis that it shares with the result, and along K. */
export const inOperand = (side: "a" | "b", shared: number, k: number): Coordinates =>
  side === "a" ? [shared, k] : [k, shared];

/** The registers of one instruction's operand, whose layout is `atom`, at `origin` in a tile of `layout`. */
export function fragmentsOf(
  builder: Builder,
  registers: Value,
  layout: Layout,
  atom: Layout,
): (origin: Coordinates) => Value {
  const find = registerFinder(layout);
  return ([row, column]) =>
    pick(
      builder,
      [registers],
      registerCoordinates(atom).map(([i, j]) => find([row + i, column + j])),
    );
}

const split = (builder: Builder, registers: Value, pieces: number): Value[] => {
  const length = lengthOf(registers.type) / pieces;
  return range(pieces).map((piece) =>
    pick(
      builder,
      [registers],
      range(length).map((at) => piece * length + at),
    ),
  );
};

/** Where each instruction's piece of the result starts, for the first warps. */
export function pieceOrigins(result: Layout, mma: MmaInstruction, width: number): Coordinates[] {
  const length = mma.accumulator(width).size("register");
  return registerCoordinates(result).filter((_, register) => register % length === 0);
}

/** The column of a left factor at which its terms from `k` on are stored. */
const storedAt = (k: number, mma: MmaInstruction): number => (k / mma.k) * mma.a.shape[1];

/** One instruction's positions, by its first row and term, if the product is sparse. */
function positionsOf(builder: Builder, context: Context, words: Value | undefined, { positions }: MmaInstruction) {
  const at = words && positions && fragmentsOf(builder, context.get(words), layoutOf(words), positions);
  return (row: number, k: number): Value | undefined => at?.([row, k / columnsPerWord]);
}

/** One instruction's scales, by its first row, column and term. */
function scalesOf(
  builder: Builder,
  context: Context,
  { aScales, bScales }: Factors,
  { scales, k: depth, n }: MmaInstruction,
) {
  if (!aScales || !bScales || !scales) return (): Value[] => [];
  const a = fragmentsOf(builder, context.get(aScales), layoutOf(aScales), scales.a);
  const b = fragmentsOf(builder, context.get(bScales), layoutOf(bScales), scales.b(n.step));
  return (row: number, column: number, k: number): Value[] => {
    const first = (k / depth) * scales.count;
    return [a([row, first]), b([first, column])];
  };
}

const lowerDot = rule(Dot, (dot, builder, context) => {
  const mma = mmaNamed(dot.instruction, context.target);
  const { issue } = mma;
  if (issue.kind !== "synchronous") throw new Error(`${mma.name} was not started asynchronously`);
  const result = layoutOf(dot.result);
  const origins = pieceOrigins(result, mma, mma.n.step);

  /** A unit for f16 stands in for one of 8-bit floats. */
  function taken(fragment: Value): Value {
    const { cast } = arithmetic(builder);
    return mma.elements.includes(elementOf(fragment.type)) ? fragment : cast(cast(fragment, f32), f16);
  }

  /** Operands in shared memory are loaded a step at a time, so that few registers hold them. */
  function stepOf(side: "a" | "b", atom: Layout, k: number): (shared: number) => Value {
    const operand = dot[side];
    if (isTile(operand)) {
      const at = fragmentsOf(builder, context.get(operand), layoutOf(operand), atom);
      return memoised((shared) => taken(at(inOperand(side, shared, k))));
    }
    const layout = operandOf(result, mma, atom, side, side === "a" ? atom.shape[1] : mma.k);
    const loaded = sharedAccessor(builder, context, placeOf(context, operand), layout, inOperand(side, 0, k)).load();
    const at = fragmentsOf(builder, loaded, layout, atom);
    return memoised((shared) => taken(at(inOperand(side, shared, 0))));
  }

  let pieces = split(builder, context.get(dot.accumulator), origins.length);
  const positions = positionsOf(builder, context, dot.positions, mma);
  const scales = scalesOf(builder, context, dot, mma);
  for (const k of range(depthOf(dot), mma.k)) {
    const [a, b] = [stepOf("a", mma.a, storedAt(k, mma)), stepOf("b", issue.b, k)];
    pieces = origins.map(([row, column], piece) =>
      issue.multiply(
        builder,
        a(row),
        b(column),
        pieces[piece],
        ...[positions(row, k) ?? scales(row, column, k)].flat(),
      ),
    );
  }
  return concatenate(builder, pieces);
});

function asynchronousIssue({ mmaInstructions }: Target): AsynchronousIssue {
  const issue = mmaInstructions.map((mma) => mma.issue).find((candidate) => candidate.kind === "asynchronous");
  if (issue?.sums !== "in registers") throw new Error("this target has no asynchronous products in registers");
  return issue;
}

export function sharedOperand(
  builder: Builder,
  context: Context,
  window: Value,
  side: "a" | "b",
  result: Layout,
  mma: MmaInstruction,
): (shared: number, k: number) => SharedOperand {
  const place = placeOf(context, window);
  const { base, axes } = place.window;
  const buffer = bufferOf(context, base);
  const panels = panelsOf(layoutOf(base), place.element);
  if (!panels?.swizzleBytes) throw new Error(`${mma.name} cannot read ${sharedType(base).text}`);
  const offsetOf = (shared: number, k: number): number => buffer.offsets.of(inBase(place, inOperand(side, shared, k)));
  // The warps that issue an instruction together all name the same matrix.
  const group = threadTerms(builder, context, buffer, result, ({ input, place, basis }) =>
    input === "warp" && place >= mma.warps ? offsetOf(basis[side === "a" ? 0 : 1], 0) : 0,
  );
  const { order, swizzleBytes } = panels;
  const matrix = {
    address: addressesFrom(builder, buffer, [...coordinateTerms(builder, buffer, place.origin), group])(0).named(
      base.name,
    ),
    element: place.element,
    kMajor: axes[side === "a" ? 1 : 0] === order[0],
    swizzleBytes,
    panelBytes: swizzleBytes * sharedType(base).shape[order[1]],
  };
  if (side === "b" && matrix.kMajor && swizzleBytes < mma.k * buffer.elementBytes)
    throw new Refusal(`the rows of this buffer's panels are too short for ${mma.name}`, {
      location: window.producer?.location,
      notes: ["give the sparse product a buffer of its own, with no stated layout"],
    });
  return (shared, k) => ({ matrix, offset: offsetOf(shared, k) * buffer.elementBytes });
}

const largeAccumulator = 64;

const lowerStart = rule(StartDot, (dot, builder, context) => {
  const mma = mmaNamed(dot.instruction, context.target);
  const issue = asynchronousIssue(context.target);
  const result = (contentOf(dot.result) as TileType).layout as Layout;
  const origins = pieceOrigins(result, mma, dot.width);
  const steps = range(depthOf(dot), mma.k);

  const held = (): Value => issue.leftFactor(builder, dot, context.get(dot.a));
  const fragments = isTile(dot.a) ? fragmentsOf(builder, held(), layoutOf(dot.a), mma.a) : undefined;
  const left = fragments
    ? (row: number, k: number): Value => builder.value(Lend, { source: fragments([row, k]) })
    : sharedOperand(builder, context, dot.a, "a", result, mma);
  const a = steps.map((k) => {
    const ofRow = memoised((row) => left(row, storedAt(k, mma)));
    return origins.map(([row]) => ofRow(row));
  });
  const b = sharedOperand(builder, context, dot.b, "b", result, mma);
  const positions = positionsOf(builder, context, dot.positions, mma);
  const words = steps.map((k) =>
    origins.map(([row]) => positions(row, k)).map((source) => source && builder.value(Lend, { source })),
  );

  const initial = dot.accumulator.definedBy(Ready)?.tile;
  let pieces: readonly (Value | undefined)[] =
    initial && Object.is(constantOf(initial), 0) ? [] : context.parts(dot.accumulator);
  // A large new accumulator needs the registers that the arithmetic before it frees.
  if (pieces.length === 0 && result.size("register") >= largeAccumulator && followsArithmetic(dot))
    issue.keepOrder(
      builder,
      [a[0][0], b(origins[0][1], 0)].flatMap((operand) => ("matrix" in operand ? operand : [])),
    );
  issue.begin(builder);
  for (const [step, k] of steps.entries()) {
    pieces = origins.map(([, column], piece) =>
      issue
        .multiply(builder, a[step][piece], b(column, k), pieces[piece], dot.width, words[step][piece])
        .named(dot.result.name),
    );
  }
  issue.commit(builder);
  return pieces as Value[];
});

/** Whether tiles are computed between the op and the last start of a product, or wait for one. */
function followsArithmetic({ previous }: Operation): boolean {
  for (let op = previous; op && !op.is(StartDot) && !op.is(Await); op = op.previous)
    if (op.definition.elementwise && isTile(op.result)) return true;
  return false;
}

export const productRules: readonly Rule[] = [
  lowerDot,
  lowerStart,
  rule(Ready, ({ tile, pieces }, builder, context) =>
    split(builder, context.get(tile), pieces).map((source) => builder.value(Lend, { source })),
  ),
  rule(AwaitProducts, ({ pending }, builder, { target }) => void asynchronousIssue(target).wait(builder, pending)),
  rule(Await, (op, builder, context) => {
    const { future, pending, result } = op;
    if (op.keepsOrder) asynchronousIssue(context.target).keepOrder(builder);
    if (pending !== undefined) asynchronousIssue(context.target).wait(builder, pending);
    if (result.users.size === 0) return [];
    return concatenate(
      builder,
      context.parts(future).map((part) => builder.value(Reclaim, { future: part })),
    );
  }),
];
