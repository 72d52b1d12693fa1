/** The least time in which a card could do a piece of work. */

export interface Work {
  readonly bytes: number;
  readonly flops: number;
  /** The width of the products' factors. */
  readonly bits: 8 | 16;
}

interface Card {
  readonly bytesPerSecond: number;
  readonly flopsPerSecond: Readonly<Record<Work["bits"], number>>;
}

const hopper = { 8: 1978.9e12, 16: 989.4e12 };

/**
 * The SXM boards, by the driver's names. These are NVIDIA's stated figures, with the tensor cores' dense rates, as
 * glennklockwood.com/garden/processors/h100 lists them. The H200 is the same chip with faster memory.
 */
const cards: Readonly<Record<string, Card>> = {
  "NVIDIA H100 80GB HBM3": { bytesPerSecond: 3.35e12, flopsPerSecond: hopper },
  "NVIDIA H200": { bytesPerSecond: 4.8e12, flopsPerSecond: hopper },
};

/** In milliseconds, or undefined for a card that is not listed. */
export function floorOf({ bytes, flops, bits }: Work, cardName = ""): number | undefined {
  const card = cards[cardName];
  return card && 1e3 * Math.max(bytes / card.bytesPerSecond, flops / card.flopsPerSecond[bits]);
}
