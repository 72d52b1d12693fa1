/** Gives each product the fastest tensor-core instruction that can do it, with its operands where that reads them. */

import {
  arith,
  arithmetic,
  Builder,
  buildFor,
  type DType,
  f16,
  f32,
  i32,
  isFloat,
  Refusal,
  type Value,
} from "@core/ir";
import { scaledMmas, wantsWholeRows } from "../../analysis/product-layouts.ts";
import { accessOf, analyseWindows, hasEdges } from "../../analysis/windows.ts";
import { extentsInBase, Load, type WindowOp, windowOf } from "../../ir/block/memory.ts";
import { teamOf } from "../../ir/block/roles.ts";
import { termsOfCode } from "../../ir/block/scaled.ts";
import { Broadcast, ConvertLayout, Dot, type DotOp, depthOf, tf32Mask } from "../../ir/block/tiles.ts";
import { isTile, matrixType, sharedType, TileType, tileType, windowType } from "../../ir/block/types.ts";
import { subWindow, throughShared } from "../../ir/block/windows.ts";
import { note } from "../../ir/kernels.ts";
import { transposingLayout } from "../../layout/banks.ts";
import type { Threads } from "../../layout/distributed.ts";
import { binaryPart } from "../../layout/extent.ts";
import type { Layout } from "../../layout/layout.ts";
import { panelsOf, swizzleWidths } from "../../layout/shared.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import { type MmaInstruction, type Target, usesTensorMemory } from "../../target/target.ts";
import { PairMisfit, warpsAcross } from "../../target/tensor-memory.ts";
import { claimInnerAxis } from "./lay-out-shared.ts";
import { reorderTerms } from "./reorder-terms.ts";

/** The best first. f16 holds every 8-bit float, so its units can stand in for theirs. */
function mmasFor(element: DType, { a, aScales, precision, positions }: DotOp, target: Target): MmaInstruction[] {
  if (aScales) return scaledMmas(a, aScales, target);
  return (isFloat(element) && element.bits === 8 && !positions ? [element, f16] : [element]).flatMap((taken) =>
    target.mmaInstructions.filter(
      (mma) =>
        mma.elements.includes(taken) && !mma.scales && mma.precision === precision && !mma.positions === !positions,
    ),
  );
}

/** Why the unit cannot do the product, if it cannot. */
export function obstacle(mma: MmaInstruction, dot: DotOp, k = depthOf(dot)): string | undefined {
  const [[m, n], terms] = [tileType(dot.result).shape, mma.scales ? termsOfCode(mma.elements[0]) : 1];
  if (teamOf(dot).warps % mma.warps !== 0) return `${mma.name} needs a multiple of ${mma.warps} warps`;
  if (m % mma.m === 0 && n % mma.n.step === 0 && k % mma.k === 0) return undefined;
  return `${mma.name} needs M×N×K in multiples of ${mma.m}×${mma.n.step}×${mma.k * terms}, not ${m}×${n}×${k * terms}`;
}

/** Whether each group of warps gets a part of its own, and has its rows whole if it wants them so. */
function occupiesGroups(mma: MmaInstruction, dot: DotOp): boolean {
  const [[m, n], groups] = [tileType(dot.result).shape, teamOf(dot).warps / mma.warps];
  const keepsRows = dot.split ? dot.split === "rows" : wantsWholeRows(dot);
  return ((m / mma.m) * (keepsRows ? 1 : n / mma.n.step)) % groups === 0;
}

/** An instruction gives way to a shorter form of itself, where groups of warps would else share rows that they want whole, or repeat each other. */
function whyTooTall(mma: MmaInstruction, next: MmaInstruction | undefined, dot: DotOp): string | undefined {
  if (!next || next.warps !== mma.warps || next.m >= mma.m || occupiesGroups(mma, dot)) return undefined;
  return `${mma.name} needs ${mma.m} rows for each ${mma.warps} warps`;
}

interface Choice {
  readonly mma: MmaInstruction | undefined;
  /** Why it is not the one before. */
  readonly reason?: string;
}

function firstFit(dot: DotOp, mmas: readonly MmaInstruction[]): Choice {
  const obstacles = mmas.map((mma, at) => obstacle(mma, dot) ?? whyTooTall(mma, mmas[at + 1], dot));
  const mma = mmas[obstacles.indexOf(undefined)];
  return { mma, reason: obstacles.findLast((text, at) => text !== undefined && (!mma || at < mmas.indexOf(mma))) };
}

/**
 * With tensor memory, more warps can share an instruction than it takes to reach its lanes. They then keep in step, which pays only if
 * a product would else take a shorter instruction. A team's groups are the same for all its products.
 */
function chooseForTeam(dots: readonly DotOp[], target: Target): Choice[] {
  const { tensorMemory } = target;
  const isWide = (mma: MmaInstruction): boolean =>
    tensorMemory !== undefined && usesTensorMemory(mma) && mma.warps > warpsAcross(tensorMemory);
  const options = dots.map((dot) => {
    const mmas = mmasFor(matrixType(dot.a).element, dot, target);
    const narrow = firstFit(
      dot,
      mmas.filter((mma) => !isWide(mma)),
    );
    return { narrow, wide: mmas.find((mma) => isWide(mma) && !obstacle(mma, dot) && occupiesGroups(mma, dot)) };
  });
  const widens =
    options.every(({ narrow: { mma }, wide }) => wide || !(mma && usesTensorMemory(mma))) &&
    options.some(({ narrow: { mma }, wide }) => wide && mma && wide.m > mma.m);
  return options.map(({ narrow, wide }) => (widens && wide ? { mma: wide } : narrow));
}

function chooseAll(dots: readonly DotOp[], target: Target): Map<DotOp, Choice> {
  return new Map(
    [...new Set(dots.map(teamOf))].flatMap((team) => {
      const own = dots.filter((dot) => teamOf(dot) === team);
      return chooseForTeam(own, target).map((choice, at) => [own[at], choice] as const);
    }),
  );
}

/** Whether a tensor core can read the window in place: no edges, and whole swizzle patterns of the buffer's last two axes. */
function isReadableInPlace(operand: Value, mma: MmaInstruction, alongK: number): boolean {
  const window = windowOf(operand);
  const { shape, element, layout } = sharedType(window.base);
  const { multiples } = accessOf(window);
  const depth = alongK === 1 ? mma.a.shape[1] : mma.k;
  const granule = (at: number): number => (mma.issue.kind === "synchronous" ? 8 : at === alongK ? depth : 16);
  const period = Math.max(64, (8 * swizzleWidths[0]) / element.bits);
  const isAligned = (axis: number, at: number): boolean =>
    axis >= shape.length - 2 &&
    shape[axis] % granule(at) === 0 &&
    multiples[axis] >= Math.min(period, binaryPart(windowType(operand).shape[at]));
  const suitsLayout = mma.issue.kind === "synchronous" || !layout || takesWholePanels(window, layout);
  return !hasEdges(window) && window.axes.every(isAligned) && suitsLayout;
}

/** Whether a stated layout is swizzled panels over the window's two axes, of which the window cuts none. */
function takesWholePanels(window: WindowOp, layout: Layout): boolean {
  const { element } = sharedType(window.base);
  const { order, swizzleBytes } = panelsOf(layout, element) ?? { order: [], swizzleBytes: 0 };
  const rowBytes = (extentsInBase(window)[order[0]] * element.bits) / 8;
  return (
    swizzleBytes > 0 && rowBytes % swizzleBytes === 0 && order.slice(0, 2).every((axis) => window.axes.includes(axis))
  );
}

function loaded(builder: Builder, window: Value): Value {
  const { element, shape } = windowType(window);
  return builder.value(Load, { window }, new TileType(element, shape));
}

/** Loads a right factor in the layout from which it is stored K-major by whole vectors. */
function loadedToTranspose(builder: Builder, window: Value, threads: Threads): Value {
  const { element, shape } = windowType(window);
  const layout = transposingLayout(shape, 0, element, threads);
  return builder.value(ConvertLayout, { source: loaded(builder, window) }, new TileType(element, shape, layout));
}

/** What a unit cannot read where it lies goes through registers, which can also transpose it, or widen it to `element`. */
function placeOperands(dot: DotOp, mma: MmaInstruction, element: DType, { waveSize }: Target): void {
  const builder = Builder.before(dot);
  const { issue } = mma;
  const needsKMajor = issue.kind === "asynchronous" && !issue.transposes;
  for (const [side, given] of [dot.a, dot.b].entries()) {
    const alongK = 1 - side;
    const canStay = !isTile(given) && windowType(given).element === element && isReadableInPlace(given, mma, alongK);
    if (canStay && (!needsKMajor || claimInnerAxis(windowOf(given), alongK))) continue;
    const mustBeShared = side === 1 && issue.kind === "asynchronous";
    const held = isTile(given)
      ? given
      : canStay && mustBeShared
        ? loadedToTranspose(builder, given, { waveSize, warps: teamOf(dot).warps })
        : loaded(builder, given);
    const tile = arithmetic(builder).cast(held, element);
    dot.setOperand(side, mustBeShared ? throughShared(builder, tile) : tile);
    if (mustBeShared && needsKMajor) claimInnerAxis(windowOf(dot.b), alongK);
  }
}

export function cutToTf32(builder: Builder, source: Value): Value {
  const bits = arithmetic(builder).and(builder.value(arith.Bitcast, { source, to: i32 }), tf32Mask);
  return builder.value(arith.Bitcast, { source: bits, to: f32 });
}

/** sum + a · b → for each k, sum + (column k of a) · (row k of b), with nothing but tile arithmetic. */
function expandToOuterProducts(dot: DotOp): void {
  const builder = Builder.before(dot);
  const sum = tileType(dot.result);
  const [a, b] = [dot.a, dot.b].map((operand) => (isTile(operand) ? throughShared(builder, operand) : operand));
  const [[m, depth], n] = [windowType(a).shape, sum.shape[1]];
  const loop = buildFor(builder, { upper: depth, initial: [dot.accumulator], unroll: 4 }, (inner, k, [addend]) => {
    const { add, mul, cast } = arithmetic(inner);
    const spread = (window: Value): Value => {
      const factor = cast(loaded(inner, window), sum.element);
      return inner.value(Broadcast, { source: dot.precision ? cutToTf32(inner, factor) : factor }, sum);
    };
    const [left, right] = [spread(subWindow(inner, a, [0, k], [m, 1])), spread(subWindow(inner, b, [k, 0], [1, n]))];
    return [isFloat(sum.element) ? inner.value(arith.Fma, { left, right, addend }) : add(mul(left, right), addend)];
  });
  dot.replaceWith(loop.result);
}

export const chooseInstructions: ProgramPass = {
  name: "choose-instructions",
  run(program, { target }) {
    analyseWindows(program);
    for (const [dot, { mma, reason }] of chooseAll(program.findAll(Dot), target)) {
      const { element } = matrixType(dot.a);
      if (dot.paired && !(mma && usesTensorMemory(mma))) throw new PairMisfit("a product does not use tensor memory");
      const widens = mma !== undefined && !mma.elements.includes(element);
      note(
        dot,
        `the product uses ${mma?.name ?? "scalar multiply-adds"}${widens ? " on f16" : ""}${reason ? `, since ${reason}` : ""}`,
      );
      if (mma?.flushes) note(dot, `on ${target.name}, ${mma.name} takes subnormal numbers for zero`);
      if (mma) {
        dot.update({ instruction: mma.name });
        reorderTerms(dot, mma);
        // Factors that pass through registers anyway are widened there, a step at a time.
        placeOperands(dot, mma, widens && mma.issue.kind === "asynchronous" ? f16 : element, target);
      } else if (dot.positions || dot.aScales) {
        throw new Refusal(
          `no tensor core of ${target.name} can do this ${dot.positions ? "sparse" : "scaled"} product`,
          { location: dot.location },
        );
      } else {
        expandToOuterProducts(dot);
      }
    }
  },
};
