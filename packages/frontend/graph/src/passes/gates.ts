/**
 * A gate and its value may come from one product, as the two halves of its columns. As two products they share a kernel, and meet in its
 * registers:  f((x · w)[:, :n]) · (x · w)[:, n:]  →  f(x · w[:, :n]) · (x · w[:, n:])
 */
import { Builder, type Operation, type Value } from "@core/ir";
import { Matmul, type MatmulOp, View, type ViewOp } from "../dialect/ops.ts";
import { Position } from "../dialect/position.ts";
import { arrayType, sizeOfArray } from "../dialect/types.ts";
import { isReshape, mapOf, reshaped, sliced, throughMap } from "../dialect/views.ts";
import { isNumber, type Size, times } from "../sizes/size.ts";
import { applied } from "./simplify.ts";

function elementwiseFrom(source: Value): Set<Value> {
  const reached = new Set([source]);
  for (const { users } of reached)
    for (const user of users) if (user.definition.elementwise || isReshape(user)) reached.add(user.result);
  return reached;
}

export function meetAgain([first, second, ...others]: readonly Operation[]): boolean {
  const fromFirst = elementwiseFrom(first.result);
  return others.length === 0 && [...elementwiseFrom(second.result)].some((value) => fromFirst.has(value));
}

/** The column at which a view starts, if it takes one half of each row of its source. */
function halfTakenBy(view: ViewOp, rows: Size, half: number): number | undefined {
  const [row, column] = [Position.variable("row", rows), Position.variable("column", half)];
  const { key } = throughMap(mapOf(view), row.times(half).plus(column));
  const takes = (start: number): boolean =>
    row
      .times(2 * half)
      .plus(column)
      .plus(start).key === key;
  return sizeOfArray(view.result) === times(rows, half) ? [0, half].find(takes) : undefined;
}

/** Of a product by a matrix of weights. The fixed values must stand before all else. */
export function splitGate(product: MatmulOp, fixed: ReadonlySet<Value>): void {
  const [rows, columns] = arrayType(product.result).shape;
  if (!isNumber(columns) || columns % 2 !== 0) return;
  // What is done to the whole first, such as adding a bias.
  const steps: Operation[] = [];
  let whole = product.result;
  while (whole.hasOneUse) {
    const [[user], given] = [whole.users, whole];
    const isOwn = user.definition.elementwise && user.operands.every((each) => each === given || fixed.has(each));
    if (!isOwn && !isReshape(user)) return;
    steps.push(user);
    whole = user.result;
  }
  const views = [...whole.users].filter((user) => user.is(View));
  const starts = views.flatMap((view) => halfTakenBy(view, rows, columns / 2) ?? []);
  if (whole.users.size !== 2 || new Set(starts).size !== 2 || !meetAgain(views)) return;
  const builder = Builder.before(product);
  for (const [at, view] of views.entries()) {
    const halfOf = (value: Value, height: Size): Value =>
      sliced(builder, reshaped(builder, value, [height, columns]), 1, starts[at], columns / 2);
    let part = builder.value(Matmul, { a: product.a, b: halfOf(product.b, arrayType(product.b).shape[0]) });
    for (const step of steps.filter((op) => !op.is(View)))
      part = applied(
        builder,
        step,
        step.operands.map((operand) => (fixed.has(operand) ? halfOf(operand, rows) : part)),
      );
    view.replaceWith(reshaped(builder, part, arrayType(view.result).shape));
  }
}
