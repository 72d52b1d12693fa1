/**
 * A sequence as a few graphs, in which only the launches that change are revised. A decoder's every token has a new shape, and so
 * can never replay a recording, but two thirds of its launches are as they were.
 *
 * Each graph is replayed as soon as it has been revised, so the card works while the host revises the next. The first is short.
 * A graph keeps no memory alive, since none is replayed but for a caller who names that memory again.
 */
import type { Driver, Handle } from "@native/addon";
import type { Sequence, Watched } from "../device.ts";
import type { LaunchSink, Queue } from "./queue.ts";

/** The steps of the first graph, and how many more each has than the one before. The host revises little faster than the card runs. */
const growth = 12;

interface Recorded {
  readonly graph: Handle<"graph">;
  readonly kernels: readonly Handle<"kernel">[];
  /** For each step, the number of launches up to its end. */
  readonly ends: readonly number[];
  readonly journals: Set<Watched>;
}

interface Stretch {
  readonly start: number;
  readonly end: number;
  recorded?: Recorded;
}

export class GraphSequence implements Sequence {
  readonly #driver: Driver;
  readonly #queue: Queue;
  readonly #stretches: Stretch[] = [];
  /** Whether the graphs hold what each step last did. */
  #isCurrent = false;

  constructor(steps: number, driver: Driver, queue: Queue) {
    this.#driver = driver;
    this.#queue = queue;
    for (let [start, length] = [0, growth]; start < steps; [start, length] = [start + length, length + growth])
      this.#stretches.push({ start, end: Math.min(start + length, steps) });
  }

  run(isUnchanged: (step: number) => boolean, queue: (step: number) => void): void {
    const [wasCurrent, { isPlain }] = [this.#isCurrent, this.#queue];
    this.#isCurrent = false;
    for (const stretch of this.#stretches) {
      const { start, end } = stretch;
      const changed: number[] = [];
      for (let step = start; step < end; step++) if (!isUnchanged(step) || !wasCurrent || !isPlain) changed.push(step);
      if (!isPlain) {
        for (const step of changed) queue(step);
        continue;
      }
      if (!stretch.recorded || !this.#revise(stretch.recorded, start, changed, queue))
        stretch.recorded = this.#record(stretch, queue);
      for (const journal of stretch.recorded.journals) this.#queue.watch(journal);
      this.#driver.replay(this.#queue.stream, stretch.recorded.graph);
    }
    this.#isCurrent = isPlain;
  }

  /** False if a step now launches other kernels than it did, as when a grid has become empty. */
  #revise(recorded: Recorded, start: number, steps: readonly number[], queue: (step: number) => void): boolean {
    const { graph, kernels, ends, journals } = recorded;
    let [next, end, fits] = [0, 0, true];
    const launch: LaunchSink["launch"] = (kernel, blocks, parameters) => {
      fits &&= next < end && kernels[next] === kernel;
      if (fits) this.#driver.revise(graph, next++, blocks, parameters);
    };
    this.#queue.divert({ launch, journals }, () => {
      for (const step of steps) {
        next = step > start ? ends[step - start - 1] : 0;
        end = ends[step - start];
        queue(step);
        fits &&= next === end;
      }
    });
    return fits;
  }

  #record({ start, end }: Stretch, queue: (step: number) => void): Recorded {
    const [driver, { stream }] = [this.#driver, this.#queue];
    const [kernels, ends, journals] = [[] as Handle<"kernel">[], [] as number[], new Set<Watched>()];
    const launch: LaunchSink["launch"] = (kernel, blocks, parameters) => {
      driver.launch(stream, kernel, blocks, parameters);
      kernels.push(kernel);
    };
    let graph: Handle<"graph">;
    driver.beginRevisableCapture(stream);
    try {
      this.#queue.divert({ launch, journals }, () => {
        for (let step = start; step < end; step++) {
          queue(step);
          ends.push(kernels.length);
        }
      });
    } finally {
      graph = driver.endCapture(stream);
    }
    return { graph, kernels, ends, journals };
  }
}
