/** What some builds' steps were last launched with, so that at a shape with no recording, the device hears only of those that differ. */
import type { Sequence } from "@core/runtime";
import type { Place } from "../plan/places.ts";
import { isNumber, type Size } from "../sizes/size.ts";
import { type Arguments, argumentsOf, type Fitting, type Places } from "./launcher.ts";

const isSamePlace = (a: Place | undefined, b: Place | undefined): boolean =>
  a?.storage === b?.storage && a?.offset === b?.offset;

export class StepHistory {
  readonly #sequence: Sequence;
  /** For each kernel, the free sizes among its arguments, and their last values. */
  readonly #sizes: readonly (readonly Size[])[];
  readonly #values: readonly number[][];
  /** For each step, its buffers but for the weights, which never move. Nor do the words of its checks. */
  readonly #buffers: readonly (readonly number[])[];
  readonly #places: (Place | undefined)[];
  #scratch: Place | undefined;

  constructor({ blueprint, builds }: Fitting, sequence: Sequence) {
    const weights = new Set(blueprint.weights.map(({ buffer }) => buffer));
    this.#sequence = sequence;
    this.#sizes = builds.map(({ args, sizes }) => {
      const all = [...sizes, ...args.flatMap(({ shape, strides, offset }) => [...shape, ...strides, offset])];
      return [...new Set(all)].filter((size) => !isNumber(size));
    });
    this.#values = builds.map(() => []);
    this.#buffers = blueprint.steps.map(({ reads, writes }) => [...reads, ...writes].filter((at) => !weights.has(at)));
    this.#places = blueprint.buffers.map(() => undefined);
  }

  /** `fitting` has the builds that this was made with. */
  queue(fitting: Fitting, places: Places): void {
    const { blueprint, sizes, builds } = fitting;
    const hasScratchMoved = !isSamePlace(this.#scratch, places.scratch);
    this.#scratch = places.scratch;
    const differs = builds.map(
      ({ scratch }, kernel) => this.#resize(kernel, sizes.of) || (scratch !== undefined && hasScratchMoved),
    );
    const moved = new Array<boolean | undefined>(this.#places.length);
    const isUnchanged = (step: number): boolean => {
      let isSame = !differs[blueprint.steps[step].kernel];
      for (const buffer of this.#buffers[step]) {
        moved[buffer] ??= this.#move(buffer, places.ofBuffer(buffer));
        if (moved[buffer]) isSame = false;
      }
      return isSame;
    };
    const byKernel = new Array<Arguments | undefined>(builds.length);
    this.#sequence.run(isUnchanged, (step) => {
      const launch = blueprint.steps[step];
      const args = argumentsOf(launch, fitting, places, byKernel[launch.kernel]);
      byKernel[launch.kernel] = args;
      builds[launch.kernel].executable.launch(args);
    });
  }

  /** These two say whether that is a change. */
  #resize(kernel: number, of: (size: Size) => number): boolean {
    const [sizes, values] = [this.#sizes[kernel], this.#values[kernel]];
    let differs = false;
    for (let at = 0; at < sizes.length; at++) {
      const value = of(sizes[at]);
      if (value !== values[at]) differs = true;
      values[at] = value;
    }
    return differs;
  }

  #move(buffer: number, place: Place): boolean {
    const last = this.#places[buffer];
    this.#places[buffer] = place;
    return !isSamePlace(last, place);
  }
}
