import { type DType, i64, Refusal, type Value } from "@core/ir";
import { checkWords, formatShape, sizeLimit } from "@core/runtime";
import { Check, type KernelOp } from "../dialect/ops.ts";
import { type ArrayType, arrayType } from "../dialect/types.ts";
import { exampleOf, isAtMost } from "../sizes/decisions.ts";
import type { IndexMap } from "../sizes/shape.ts";
import { ceilDiv, type Size, times } from "../sizes/size.ts";

/** A tensor that a kernel's program takes: a view of one of the kernel's buffers or, counted after those, of what it writes, and then the words of a check. */
export interface KernelArgument extends IndexMap {
  readonly slot: number;
  readonly dtype: DType;
}

/** The widest access of any target. */
const paddingBytes = 16;

/** Every buffer has room to end on a whole vector, so that the compiler may take it as aligned. */
const paddedSize = ({ size, element }: ArrayType): Size => {
  const vector = (paddingBytes * 8) / element.bits;
  return times(ceilDiv(size, vector), vector);
};

export const bytesOf = (type: ArrayType): Size =>
  times(ceilDiv(type.size, (paddingBytes * 8) / type.element.bits), paddingBytes);

export const flatArgument = (slot: number, type: ArrayType): KernelArgument => ({
  slot,
  dtype: type.element,
  shape: [paddedSize(type)],
  strides: [1],
  offset: 0,
});

/** A kernel's checks, by their results. */
export const checksIn = (kernel: KernelOp): Value[] => kernel.findAll(Check).map(({ result }) => result);

/** Each check has words of its own. Their slots follow those of the results and of any scratch. */
export const checkArguments = (kernel: KernelOp, scratchCount = 0): KernelArgument[] =>
  checksIn(kernel).map((_, at) => ({
    slot: kernel.buffers.length + kernel.results.length + scratchCount + at,
    dtype: i64,
    shape: [checkWords.count],
    strides: [1],
    offset: 0,
  }));

export const roleOf = ({ buffers, results }: KernelOp, { slot }: KernelArgument): "input" | "output" | "inout" =>
  slot < buffers.length ? "input" : slot < buffers.length + results.length ? "output" : "inout";

/** A kernel takes a buffer as one axis. An array that is only computed inside one may be larger. */
export function checkFits(buffer: Value): void {
  const type = arrayType(buffer);
  if (isAtMost(paddedSize(type), sizeLimit)) return;
  const array = `${buffer.name ? `${JSON.stringify(buffer.name)}, ` : ""}${type.element.name}${formatShape(type.shape.map(exampleOf))}`;
  throw new Refusal(`an array of 2³¹ elements or more would be in memory whole: ${array}`, {
    location: buffer.producer?.location,
    notes: ["run the model on smaller batches; a kernel's own tensors may be larger"],
  });
}
