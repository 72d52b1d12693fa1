/** A tiled tensor map, as cuTensorMapEncodeTiled makes one: no interleave, element strides of 1, and zeros as the fill. */
import type { GlobalTensor } from "@backend/cpu";
import { chunkBytes, swizzle } from "./swizzle.ts";

/** The attributes of a `thread.descriptor`. Axes run from the innermost. */
export interface Tiling {
  readonly axes: readonly number[];
  readonly box: readonly number[];
  readonly swizzleBytes: number;
}

/** The first of the driver's requirements that the map breaks. */
export function checkTensorMap({ axes, box, swizzleBytes }: Tiling, { tensor, origin }: GlobalTensor): string | false {
  const { shape, strides } = tensor;
  const width = tensor.dtype.bits / 8;
  const rowBytes = box[0] * width;
  // An axis of length 1 is never stepped along, and the device gives the driver a harmless stride for it.
  const steps = axes.map((axis) => (shape[axis] > 1 ? strides[axis] * width : undefined));
  const isGoodStep = (step = 0): boolean => step >= 0 && step % chunkBytes === 0 && step < 2 ** 40;
  const requirements: readonly (readonly [boolean, string])[] = [
    [axes.length >= 1 && axes.length <= 5, "it must have 1 to 5 axes"],
    [box.length === axes.length && `${axes.toSorted()}` === `${[...shape.keys()]}`, "it must name each axis once"],
    [tensor.size > 0, "the tensor must not be empty"],
    [origin % chunkBytes === 0, "the tensor's address must be a multiple of 16"],
    [(steps[0] ?? width) === width, "the innermost axis must have unit stride"],
    [steps.slice(1).every((step) => isGoodStep(step)), "each stride must be a multiple of 16 bytes"],
    [box.every((side) => side >= 1 && side <= 256), "each side of the box must be 1 to 256"],
    [rowBytes % chunkBytes === 0, "the box's rows must be a multiple of 16 bytes"],
    // The driver also takes shorter rows, but the manual does not say how those lie in shared memory.
    [swizzleBytes === 0 || rowBytes === swizzleBytes, "the box's rows must be as long as the swizzle's span"],
  ];
  return requirements.find(([holds]) => !holds)?.[1] ?? false;
}

export const boxBytes = ({ box }: Tiling, { tensor }: GlobalTensor): number =>
  box.reduce((bytes, side) => bytes * side, tensor.dtype.bits / 8);

/** `inside` is how many of the chunk's first bytes are within the tensor. With none, `global` means nothing. */
export type ChunkVisitor = (shared: number, global: number, inside: number) => void;

/** Visits each 16 bytes of the box whose first element is at `coordinates`, and which lies densely from `address` on. */
export function forEachChunk(
  tiling: Tiling,
  source: GlobalTensor,
  coordinates: readonly number[],
  address: number,
  visit: ChunkVisitor,
): void {
  const { axes, box, swizzleBytes } = tiling;
  const { shape, strides, dtype } = source.tensor;
  const width = dtype.bits / 8;
  const [rowBytes, firstByte, extentBytes] = [box[0] * width, coordinates[0] * width, shape[axes[0]] * width];
  const rows = boxBytes(tiling, source) / rowBytes;
  for (let row = 0; row < rows; row++) {
    let global = source.origin;
    let isInside = true;
    for (let side = 1, rest = row; side < axes.length; rest = Math.floor(rest / box[side++])) {
      const coordinate = coordinates[side] + (rest % box[side]);
      isInside &&= coordinate >= 0 && coordinate < shape[axes[side]];
      global += coordinate * strides[axes[side]] * width;
    }
    for (let byte = 0; byte < rowBytes; byte += chunkBytes) {
      const along = firstByte + byte;
      const inside = isInside && along >= 0 ? Math.max(0, Math.min(chunkBytes, extentBytes - along)) : 0;
      visit(swizzle(address + row * rowBytes + byte, swizzleBytes), global + along, inside);
    }
  }
}
