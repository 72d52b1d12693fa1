/** A product of two matrices with block scales takes their codes and scales as they are stored, where a tensor core can. */
import { Builder, eliminateDeadCode, type OpOf, type Value } from "@core/ir";
import { scaledMmas } from "../../analysis/product-layouts.ts";
import { Window, windowOf } from "../../ir/block/memory.ts";
import { Scaled } from "../../ir/block/scaled.ts";
import { Dot, type DotOp, Permute } from "../../ir/block/tiles.ts";
import { isTile, matrixType, tileType, WindowType } from "../../ir/block/types.ts";
import { note } from "../../ir/kernels.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { Target } from "../../target/target.ts";
import { obstacle } from "./choose-instructions.ts";
import { inPlace } from "./choose-sparse.ts";
import { needsPadding } from "./pad-extents.ts";

type Factor = OpOf<typeof Scaled>;

function whyArithmetic(dot: DotOp, factors: readonly Factor[], target: Target): string | undefined {
  const [mmas, others] = factors.map(({ codes, scales }) => scaledMmas(codes, scales, target));
  const [left, right] = factors.map(({ codes }) => tileType(codes));
  const mma = mmas.find((each) => others.includes(each));
  if (!mma || left.element !== right.element) return `no tensor core of ${target.name} takes these formats`;
  if (factors.some(({ signed }) => signed)) return "a scale may be negative; if none is, say unsignedScales";
  if (needsPadding([...left.shape, ...right.shape])) return "its extents need padding";
  return obstacle(mma, dot, left.shape[1]);
}

function transposed(builder: Builder, matrix: Value): Value {
  if (isTile(matrix)) return builder.value(Permute, { source: matrix, order: [1, 0] });
  const [{ base, origin, start, end, axes }, { element, shape }] = [windowOf(matrix), matrixType(matrix)];
  const fields = { base, origin, start, end, axes: axes.toReversed() };
  return builder.value(Window, fields, new WindowType(element, shape.toReversed()));
}

function choose(dot: DotOp, target: Target): void {
  const [left, right] = [dot.a, dot.b.definedBy(Permute)?.source].map((factor) => factor?.definedBy(Scaled));
  if (!left || !right) return;
  const reason = whyArithmetic(dot, [left, right], target);
  if (reason) {
    note(dot, `this product's scales are applied by arithmetic, since ${reason}`);
    return;
  }
  const [a, b] = [left, right].map(({ codes }) => inPlace(codes, dot));
  const builder = Builder.before(dot);
  dot.setOperands(
    [a, transposed(builder, b), dot.accumulator, left.scales, transposed(builder, right.scales)],
    [1, 1, 1, 0, 1, 1],
  );
}

export const chooseScaled: ProgramPass = {
  name: "choose-scaled",
  run(program, { target }) {
    const all = program.findAll(Scaled);
    if (all.length === 0) return;
    for (const dot of program.findAll(Dot)) choose(dot, target);
    for (const scaled of all) scaled.replaceWith(scaled.meaning);
    eliminateDeadCode(program);
  },
};
