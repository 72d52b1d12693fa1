/** How wgmma finds a matrix in shared memory (PTX ISA, "Matrix Descriptor Format" and "Canonical Layouts"). */
import { chunkBytes, swizzle } from "./swizzle.ts";

/** All in bytes. */
export interface MatrixDescriptor {
  readonly start: number;
  readonly leadingOffset: number;
  readonly strideOffset: number;
  readonly swizzleBytes: number;
}

/** The field of bits 13..0 for an address, of which it keeps bits 17..4. */
export const encodeAddress = (address: number): number => (address & 0x3ffff) >> 4;

const [startField, leadingField, strideField, swizzleField] = [0n, 16n, 32n, 62n];
const modelledBits =
  (0x3fffn << startField) | (0x3fffn << leadingField) | (0x3fffn << strideField) | (3n << swizzleField);

/** Undefined if a reserved bit is set, or the base offset in bits 51..49, which patterns that start aligned never need. */
export function decodeDescriptor(bits: bigint): MatrixDescriptor | undefined {
  if (bits & ~modelledBits) return undefined;
  const bytes = (field: bigint): number => Number((bits >> field) & 0x3fffn) << 4;
  return {
    start: bytes(startField),
    leadingOffset: bytes(leadingField),
    strideOffset: bytes(strideField),
    swizzleBytes: [0, 128, 64, 32][Number(bits >> swizzleField)],
  };
}

/**
 * The address of the 16-byte chunk that starts at element (`mn`, `k`), counted in units of 16 bits, which suits a K-major
 * matrix of any type. A chunk runs along K in a K-major matrix, and else along M or N. In the manual's notation, with T
 * the 8 elements of a chunk and S the swizzle's span in chunks, (MN, K) maps to an offset by:
 *
 *   K-major,  no swizzle   ((8, m), (T, 2))    : ((T, stride), (1, leading))
 *   K-major,  swizzled     ((8, m), (T, 2))    : ((S·T, stride), (1, T))
 *   MN-major, no swizzle   ((T, 1, m), (8, 2)) : ((1, T, stride), (T, leading))
 *   MN-major, swizzled     ((T, S, m), (8, 2)) : ((1, T, leading), (S·T, stride))
 */
export function chunkAddress(matrix: MatrixDescriptor, isKMajor: boolean, mn: number, k: number): number {
  const { start, leadingOffset: leading, strideOffset: stride, swizzleBytes: span } = matrix;
  if (span === 0) return start + ((isKMajor ? mn : k) & 7) * chunkBytes + (mn >> 3) * stride + (k >> 3) * leading;
  const offset = isKMajor
    ? (mn & 7) * span + (mn >> 3) * stride + 2 * k
    : ((2 * mn) % span) + Math.floor((2 * mn) / span) * leading + (k & 7) * span + (k >> 3) * stride;
  return swizzle(start + offset, span);
}
