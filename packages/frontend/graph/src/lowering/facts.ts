/** What a kernel may assume of a tensor whose sizes are free. It says what `factsOf` does of numbers. */
import { factsOf, narrowBytes, narrowLimit, type TensorFacts } from "@core/runtime";
import { isAtMost, isBelow, isMultiple } from "../sizes/decisions.ts";
import { evaluated, isLong, reachOf } from "../sizes/shape.ts";
import { contentOf, isNumber, minus, plus, times } from "../sizes/size.ts";
import type { KernelArgument } from "./kernel-argument.ts";

const vectorBytes = 16;

/** Rows of whole vectors get a kernel of their own. All others share one, which assumes only what always holds. */
function alignmentOf({ shape, strides, offset }: KernelArgument, unitAxis: number, width: number): number {
  const steps = strides.filter((_, axis) => axis !== unitAxis && isLong(shape[axis]));
  if (unitAxis < 0 || steps.some((stride) => isBelow(stride, 1))) return width;
  const lengths = [offset, shape[unitAxis], ...steps];
  if (lengths.every((length) => isMultiple(length, vectorBytes / width))) return vectorBytes;
  let alignment = vectorBytes;
  while (lengths.some((length) => (contentOf(length) * width) % alignment !== 0)) alignment /= 2;
  return alignment;
}

export function factsFor(argument: KernelArgument): TensorFacts {
  const { shape, strides, offset, dtype } = argument;
  const width = dtype.bits / 8;
  if ([...shape, ...strides, offset].every(isNumber)) return factsOf(evaluated(argument), width);
  const longUnitAxis = strides.findLastIndex((stride, axis) => stride === 1 && isLong(shape[axis]));
  const unitAxis = longUnitAxis >= 0 ? longUnitAxis : strides.lastIndexOf(1);
  const [first, last] = reachOf(argument);
  const span = minus(last, first);
  const long = !shape.every((extent) => isAtMost(extent, narrowLimit));
  const wide = long || !isAtMost(span, narrowLimit) || !isAtMost(times(plus(span, 1), width), narrowBytes);
  return { unitAxis, alignment: alignmentOf(argument, unitAxis, width), wide, ...(long && { long }) };
}

/** The same, and the strides that never change, so that a kernel's addresses differ by constants. That of an axis of one element says nothing. */
export function factsWithStrides(argument: KernelArgument): TensorFacts {
  const { shape, strides } = argument;
  const fixed = strides.map((stride, axis) => (isNumber(stride) && stride > 1 && isLong(shape[axis]) ? stride : 0));
  return { ...factsFor(argument), ...(fixed.some(Boolean) && { strides: fixed }) };
}
