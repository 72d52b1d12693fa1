/**
 * The bulk engine moves rows of 16 bytes or more, and a tile of scales may have rows of 2. Memory gives whole sectors anyway, so a
 * pipelined copy of such a tile takes the aligned 16 bytes around each row, and its readers skip to their part.
 */
import { arithmetic, Builder, type IntegerFacts, type Value } from "@core/ir";
import { isZeroFill } from "../../analysis/copy-engines.ts";
import { accessOf, analyseWindows, globalRun } from "../../analysis/windows.ts";
import { Copy, type CopyOp, Load, Window, windowOf } from "../../ir/block/memory.ts";
import { pipelineAround } from "../../ir/block/pipelining.ts";
import { describeTensor, factsOf } from "../../ir/block/program.ts";
import { SharedType, sharedType, WindowType } from "../../ir/block/types.ts";
import { freshWindow, isWhole } from "../../ir/block/windows.ts";
import type { ProgramPass } from "../../target/compilation.ts";
import type { BulkCopies } from "../../target/target.ts";

function widen(copy: CopyOp, { globalAlignment }: BulkCopies, facts: IntegerFacts): void {
  const [source, target] = [windowOf(copy.source), windowOf(copy.target)];
  const { element, shape, layout } = sharedType(target.base);
  const { unitAxis = -1, alignment } = describeTensor(source.base).facts ?? {};
  const { axis, run } = globalRun(source);
  const width = (8 * globalAlignment) / element.bits;
  const isNarrow =
    source.axes[axis] === unitAxis && shape[axis] === run && run < width && alignment === globalAlignment;
  const isPlain = isWhole(target) && `${target.axes}` === `${[...shape.keys()]}` && !layout && isZeroFill(copy.fill);
  if (!isNarrow || !isPlain || !accessOf(source).baseEdges || facts.of(source.origin[unitAxis]).least < 0) return;
  const windows = [...target.base.users];
  const readers = windows
    .flatMap(({ results }) => results.flatMap(({ users }) => [...users]))
    .filter((op) => op !== copy);
  const loads = readers.filter((op) => op.is(Load));
  const follows = (load: (typeof loads)[number]): boolean => {
    const beside = load.ancestorIn(copy.region);
    return beside !== undefined && copy.precedes(beside);
  };
  if (!windows.every((op) => op.is(Window)) || loads.length < readers.length || !loads.every(follows)) return;

  const builder = Builder.before(copy);
  const { div, mul, rem } = arithmetic(builder);
  const [first, wide] = [source.origin[unitAxis], shape.with(axis, width)];
  const skipped = rem(first, width).named("skipped");
  // Where the narrow tile was proved to lie inside, the wide one does too, since the tensor's rows are aligned.
  const origin = source.origin.with(unitAxis, mul(div(first, width), width));
  const { sizes } = describeTensor(source.base);
  const asValue = (size: Value | number): Value =>
    typeof size === "number" ? arithmetic(builder).number(size, first.type) : size;
  const edges = {
    start: source.start.with(unitAxis, asValue(0)),
    end: source.end.with(unitAxis, asValue(sizes[unitAxis])),
  };
  const from = builder.value(
    Window,
    { base: source.base, origin, ...edges, axes: source.axes },
    new WindowType(element, wide),
  );
  const to = freshWindow(builder, new SharedType(element, wide), target.base.name);
  copy.setOperands([from, to]);
  for (const load of loads) {
    const [window, before] = [windowOf(load.window), Builder.before(load)];
    const { add, max, min } = arithmetic(before);
    const moved = (list: readonly Value[], clip = (at: Value): Value => at): Value[] =>
      list.with(axis, add(clip(list[axis]), skipped));
    const fields = {
      ...{ base: windowOf(to).base, axes: window.axes, origin: moved(window.origin) },
      ...{ start: moved(window.start, (at) => max(at, 0)), end: moved(window.end, (at) => min(at, run)) },
    };
    load.setOperand(0, before.value(Window, fields, window.result.type));
  }
}

export const widenNarrowCopies: ProgramPass = {
  name: "widen-narrow-copies",
  run(program, { target: { bulkCopies } }) {
    if (!bulkCopies) return;
    analyseWindows(program);
    const facts = factsOf(program);
    for (const copy of program.findAll(Copy)) if (!copy.barrier && pipelineAround(copy)) widen(copy, bulkCopies, facts);
  },
};
