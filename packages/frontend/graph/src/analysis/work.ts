/** The least that a kernel of fixed sizes must move and multiply. */
import { elementOf, type Operation, type Value } from "@core/ir";
import { Attend, Convolution, Gather, isProduct, type KernelOp, Scatter } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { pinned } from "../sizes/decisions.ts";
import { productOf } from "../sizes/size.ts";
import { isFree } from "./reads.ts";

export interface Work {
  readonly bytes: number;
  readonly flops: number;
  /** The width of the products' factors. */
  readonly bits: number;
}

const sizeOf = (value: Value): number => pinned(arrayType(value).size);

/** A slice, a gather and a scatter each touch only a part. */
function elementsRead(value: Value): number {
  const readBy = (user: Operation): number => {
    if (user.is(Gather) && user.table === value) return sizeOf(user.result);
    if (user.is(Scatter) && user.table === value) return 0;
    return isFree(user) ? elementsRead(user.result) : sizeOf(value);
  };
  return Math.min(
    sizeOf(value),
    [...value.users].reduce((total, user) => total + readBy(user), 0),
  );
}

function flopsOf(product: Operation): number {
  const { shape } = arrayType(product.operands[1]);
  return (
    2 * sizeOf(product.result) * pinned(product.is(Convolution) ? productOf(shape.slice(1)) : shape[shape.length - 2])
  );
}

/** Every key of an attention counts, but those that causality hides. */
export function workOf({ body }: KernelOp): Work {
  const products = body.operations.filter(isProduct);
  const written = body.terminator.operands.map((result) => result.definedBy(Scatter)?.updates ?? result);
  const bits = [
    ...body.arguments.map((buffer) => elementsRead(buffer) * elementOf(buffer.type).bits),
    ...written.map((result) => sizeOf(result) * elementOf(result.type).bits),
  ];
  const causal = body.operations.filter((op) => op.is(Attend)).find((op) => op.causal);
  const [rows, keys] = causal ? arrayType(causal.scores).shape.slice(-2).map(pinned) : [0, 1];
  return {
    bytes: bits.reduce((total, each) => total + each) / 8,
    flops: (1 - rows / keys / 2) * products.reduce((total, product) => total + flopsOf(product), 0),
    bits: products.length > 0 ? elementOf(products[0].operands[1].type).bits : 16,
  };
}
