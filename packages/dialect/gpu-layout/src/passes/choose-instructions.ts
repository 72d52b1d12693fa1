/** Gives each product the fastest matrix unit that can do it, with its operands where that unit reads them. */
import { arith, arithmetic, Builder, buildFor, isFloat, type Value } from "@core/ir";
import { Load, windowOf } from "../block/memory.ts";
import { Grid } from "../block/program.ts";
import { Broadcast, Dot, type DotOp } from "../block/tiles.ts";
import { isTile, matrixType, sharedType, TileType, tileType, windowType } from "../block/types.ts";
import { subWindow, throughShared } from "../block/windows.ts";
import { binaryPart } from "../layout/extent.ts";
import type { MatrixUnit } from "../target.ts";
import { accessOf, hasEdges } from "./analyse-windows.ts";
import { note, type ProgramPass } from "./compilation.ts";

/** Why the unit cannot do the product, if it cannot. */
function obstacle(unit: MatrixUnit, dot: DotOp): string | undefined {
  const [m, k] = matrixType(dot.a).shape;
  const n = matrixType(dot.b).shape[1];
  if ((dot.enclosing(Grid)?.warps ?? 1) % unit.warps !== 0)
    return `${unit.name} needs a multiple of ${unit.warps} warps`;
  if (m % unit.m === 0 && n % unit.n.step === 0 && k % unit.k === 0) return undefined;
  return `${unit.name} needs M×N×K in multiples of ${unit.m}×${unit.n.step}×${unit.k}, not ${m}×${n}×${k}`;
}

/** Whether a matrix unit can read the window in place: no edges, and whole swizzle patterns of the buffer's last two axes. */
function isReadableInPlace(operand: Value, unit: MatrixUnit): boolean {
  const window = windowOf(operand);
  const { shape } = sharedType(window.base);
  const { multiples } = accessOf(window);
  const granule = unit.issue.kind === "asynchronous" ? unit.k : 8;
  const isAligned = (axis: number, at: number): boolean =>
    axis >= shape.length - 2 &&
    shape[axis] % granule === 0 &&
    multiples[axis] >= Math.min(64, binaryPart(windowType(operand).shape[at]));
  return !hasEdges(window) && window.axes.every(isAligned);
}

function loaded(builder: Builder, window: Value): Value {
  const { element, shape } = windowType(window);
  return builder.value(Load, { window }, new TileType(element, shape));
}

function placeOperands(dot: DotOp, unit: MatrixUnit): void {
  const builder = Builder.before(dot);
  for (const [side, given] of [dot.a, dot.b].entries()) {
    const operand = isTile(given) || isReadableInPlace(given, unit) ? given : loaded(builder, given);
    const mustBeShared = side === 1 && unit.issue.kind === "asynchronous";
    dot.setOperand(side, mustBeShared && isTile(operand) ? throughShared(builder, operand) : operand);
  }
}

/** sum + a · b → for each k, sum + (column k of a) · (row k of b), with nothing but tile arithmetic. */
function expandToOuterProducts(dot: DotOp): void {
  const builder = Builder.before(dot);
  const sum = tileType(dot.result);
  const [a, b] = [dot.a, dot.b].map((operand) => (isTile(operand) ? throughShared(builder, operand) : operand));
  const [[m, depth], n] = [windowType(a).shape, sum.shape[1]];
  const loop = buildFor(builder, { upper: depth, initial: [dot.accumulator], unroll: 4 }, (inner, k, [addend]) => {
    const { add, mul, cast } = arithmetic(inner);
    const spread = (window: Value): Value =>
      inner.value(Broadcast, { source: cast(loaded(inner, window), sum.element) }, sum);
    const [left, right] = [spread(subWindow(inner, a, [0, k], [m, 1])), spread(subWindow(inner, b, [k, 0], [1, n]))];
    return [isFloat(sum.element) ? inner.value(arith.Fma, { left, right, addend }) : add(mul(left, right), addend)];
  });
  dot.replaceWith(loop.result);
}

export const chooseInstructions: ProgramPass = {
  name: "choose-instructions",
  run(program, { target }) {
    for (const dot of program.findAll(Dot)) {
      const units = target.matrixUnits.filter((unit) => unit.elements.includes(matrixType(dot.a).element));
      const obstacles = units.map((unit) => obstacle(unit, dot));
      const unit = units[obstacles.indexOf(undefined)];
      const reason = obstacles.findLast((text, at) => text !== undefined && (!unit || at < units.indexOf(unit)));
      note(dot, `the product uses ${unit?.name ?? "scalar multiply-adds"}${reason ? `, since ${reason}` : ""}`);
      if (unit) {
        dot.attributes = { ...dot.attributes, instruction: unit.name };
        placeOperands(dot, unit);
      } else {
        expandToOuterProducts(dot);
      }
    }
  },
};
