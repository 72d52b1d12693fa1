/**
 * The swizzle of TMA and wgmma (PTX ISA, "Swizzling Modes"). It acts on the shared-memory address itself: the bits that
 * count 16-byte chunks within the span are flipped by as many bits from bit 7 up.
 *
 *   128 bytes:  bits 6..4 ^= bits 9..7       64 bytes:  bits 5..4 ^= bits 8..7       32 bytes:  bit 4 ^= bit 7
 */
export const swizzle = (address: number, spanBytes: number): number =>
  spanBytes === 0 ? address : address ^ ((address >> 3) & (spanBytes - chunkBytes));

/** What a swizzle keeps together. */
export const chunkBytes = 16;
