/** One blueprint on a device: the builds of its kernels so far, its weights, and the words of its checks. */
import type { Device } from "@core/runtime";
import type { Blueprint, Build, Compiler, Part } from "../plan/blueprint.ts";
import type { Guards, SizeValues } from "../sizes/scope.ts";
import { CheckLog } from "./check-log.ts";
import type { Fitting } from "./launcher.ts";
import { Stacking } from "./stacking.ts";
import { StepHistory } from "./step-history.ts";
import type { Shares, Weights } from "./weights.ts";

export type Progress = (compiled: number, total: number) => void;

/** Of one kernel. Only tuning makes as many, since it builds for each shape. */
const mostBuilds = 64;
const mostChoices = 32;

/** One build of each kernel. */
interface Choice {
  readonly builds: readonly Build[];
  /** Those of all the builds. */
  readonly guards: Guards;
  runs: number;
  history?: StepHistory;
}

/** Shares lead to their model and so to its kits, none of which would be collected if this held them strongly. */
const abandoned = new FinalizationRegistry<WeakRef<Shares>>((shares) => shares.deref()?.dispose());
let kitsMade = 0;

export class Kit {
  readonly id: number = kitsMade++;
  /** How many requests have found it, and may yet run. A prepared run always may. */
  borrowers = 0;
  readonly part: Part;
  readonly blueprint: Blueprint;
  readonly device: Device;
  readonly log: CheckLog | undefined;
  readonly #builds: Build[][];
  /** The latest is last. */
  #choices: Choice[] = [];
  #stacking: Stacking | undefined;
  #shares: Shares | undefined;
  /** Requests take turns, since what one builds may serve the next. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(part: Part, blueprint: Blueprint, device: Device) {
    this.part = part;
    this.device = device;
    this.blueprint = blueprint;
    this.log = CheckLog.of(blueprint.checks.length, device);
    this.#builds = Array.from({ length: blueprint.kernelCount }, () => []);
  }

  get weights(): Shares["places"] {
    return (this.#shares as Shares).places;
  }

  /** Undefined unless all is ready for these sizes. */
  fitting(sizes: SizeValues): Fitting | undefined {
    const choice = this.#shares && (this.#choices.findLast(({ guards }) => sizes.pass(guards)) ?? this.#choose(sizes));
    return choice && { blueprint: this.blueprint, sizes, builds: choice.builds };
  }

  stackingAt(sizes: SizeValues): Stacking {
    if (!this.#stacking?.serves(sizes)) this.#stacking = new Stacking(this.blueprint, sizes);
    return this.#stacking;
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
        progress?.(++compiled, total);
        return made;
      };
      const builds = await Promise.all(known.map((each, kernel) => each ?? build(kernel)));
      const fitted = { blueprint: this.blueprint, sizes, builds };
      if (this.#shares) return fitted;
      this.#shares = await weights.share(fitted, compiler);
      abandoned.register(this, new WeakRef(this.#shares));
      return fitted;
    });
    this.#turn = fitting.catch(() => {});
    return fitting;
  }

  /** Undefined the first time that it is asked for these builds, since a model may only ever have one shape. */
  historyOf(fitting: Fitting): StepHistory | undefined {
    const choice = this.#choices.find(({ builds }) => builds === fitting.builds);
    if (choice && ++choice.runs === 2) choice.history = StepHistory.of(fitting, this.device);
    return choice?.history;
  }

  /** Frees its memory now, or if it is borrowed, when it is collected. */
  release(): void {
    this.#choices = [];
    if (this.borrowers > 0) return;
    this.#shares?.dispose();
    this.log?.dispose();
  }

  #choose(sizes: SizeValues): Choice | undefined {
    const builds = this.#buildsFor(sizes);
    if (!builds.every((build) => build !== undefined)) return undefined;
    const choice = { builds, guards: new Map(builds.flatMap(({ guards }) => [...guards])), runs: 0 };
    this.#choices = [...this.#choices.slice(1 - mostChoices), choice];
    return choice;
  }

  #buildsFor(sizes: SizeValues): (Build | undefined)[] {
    return this.#builds.map((builds) => builds.find(({ guards }) => sizes.pass(guards)));
  }
}
