/** One blueprint on a device: the builds of its kernels so far, its weights, and the words of its checks. */
import type { Device } from "@core/runtime";
import type { Blueprint, Build, Compiler, Part } from "../plan/blueprint.ts";
import { Recent } from "../plan/recent.ts";
import type { SizeValues } from "../sizes/scope.ts";
import { CheckLog } from "./check-log.ts";
import type { Fitting } from "./launcher.ts";
import { StepHistory } from "./step-history.ts";
import type { Shares, Weights } from "./weights.ts";

export type Progress = (compiled: number, total: number) => void;

/** Of one kernel. Only tuning makes as many, since it builds for each shape. */
const mostBuilds = 64;
/** Each is a few graphs, for one choice among the builds. */
const mostHistories = 32;

const buildNumbers = new WeakMap<Build, number>();
let buildsMade = 0;

const abandoned = new FinalizationRegistry<Shares>((shares) => shares.dispose());
let kitsMade = 0;

export class Kit {
  readonly id: number = kitsMade++;
  /** How many requests have found it, and may yet run. A prepared run always may. */
  borrowers = 0;
  readonly part: Part;
  readonly blueprint: Blueprint;
  readonly log: CheckLog | undefined;
  readonly #builds: Build[][];
  readonly #device: Device;
  /** By the numbers of their builds. Builds that have run once have none yet. */
  readonly #histories = new Recent<string, { history?: StepHistory }>(mostHistories);
  #shares: Shares | undefined;
  /** Requests take turns, since what one builds may serve the next. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(part: Part, blueprint: Blueprint, device: Device) {
    this.part = part;
    this.#device = device;
    this.blueprint = blueprint;
    this.log = CheckLog.of(blueprint.checks.length, device);
    this.#builds = Array.from({ length: blueprint.kernelCount }, () => []);
  }

  get weights(): Shares["places"] {
    return (this.#shares as Shares).places;
  }

  /** Undefined unless all is ready for these sizes. */
  fitting(sizes: SizeValues): Fitting | undefined {
    const builds = this.#buildsFor(sizes);
    const isReady = this.#shares && builds.every((build) => build !== undefined);
    return isReady ? { blueprint: this.blueprint, sizes, builds } : undefined;
  }

  /** Compiles side by side each kernel that has no build for these sizes. */
  fit(sizes: SizeValues, compiler: Compiler, weights: Weights, progress?: Progress): Promise<Fitting> {
    const fitting = this.#turn.then(async () => {
      const known = this.#buildsFor(sizes);
      const total = known.filter((build) => !build).length;
      let compiled = 0;
      if (total > 0) progress?.(0, total);
      const build = async (kernel: number): Promise<Build> => {
        const made = await compiler.build(this.blueprint, kernel, sizes);
        this.#builds[kernel] = [...this.#builds[kernel].slice(1 - mostBuilds), made];
        buildNumbers.set(made, buildsMade++);
        progress?.(++compiled, total);
        return made;
      };
      const builds = await Promise.all(known.map((each, kernel) => each ?? build(kernel)));
      const fitted = { blueprint: this.blueprint, sizes, builds };
      if (this.#shares) return fitted;
      this.#shares = await weights.share(fitted, compiler);
      abandoned.register(this, this.#shares);
      return fitted;
    });
    this.#turn = fitting.catch(() => {});
    return fitting;
  }

  /** Undefined the first time that it is asked for these builds, since a model may only ever have one shape. */
  historyOf(fitting: Fitting): StepHistory | undefined {
    const { steps } = this.blueprint;
    if (!this.#device.sequenceOf || process.env.TW_NO_HISTORY) return undefined;
    const key = fitting.builds.map((build) => buildNumbers.get(build)).join();
    const isKnown = this.#histories.get(key) !== undefined;
    const entry = this.#histories.use(key, () => ({}));
    if (isKnown && !entry.history && steps.every(({ preloads }) => preloads.length === 0)) {
      const sequence = this.#device.sequenceOf(steps.length);
      entry.history = sequence && new StepHistory(fitting, sequence);
    }
    return entry.history;
  }

  /** Frees its memory now, or if it is borrowed, when it is collected. */
  release(): void {
    this.#histories.dispose();
    if (this.borrowers > 0) return;
    this.#shares?.dispose();
    this.log?.dispose();
  }

  #buildsFor(sizes: SizeValues): (Build | undefined)[] {
    return this.#builds.map((builds) => builds.find(({ guards }) => sizes.pass(guards)));
  }
}
