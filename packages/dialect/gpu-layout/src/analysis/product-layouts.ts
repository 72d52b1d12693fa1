/** How a product's warps and instructions divide its result. */
import { flow, type Operation, type Value } from "@core/ir";
import { teamOf } from "../ir/block/roles.ts";
import { Dot, type DotOp, Reduce } from "../ir/block/tiles.ts";
import { isTile, matrixType, tileType } from "../ir/block/types.ts";
import { accumulatorLayout, operandLayout, type WarpGrid } from "../layout/distributed.ts";
import { binaryPart, primeFactors, product } from "../layout/extent.ts";
import type { Layout } from "../layout/layout.ts";
import type { MmaInstruction, Target } from "../target/target.ts";

export function mmaNamed(name: string | undefined, target: Target): MmaInstruction {
  const mma = target.mmaInstructions.find((candidate) => candidate.name === name);
  if (!mma) throw new Error(`${target.name} has no MMA instruction ${name}`);
  return mma;
}

/** The instructions that take these codes with these scales, of so many columns each. */
export function scaledMmas(codes: Value, scales: Value, { mmaInstructions }: Target): MmaInstruction[] {
  const [stored, factors] = [matrixType(codes), tileType(scales)];
  return mmaInstructions.filter(
    (mma) =>
      mma.elements.includes(stored.element) &&
      mma.scales?.element === factors.element &&
      mma.k * factors.shape[1] === mma.scales.count * stored.shape[1],
  );
}

/** The widest instruction that tiles `columns` among `groups`. An odd factor is only ever at the top of its axis. */
export function instructionWidth({ n }: MmaInstruction, columns: number, groups: number): number {
  if (groups === 1 && columns <= n.most) return columns;
  return Math.max(n.step, Math.min(n.most, binaryPart(columns) / binaryPart(groups)));
}

/** The tiles that are `value`, elementwise or carried by control flow, further on. */
function onward(value: Value, user: Operation): readonly Value[] {
  if (user.definition.elementwise || (user.is(Dot) && user.accumulator === value)) return user.results;
  const owner = user.is(flow.Yield) ? user.parent : user;
  if (!owner?.is(flow.For) && !(owner?.is(flow.If) && owner !== user)) return [];
  const carried = user.is(flow.For) ? user.initial : user.operands;
  return carried.flatMap((candidate, at) =>
    candidate !== value
      ? []
      : owner.is(flow.For)
        ? [owner.results[at], owner.body.arguments[at + 1]]
        : [owner.results[at]],
  );
}

/**
 * Whether each warp should hold whole rows: so that a row's reduction needs no other warp, and so that a result can be
 * the next product's left operand where it is. Products that add to one sum agree on this.
 */
export function wantsWholeRows(dot: DotOp): boolean {
  const reached = new Set([dot.result]);
  for (const value of reached) {
    for (const user of value.users) {
      if ((user.is(Reduce) && user.axis === 1) || (user.is(Dot) && isTile(user.a))) return true;
      for (const next of onward(value, user)) reached.add(next);
    }
  }
  return isTile(dot.a);
}

function warpGrid(dot: DotOp, mma: MmaInstruction): WarpGrid {
  const groups = teamOf(dot).warps / mma.warps;
  const shape = tileType(dot.result).shape;
  const room = [shape[0] / mma.m, shape[1] / mma.n.step];
  const counts: [number, number] = [1, 1];
  // A unit that reads B from shared memory reads it once for all its rows, so it does best with wide instructions.
  const split = dot.split ?? (mma.issue.kind === "asynchronous" || wantsWholeRows(dot) ? "rows" : undefined);
  for (const factor of primeFactors(groups).reverse()) {
    const longer = shape[0] / counts[0] >= shape[1] / counts[1] ? 0 : 1;
    const first = split === undefined ? longer : split === "rows" ? 0 : 1;
    // With room on neither axis the warps are copies, which the spread makes of any that it cannot place.
    counts[[first, 1 - first].find((axis) => room[axis] % (counts[axis] * factor) === 0) ?? 0] *= factor;
  }
  return { counts, fastest: 0 };
}

export interface ProductLayouts {
  readonly result: Layout;
  readonly a: Layout;
  /** For a unit that takes B from registers. */
  readonly b: Layout | undefined;
  /** Of the operands that follow the accumulator: positions, or scales. */
  readonly extras: readonly Layout[];
  /** Each instruction's N. */
  readonly width: number;
}

export function productLayouts(dot: DotOp, mma: MmaInstruction): ProductLayouts {
  const grid = warpGrid(dot, mma);
  const { shape } = tileType(dot.result);
  const width = instructionWidth(mma, shape[1], grid.counts[1]);
  const { issue, positions, scales } = mma;
  const extra = (tile: Value | undefined, atom: Layout | undefined, side: "a" | "b"): Layout[] =>
    tile && atom ? [operandLayout(tileType(tile).shape, atom, grid, side)] : [];
  return {
    result: accumulatorLayout(shape, mma.accumulator(width), grid),
    a: operandLayout(matrixType(dot.a).shape, mma.a, grid, "a"),
    b: issue.kind === "synchronous" ? operandLayout(matrixType(dot.b).shape, issue.b, grid, "b") : undefined,
    extras: [
      ...extra(dot.positions, positions, "a"),
      ...extra(dot.aScales, scales?.a, "a"),
      ...extra(dot.bScales, scales?.b(width), "b"),
    ],
    width,
  };
}

/** The layout of `depth` steps of K of an operand, for the product whose result is laid out as `result`. */
export function operandOf(result: Layout, mma: MmaInstruction, atom: Layout, side: "a" | "b", depth: number): Layout {
  const along = (axis: number): number =>
    product(
      result
        .placed("warp")
        .flatMap(({ place, radix, basis }) => (place >= mma.warps && basis[axis] > 0 ? [radix] : [])),
    );
  const columns = along(1);
  const grid: WarpGrid = { counts: [result.size("warp") / mma.warps / columns, columns], fastest: 0 };
  return operandLayout(result.shape.with(side === "a" ? 1 : 0, depth), atom, grid, side);
}
