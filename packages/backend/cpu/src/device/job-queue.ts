/**
 * The order of the cpu device's work. A call by itself is done when it returns. The work of a model's run is *drafted* into jobs, which
 * another thread does, and whoever needs a buffer that such a job uses first waits for that job.
 */
import { type HostStorage, onHost, type Storage } from "@core/runtime";
import type { Handle, Processor } from "@native/addon";

/** Makes the error of a launch that has stopped, from its site, its point and a detail. */
export type Explanation = (site: number, point: number, detail: number) => Error;

interface Job {
  /** The addon has only their addresses. */
  readonly buffers: ArrayBuffer[];
  /** One for each launch. */
  readonly explanations: Explanation[];
  handle?: Handle<"event">;
  isFinished: boolean;
  failure?: unknown;
}

interface Known {
  readonly address: number;
  /** The last job that uses it. */
  job?: Job;
}

const newJob = (): Job => ({ buffers: [], explanations: [], isFinished: false });

export class JobQueue {
  readonly processor: Processor;
  readonly #known = new WeakMap<ArrayBuffer, Known>();
  readonly #fault = new Float64Array(4);
  #draft = newJob();
  /** In order. */
  readonly #unfinished: Job[] = [];
  /** For each piece of work that is being drafted, its jobs so far. One may begin inside another. */
  readonly #open = new Set<Job[]>();
  /** One thread of Node's pool is enough to wait for all. */
  #lastWait: Promise<unknown> = Promise.resolve();

  constructor(processor: Processor) {
    this.processor = processor;
  }

  get isDrafting(): boolean {
    return this.#open.size > 0;
  }

  addressOf(buffer: ArrayBuffer): number {
    return this.#about(buffer).address;
  }

  /** Notes that the next step uses a storage, and gives its address. */
  use(storage: Storage): number {
    const { buffer, start } = onHost(storage);
    return this.useBuffer(buffer) + start;
  }

  useBuffer(buffer: ArrayBuffer): number {
    const known = this.#about(buffer);
    if (known.job !== this.#draft) this.#draft.buffers.push(buffer);
    known.job = this.#draft;
    return known.address;
  }

  launch(kernel: Handle<"kernel">, points: number, threads: number, words: Uint8Array, explanation: Explanation): void {
    this.processor.launch(kernel, points, threads, words);
    this.#draft.explanations.push(explanation);
  }

  isBusy({ buffer }: HostStorage): boolean {
    return this.#known.get(buffer)?.job?.isFinished === false;
  }

  /** Waits for the jobs that use a storage. Their failures are for those who began them. */
  settle({ buffer }: HostStorage): void {
    const job = this.#known.get(buffer)?.job;
    if (job?.isFinished === false) this.#finishNow(job === this.#draft ? this.#submit() : job);
  }

  /** Does all the work so far on this thread, and throws if that since the last job fails. */
  flush(): void {
    const job = this.#submit();
    this.#finishNow(job);
    if (job.failure) throw job.failure;
  }

  /** Drafts all work until the function that this gives is called. That resolves when the work is done. */
  begin(): () => Promise<void> {
    const jobs: Job[] = [];
    this.#open.add(jobs);
    return async () => {
      const last = this.#submit();
      this.#open.delete(jobs);
      const wait = this.#lastWait.then(() => this.processor.finishAsync(last.handle as Handle<"event">));
      this.#lastWait = wait.catch(() => {});
      await wait;
      this.#retireUpTo(last);
      const failed = jobs.find(({ failure }) => failure);
      if (failed) throw failed.failure;
    };
  }

  #about(buffer: ArrayBuffer): Known {
    const known = this.#known.get(buffer) ?? {
      address: this.processor.addressOf(new Uint8Array(buffer, 0, Math.min(buffer.byteLength, 1))),
    };
    this.#known.set(buffer, known);
    return known;
  }

  #submit(): Job {
    const job = this.#draft;
    this.#draft = newJob();
    job.handle = this.processor.submit();
    this.#unfinished.push(job);
    for (const jobs of this.#open) jobs.push(job);
    return job;
  }

  #finishNow(job: Job): void {
    this.processor.finish(job.handle as Handle<"event">);
    this.#retireUpTo(job);
  }

  #retireUpTo(last: Job): void {
    while (!last.isFinished) {
      const job = this.#unfinished.shift() as Job;
      job.isFinished = true;
      try {
        const hasFault = this.processor.readFault(job.handle as Handle<"event">, this.#fault);
        const [launch, site, point, detail] = this.#fault;
        if (hasFault) job.failure = job.explanations[launch](site, point, detail);
      } catch (error) {
        job.failure = error;
      }
      job.buffers.length = job.explanations.length = 0;
    }
  }
}
