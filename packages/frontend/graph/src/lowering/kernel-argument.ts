import { type DType, i64, Refusal, type Value } from "@core/ir";
import { checkWords, formatShape, type Storage, type Strided, sizeLimit, Tensor } from "@core/runtime";
import { Check, type KernelOp } from "../dialect/ops.ts";
import { type ArrayType, arrayType } from "../dialect/types.ts";

/** A tensor that a kernel's program takes: a view of one of the kernel's buffers or, counted after those, of what it writes, and then the words of a check. */
export interface KernelArgument extends Strided {
  readonly slot: number;
  readonly dtype: DType;
}

/** The widest access of any target. */
const paddingBytes = 16;

/** Every buffer has room to end on a whole vector, so that the compiler may take it as aligned. */
export const bytesOf = ({ size, element }: ArrayType): number =>
  Math.ceil((size * element.bits) / 8 / paddingBytes) * paddingBytes;

export const flatArgument = (slot: number, type: ArrayType): KernelArgument => ({
  slot,
  dtype: type.element,
  shape: [(bytesOf(type) * 8) / type.element.bits],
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
  if (flatArgument(0, type).shape[0] <= sizeLimit) return;
  const array = `${buffer.name ? `${JSON.stringify(buffer.name)}, ` : ""}${type.element.name}${formatShape(type.shape)}`;
  throw new Refusal(`an array of 2³¹ elements or more would be in memory whole: ${array}`, {
    location: buffer.producer?.location,
    notes: ["run the model on smaller batches; a kernel's own tensors may be larger"],
  });
}

/** Where a buffer starts. The offset is in bytes. */
export interface Place {
  readonly storage: Storage;
  readonly offset: number;
}

export const tensorsFor = (args: readonly KernelArgument[], places: readonly Place[]): Tensor[] =>
  args.map(
    ({ slot, dtype, shape, strides, offset }) =>
      new Tensor(places[slot].storage, dtype, shape, strides, (places[slot].offset * 8) / dtype.bits + offset),
  );
