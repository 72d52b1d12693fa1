/** Whether views share memory. Each test errs toward "yes", but is exact on views made by slicing and permuting. */

import { u8 } from "@core/ir";
import { bytesFor, elementBytes } from "./elements.ts";
import { footprint, inStorageOrder } from "./strides.ts";
import type { Tensor } from "./tensor.ts";

/** Whether two coordinates may name one element. They cannot if each axis steps over all that the finer ones reach. */
export function overlapsItself(tensor: Tensor): boolean {
  if (tensor.size === 0) return false;
  const { shape, strides } = inStorageOrder(tensor);
  let reach = 0;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] > 1 && Math.abs(strides[axis]) <= reach) return true;
    reach += (shape[axis] - 1) * Math.abs(strides[axis]);
  }
  return false;
}

type Viewed = Pick<Tensor, "storage" | "dtype" | "shape" | "strides" | "offset" | "size">;

/** Packed elements are contiguous, and so are a list of bytes. */
function bytesOf(view: Viewed): Viewed {
  const { storage, dtype, offset } = view;
  const size = bytesFor(dtype, view.size);
  return dtype.bits >= 8
    ? view
    : { storage, dtype: u8, shape: [size], strides: [1], offset: offset * elementBytes(dtype), size };
}

/**
 * Comparing address ranges is not enough: the left and right halves of a matrix interleave, and share nothing.
 *
 * Count up from the first byte of `a`, and down from the last byte of `b`. They meet if Σ stride·x, over the axes of
 * both and with each x inside its axis, can equal the distance between those two bytes.
 */
export function overlap(a: Viewed, b: Viewed): boolean {
  if (a.storage !== b.storage || a.size === 0 || b.size === 0) return false;
  if (a === b) return true;
  if (a.dtype.bits < 8 || b.dtype.bits < 8) return overlap(bytesOf(a), bytesOf(b));
  const stepsByStride = new Map<number, number>();
  const addAxis = (stride: number, extent: number): void => {
    if (stride > 0) stepsByStride.set(stride, (stepsByStride.get(stride) ?? 0) + extent - 1);
  };
  for (const { dtype, shape, strides } of [a, b]) {
    addAxis(1, elementBytes(dtype));
    for (const [axis, extent] of shape.entries()) addAxis(Math.abs(strides[axis]) * elementBytes(dtype), extent);
  }
  const distance = footprint(b).end * elementBytes(b.dtype) - 1 - footprint(a).start * elementBytes(a.dtype);
  const terms = [...stepsByStride].sort(([left], [right]) => right - left);
  return canSumTo(distance, terms);
}

/** The problem is NP-hard, so the search gives up, and says "yes", after this many tries. */
const searchLimit = 100_000;

function canSumTo(total: number, terms: readonly (readonly [stride: number, steps: number])[]): boolean {
  let tries = 0;
  const search = (index: number, rest: number, reach: number): boolean => {
    if (index === terms.length) return rest === 0;
    const [stride, steps] = terms[index];
    const finerReach = reach - stride * steps;
    const most = Math.min(steps, Math.floor(rest / stride));
    for (let step = Math.max(0, Math.ceil((rest - finerReach) / stride)); step <= most; step++) {
      if (++tries > searchLimit || search(index + 1, rest - step * stride, finerReach)) return true;
    }
    return false;
  };
  const reach = terms.reduce((sum, [stride, steps]) => sum + stride * steps, 0);
  return search(0, total, reach);
}
