/**
 * Where the buffers between a model's kernels lie in one arena. They are placed once, for large sizes: the largest first, each at
 * the lowest offset that is free for as long as it lives. Every shape then keeps that order, and has only sums left to do.
 */
import { sizeClassOf } from "@core/runtime";
import { isNumber, magnitudeOf, type Size } from "../sizes/size.ts";

/** A line of the cache, and more than any copy engine asks for. */
const bufferAlignment = 256;
const aligned = (bytes: number): number => Math.ceil(bytes / bufferAlignment) * bufferAlignment;

/** A buffer, and the first and the last step that need it. */
export interface Lease<Buffer> {
  readonly buffer: Buffer;
  readonly bytes: Size;
  readonly born: number;
  readonly dies: number;
}

export interface Stacked {
  readonly bytes: Size;
  /**
   * The buffers that must end before this one starts, by their places in the arena's list, where they come before it. Those that
   * another of them lies above are left out.
   */
  readonly above: readonly number[];
}

export function stack<Buffer>(leases: readonly Lease<Buffer>[]): (Lease<Buffer> & Stacked)[] {
  const sized = leases.map((lease) => ({ lease, length: aligned(magnitudeOf(lease.bytes)), offset: 0 }));
  const overlap = (a: Lease<Buffer>, b: Lease<Buffer>): boolean => a.born <= b.dies && b.born <= a.dies;
  const placed: typeof sized = [];
  for (const next of sized.sort((a, b) => b.length - a.length)) {
    const rivals = placed.filter(({ lease }) => overlap(lease, next.lease));
    for (const { offset, length } of rivals.sort((a, b) => a.offset - b.offset))
      if (next.offset + next.length > offset) next.offset = Math.max(next.offset, offset + length);
    placed.push(next);
  }
  const order = placed.sort((a, b) => a.offset - b.offset).map(({ lease }) => lease);
  const stacked: (Lease<Buffer> & Stacked)[] = [];
  for (const lease of order) {
    const lower = stacked.flatMap((other, place) => (overlap(other, lease) ? place : []));
    const implied = new Set(lower.flatMap((place) => stacked[place].above));
    stacked.push({ ...lease, above: lower.filter((place) => !implied.has(place)) });
  }
  return stacked;
}

/** The room that a buffer gets. While a decoder's cache grows, the buffers above it mostly stay where they are. */
export const roomFor = (bytes: Size, of: (size: Size) => number): number =>
  aligned(isNumber(bytes) ? bytes : sizeClassOf(of(bytes)));

export function offsetsIn(arena: readonly Stacked[], of: (size: Size) => number): { offsets: number[]; bytes: number } {
  const [offsets, ends]: number[][] = [[], []];
  const rooms = new Map<Size, number>();
  let highest = 0;
  for (const { bytes, above } of arena) {
    let offset = 0;
    for (const lower of above) offset = Math.max(offset, ends[lower]);
    if (!rooms.has(bytes)) rooms.set(bytes, roomFor(bytes, of));
    const end = offset + (rooms.get(bytes) as number);
    offsets.push(offset);
    ends.push(end);
    highest = Math.max(highest, end);
  }
  return { offsets, bytes: highest };
}
