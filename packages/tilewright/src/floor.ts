/** The least time in which a card could do a piece of work. */
import { u8 } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import type { Work } from "@frontend/graph";

interface Card {
  readonly bytesPerSecond: number;
  /** By the width of the factors. */
  readonly flopsPerSecond: Readonly<Partial<Record<number, number>>>;
}

const hopper = { 8: 1978.9e12, 16: 989.4e12, 32: 494.7e12, 64: 66.9e12 };

/**
 * The SXM boards, by the driver's names. These are NVIDIA's stated figures, with the tensor cores' dense rates, as
 * glennklockwood.com/garden/processors/h100 lists them. The H200 is the same chip with faster memory.
 */
const cards: Readonly<Record<string, Card>> = {
  "NVIDIA H100 80GB HBM3": { bytesPerSecond: 3.35e12, flopsPerSecond: hopper },
  "NVIDIA H200": { bytesPerSecond: 4.8e12, flopsPerSecond: hopper },
};

/** More than a card's cache holds. */
const copiedBytes = 2 ** 27;

/** Of a device that is not listed, only the speed of a copy is known. */
function measured(device: Device): Card {
  using from = Tensor.zeros(u8, [copiedBytes], device);
  using to = Tensor.empty(u8, [copiedBytes], device);
  const { median } = device.time(() => device.copy(to.storage, 0, from.storage, 0, copiedBytes), {
    runs: 3,
    warmups: 1,
  });
  return { bytesPerSecond: (2e3 * copiedBytes) / median, flopsPerSecond: {} };
}

const floorAt = ({ bytesPerSecond, flopsPerSecond }: Card, { bytes, flops, bits }: Work): number =>
  1e3 * Math.max(bytes / bytesPerSecond, flops / (flopsPerSecond[bits] ?? Infinity));

/** In milliseconds, or undefined for a card that is not listed. */
export const floorOf = (work: Work, cardName = ""): number | undefined =>
  cards[cardName] && floorAt(cards[cardName], work);

/** The same for any device. */
export function floorOn(device: Device): (work: Work) => number {
  const card = cards[device.info?.name ?? ""] ?? measured(device);
  return (work) => floorAt(card, work);
}
