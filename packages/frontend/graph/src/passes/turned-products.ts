/**
 * A layer that mixes tokens transposes its input, multiplies that by weights, and transposes the result back. With the weights on the
 * left it transposes nothing:  xᵀ · w = (wᵀ · x)ᵀ
 */
import type { Builder, Operation, Value } from "@core/ir";
import { Matmul, type MatmulOp, View } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { beforeReshapes, broadcast, isReshape, permuted, reshaped } from "../dialect/views.ts";
import { provesAtMost } from "../sizes/bounds.ts";
import { productOf } from "../sizes/size.ts";

/** A tensor core's tile is no narrower. */
const fewestRows = 64;

/** Whether it is a view of matrices, each of whose columns lies together. */
const transposes = (op: Operation | undefined): boolean =>
  op?.is(View) === true && op.strides.at(-2) === 1 && !op.strides.includes(0, -1) && !isReshape(op);

const isByWeights = (op: Operation, fixed: ReadonlySet<Value>): op is MatmulOp =>
  op.is(Matmul) && fixed.has(op.b) && !fixed.has(op.a) && arrayType(op.b).shape.length === 2;

/** Whether all that follows from a value, through arithmetic and more such products, is soon transposed. */
function isTurnedBack(value: Value, fixed: ReadonlySet<Value>): boolean {
  const reached = new Set([value]);
  for (const { users } of reached) {
    for (const user of [...users].filter((op) => !transposes(op))) {
      if (!(user.definition.elementwise || isReshape(user) || isByWeights(user, fixed))) return false;
      reached.add(user.result);
    }
  }
  return true;
}

/** A view of the turned product that stands for the op's result, if it is such a layer's. */
export function turnedProduct(builder: Builder, op: Operation, fixed: ReadonlySet<Value>): Value | undefined {
  if (!isByWeights(op, fixed)) return undefined;
  const left = beforeReshapes(op.a);
  const { shape } = arrayType(left);
  const [batches, [rows, depth]] = [productOf(shape.slice(0, -2)), shape.slice(-2)];
  const [terms, columns] = arrayType(op.b).shape;
  if (!transposes(left.producer) || batches === 1 || depth !== terms || !provesAtMost(fewestRows, rows))
    return undefined;
  if (!isTurnedBack(op.result, fixed)) return undefined;
  const a = broadcast(builder, permuted(builder, op.b, [1, 0]), [batches, columns, depth]);
  const b = permuted(builder, reshaped(builder, left, [batches, rows, depth]), [0, 2, 1]);
  return permuted(builder, builder.value(Matmul, { a, b }), [0, 2, 1]);
}
