export interface TimingOptions {
  /** The runs that are measured. */
  readonly runs?: number;
  /** The runs before those, which compile the program and raise the clocks. */
  readonly warmups?: number;
  /**
   * Queues work that empties the device's cache, before each run and outside its time. It should only read a large
   * buffer: writing would leave dirty lines, and the run would pay to evict them.
   */
  readonly flush?: () => void;
}

/** The time of one run, in milliseconds. */
export interface Timing {
  readonly median: number;
  readonly fastest: number;
  readonly slowest: number;
  readonly samples: readonly number[];
}

export function summarizeTimes(samples: readonly number[]): Timing {
  if (samples.length === 0) throw new RangeError("timing needs at least one run");
  const sorted = samples.toSorted((a, b) => a - b);
  const last = sorted.length - 1;
  const median = (sorted[Math.floor(last / 2)] + sorted[Math.ceil(last / 2)]) / 2;
  return { median, fastest: sorted[0], slowest: sorted[last], samples };
}
