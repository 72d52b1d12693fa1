/** How wgmma and tcgen05.mma find a matrix in shared memory (PTX ISA, "Matrix Descriptor Format" and "Canonical Layouts"). */
import { type Cells, type Instruction, instruction, type Warp } from "@backend/cpu";
import * as cuda from "../instructions/ops.ts";
import type { Form } from "./fragments.ts";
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

/** Some rows of A, or the columns of B, in shared memory. */
export interface SharedOperand {
  readonly isKMajor: boolean;
  /** The address of each chunk. K-major, a line has `across` in a row; otherwise each 8 lines have one for each K. */
  readonly chunks: Int32Array;
}

/** `version` is the bits that the instruction's own descriptors have besides. */
export function locateOperand(
  warp: Warp,
  cell: number,
  isKMajor: boolean,
  first: number,
  lines: number,
  { across = 2, version = 0n } = {},
): SharedOperand {
  const bits = warp.agreed(warp.registers.u64, cell, "a matrix descriptor");
  const matrix =
    decodeDescriptor(bits ^ version) ??
    warp.fault("illegal", `the matrix descriptor 0x${bits.toString(16)} has a base offset or a reserved bit`);
  const chunks = new Int32Array(across * lines);
  for (let at = 0; at < chunks.length; at++) {
    const address = isKMajor
      ? chunkAddress(matrix, true, first + Math.floor(at / across), 8 * (at % across))
      : chunkAddress(matrix, false, first + 8 * Math.floor(at / (8 * across)), at % (8 * across));
    chunks[at] = warp.locate(warp.block.shared, address, chunkBytes, chunkBytes);
  }
  return { isKMajor, chunks };
}

export function gather(to: Float64Array, { isKMajor, chunks }: SharedOperand, form: Form, shared: Cells): void {
  const [bits, { depth, elementBytes, values, dropped }] = [shared[form.bits], form];
  const [length, step] = [chunkBytes / elementBytes, isKMajor ? 1 : depth];
  for (let at = 0; at < chunks.length; at++) {
    const first = isKMajor ? length * at : 8 * depth * Math.floor(at / depth) + (at % depth);
    const from = chunks[at] / elementBytes;
    for (let element = 0; element < length; element++)
      to[first + element * step] = values[bits[from + element] >>> dropped];
  }
}

export const describe: Instruction = instruction(cuda.MatrixDescriptor, (op, operands) => {
  const [addresses, result] = [operands.registers(op.address), operands.registers(op.result)];
  const [low, high] = [0n, 32n].map((shift) => Number(BigInt.asUintN(32, BigInt(op.bits) >> shift)));
  return (warp) => {
    const { i32, u32 } = warp.registers;
    for (const lane of warp.lanes) {
      const address = i32[addresses + lane];
      if (address % chunkBytes !== 0)
        warp.fault("misaligned", `a matrix starts at byte ${address}, off 16 bytes`, lane);
      u32[2 * (result + lane)] = low | encodeAddress(address);
      u32[2 * (result + lane) + 1] = high;
    }
  };
});
