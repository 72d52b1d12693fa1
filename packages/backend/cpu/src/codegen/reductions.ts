/** Reductions, folds and scans. */
import { arith, f32, type Operation, type OpOf, widened } from "@core/ir";
import { block, product } from "@dialect/gpu-layout";
import type { Context } from "./context.ts";
import { type Coordinate, cellOf, origin, textOf } from "./homes.ts";
import { denseHomeOf, eachElement, rangesOf } from "./loops.ts";
import { applied, cast, literal, valueType } from "./scalars.ts";
import { fillWith } from "./windows.ts";

const combiners = { add: arith.Add, mul: arith.Mul, min: arith.Min, max: arith.Max } as const;

export function emitReduce(context: Context, { source, kind, axis, result }: OpOf<typeof block.Reduce>): void {
  const [{ element, shape }, kept] = [block.tileType(source), block.tileType(result).shape];
  const [wide, home] = [widened(element), context.newHomeFor(result)];
  const totals = valueType(wide) === home.type ? home : context.newHome(wide, kept);
  const isAlongRows = product(shape.slice(axis + 1)) === 1;
  if (isAlongRows && shape[axis] > 1 && wide === f32 && kind !== "mul") {
    const known = context.locate(source);
    const total = (at: readonly Coordinate[], row: string): string =>
      `${cellOf(totals, at)} = ${kind}_of_row(${row}, ${shape[axis]});`;
    if (known?.type === "f32" && known.strides[axis] === 1)
      eachElement(context, rangesOf(kept), [], (_, at) => total(at, `&${cellOf(known, at)}`), { isOrdered: true });
    else {
      const { pointer } = context.newHome(f32, [shape[axis]]);
      eachElement(
        context,
        rangesOf(shape),
        [source],
        (elements, at) => `${pointer}[${textOf(at[axis])}] = ${elements.at(source, at).text};`,
        { after: (at) => total(at.with(axis, origin), pointer) },
      );
    }
  } else {
    fillWith(context, totals, product(kept), literal(block.identityOf(kind, wide), wide));
    eachElement(
      context,
      rangesOf(shape),
      [source],
      (elements, at) => {
        const total = cellOf(totals, at.with(axis, origin));
        return `${total} = ${applied(combiners[kind], wide, [total, elements.at(source, at).text])};`;
      },
      { isOrdered: isAlongRows },
    );
  }
  if (wide !== element || totals !== home)
    eachElement(
      context,
      rangesOf(kept),
      [],
      (_, at) => `${cellOf(home, at)} = ${cast(cellOf(totals, at), wide, element)};`,
    );
  context.homes.set(result, home);
}

/** From the first element of each row to its last. A fold keeps writing its one element, and so ends with the total. */
export function emitCombining(
  context: Context,
  op: block.FoldOp | block.ScanOp,
  emitScalar: (op: Operation) => void,
): void {
  const [{ sources, axis, combiner, results }, { writer }] = [op, context];
  const { shape } = block.tileType(sources[0]);
  const [outer, length, inner] = [product(shape.slice(0, axis)), shape[axis], product(shape.slice(axis + 1))];
  const givens = sources.map((source) => denseHomeOf(context, source));
  const homes = results.map((result) => context.newHomeFor(result));
  const from = `(row * ${length} + along) * ${inner} + column`;
  const to = op.is(block.Scan) ? from : `row * ${inner} + column`;
  const [left, right] = [0, 1].map(() => sources.map(() => writer.fresh()));
  for (const [at, name] of [...left, ...right].entries()) context.name(combiner.arguments[at], name);
  writer.line(`for (i64 row = 0; row < ${outer}; row++) for (i64 column = 0; column < ${inner}; column++) {`);
  for (const [at, { type }] of givens.entries()) writer.line(`${type} ${left[at]} = 0;`);
  writer.line(`for (i64 along = 0; along < ${length}; along++) {`);
  for (const [at, { type, pointer }] of givens.entries()) writer.line(`${type} ${right[at]} = ${pointer}[${from}];`);
  writer.line("if (along > 0) {");
  for (const step of combiner.operations.slice(0, -1)) emitScalar(step);
  const combined = combiner.terminator.operands.map((value, at) => writer.let(givens[at].type, context.nameOf(value)));
  for (const [at, name] of combined.entries()) writer.line(`${right[at]} = ${name};`);
  writer.line("}");
  for (const [at, { pointer }] of homes.entries()) writer.line(`${pointer}[${to}] = ${left[at]} = ${right[at]};`);
  writer.line("}}");
  for (const [at, result] of results.entries()) context.homes.set(result, homes[at]);
}
