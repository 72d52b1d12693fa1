/**
 * A tensor is a few bytes of the JavaScript heap, so the collector must be told that the card is filling up. It hears of the most
 * that has been in use, less what it has freed itself. Memory that is disposed and taken again thus starts no collection.
 */

/** V8 collects after each 64 MiB (`kExternalAllocationSoftLimit`), and marks the heap for up to 10 ms within a report. */
const collectionBytes = 64 * 2 ** 20;
/** That would stall a model's first run, so bytes count for less: a collection comes each time that this share of the card is taken. */
const collectionShare = 1 / 64;
const stepBytes = 2 ** 20;

export type Freer = "owner" | "collector";

export class CollectorPressure {
  readonly #weight: number;
  readonly #report: (change: number) => void;
  #held = 0;
  #peak = 0;
  #reported = 0;

  constructor(cardBytes: number, report: (change: number) => void) {
    this.#weight = Math.min(1, collectionBytes / (collectionShare * cardBytes));
    this.#report = report;
  }

  taken(bytes: number): void {
    this.#held += bytes;
    if (this.#held > this.#peak) this.#movePeak(this.#held);
  }

  freed(bytes: number, by: Freer): void {
    this.#held -= bytes;
    if (by === "collector") this.#movePeak(this.#peak - bytes);
  }

  #movePeak(peak: number): void {
    const due = Math.floor((peak * this.#weight) / stepBytes) * stepBytes;
    if (due !== this.#reported) this.#report(due - this.#reported);
    this.#peak = peak;
    this.#reported = due;
  }
}
