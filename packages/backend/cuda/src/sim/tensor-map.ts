/** A tensor map, as cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col makes one: no interleave, and zeros as the fill. */
import type { GlobalTensor } from "@backend/cpu";
import type { Im2col } from "@core/runtime";
import { chunkBytes, swizzle } from "./swizzle.ts";

/** The attributes of a `thread.descriptor`. Axes run from the innermost. */
export interface Tiling {
  readonly axes: readonly number[];
  readonly box: readonly number[];
  readonly swizzleBytes: number;
  readonly im2col?: Im2col;
}

type Requirement = readonly [holds: boolean, message: string];

function walkRequirements({ lower, upper, steps }: Im2col, sides: readonly number[]): Requirement[] {
  return [
    [sides.length === 2, "images must have 4 axes"],
    [[...lower, ...upper].every((at) => at >= -128 && at <= 127), "each corner must lie within -128 to 127"],
    [sides.every((side, axis) => lower[axis] < side + upper[axis]), "the corners must enclose a pixel"],
    [steps.every((step) => step >= 1 && step <= 8), "each step must be 1 to 8"],
  ];
}

/** The first of the driver's requirements that the map breaks. */
export function checkTensorMap(
  { axes, box, swizzleBytes, im2col }: Tiling,
  { tensor, origin }: GlobalTensor,
): string | false {
  const { shape, strides } = tensor;
  const width = tensor.dtype.bits / 8;
  const rowBytes = box[0] * width;
  // An axis of length 1 is never stepped along, and the device gives the driver a harmless stride for it.
  const steps = axes.map((axis) => (shape[axis] > 1 ? strides[axis] * width : undefined));
  const isGoodStep = (step = 0): boolean => step >= 0 && step % chunkBytes === 0 && step < 2 ** 40;
  const requirements: readonly Requirement[] = [
    [axes.length >= 1 && axes.length <= 5, "it must have 1 to 5 axes"],
    [
      box.length === (im2col ? 2 : axes.length) && `${axes.toSorted()}` === `${[...shape.keys()]}`,
      "it must name each axis once",
    ],
    [tensor.size > 0, "the tensor must not be empty"],
    [origin % chunkBytes === 0, "the tensor's address must be a multiple of 16"],
    [(steps[0] ?? width) === width, "the innermost axis must have unit stride"],
    [steps.slice(1).every((step) => isGoodStep(step)), "each stride must be a multiple of 16 bytes"],
    [box.every((side) => side >= 1 && side <= 256), "each side of the box must be 1 to 256"],
    [rowBytes % chunkBytes === 0, "the box's rows must be a multiple of 16 bytes"],
    // The driver also takes shorter rows, but the manual does not say how those lie in shared memory.
    [swizzleBytes === 0 || rowBytes === swizzleBytes, "the box's rows must be as long as the swizzle's span"],
    ...(im2col
      ? walkRequirements(
          im2col,
          axes.slice(1, -1).map((axis) => shape[axis]),
        )
      : []),
  ];
  return requirements.find(([holds]) => !holds)?.[1] ?? false;
}

export const boxBytes = ({ box }: Tiling, { tensor }: GlobalTensor): number =>
  box.reduce((bytes, side) => bytes * side, tensor.dtype.bits / 8);

/** `inside` is how many of the chunk's first bytes are within the tensor. With none, `global` means nothing. */
export type ChunkVisitor = (shared: number, global: number, inside: number) => void;

/** Why a load in im2col mode cannot start there, if it cannot. */
export function checkWalkStart(
  { axes, im2col }: Tiling,
  { tensor }: GlobalTensor,
  coordinates: readonly number[],
): string | false {
  const isBetweenCorners = (lower: number, axis: number): boolean =>
    coordinates[1 + axis] >= lower && coordinates[1 + axis] < tensor.shape[axes[1 + axis]] + (im2col?.upper[axis] ?? 0);
  if (im2col && !im2col.lower.every(isBetweenCorners)) return "a walk over pixels must start between its corners";
  return coordinates.slice(axes.length).some((offset) => offset < 0 || offset > 255) && "an offset must be 0 to 255";
}

/** The coordinates of each row of a box, but for the innermost. */
function* rowsOf(
  { axes, box, im2col }: Tiling,
  shape: readonly number[],
  coordinates: readonly number[],
): Generator<number[]> {
  const at = coordinates.slice(1, axes.length);
  const [offsets, rows] = [coordinates.slice(axes.length), box.slice(1).reduce((count, side) => count * side, 1)];
  // A tile goes back to its own start. A walk goes back to its lower corner, and on from image to image.
  const firsts = im2col?.lower ?? [...at];
  const ends = firsts.map((first, axis) =>
    im2col ? shape[axes[axis + 1]] + im2col.upper[axis] : first + box[axis + 1],
  );
  for (let row = 0; row < rows; row++) {
    yield at.map((coordinate, axis) => coordinate + (offsets[axis] ?? 0));
    for (let axis = 0; axis < at.length; axis++) {
      at[axis] += im2col?.steps[axis] ?? 1;
      if (at[axis] < (ends[axis] ?? Infinity)) break;
      at[axis] = firsts[axis];
    }
  }
}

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
  let shared = address;
  for (const row of rowsOf(tiling, shape, coordinates)) {
    const isInside = row.every((coordinate, at) => coordinate >= 0 && coordinate < shape[axes[at + 1]]);
    const global = row.reduce((sum, coordinate, at) => sum + coordinate * strides[axes[at + 1]] * width, source.origin);
    for (let byte = 0; byte < rowBytes; byte += chunkBytes) {
      const along = firstByte + byte;
      const inside = isInside && along >= 0 ? Math.max(0, Math.min(chunkBytes, extentBytes - along)) : 0;
      visit(swizzle(shared + byte, swizzleBytes), global + along, inside);
    }
    shared += rowBytes;
  }
}
