/** What some builds were last launched with, so that at a shape with no recording, the device hears only of the launches that differ. */
import type { Device, Sequence } from "@core/runtime";
import type { Build, Launch } from "../plan/blueprint.ts";
import type { Place } from "../plan/places.ts";
import { isNumber, type Size } from "../sizes/size.ts";
import { argumentsIn, type Fitting, type Places } from "./launcher.ts";

const isSamePlace = (a: Place | undefined, b: Place | undefined): boolean =>
  a === b || (a?.storage === b?.storage && a?.offset === b?.offset);

function freeSizesOf({ args, sizes }: Build): Size[] {
  const all = [...sizes, ...args.flatMap(({ shape, strides, offset }) => [...shape, ...strides, offset])];
  return [...new Set(all)].filter((size) => !isNumber(size));
}

export class StepHistory {
  readonly #sequence: Sequence;
  /** Those of the tables, and then the steps. */
  readonly #launches: readonly Launch[];
  /** For each launch, its buffers but for the weights, which never move. Nor do the words of its checks. */
  readonly #buffers: readonly (readonly number[])[];
  /** For each kernel, the free sizes among its arguments, and their last values. */
  readonly #sizes: readonly (readonly Size[])[];
  readonly #values: readonly number[][];
  /** For each buffer, where it last lay, and the run in which it came there. */
  readonly #places: (Place | undefined)[];
  readonly #movedIn: number[];
  #scratch: Place | undefined;
  #runs = 0;

  /** There is none unless most launches are the same at every shape, as a decoder's are. Revising one is no quicker than making it. */
  static of(fitting: Fitting, device: Device): StepHistory | undefined {
    const launches = [...fitting.blueprint.prelude, ...fitting.blueprint.steps];
    const sizes = fitting.builds.map(freeSizesOf);
    const sized = launches.filter(({ kernel }) => sizes[kernel].length > 0);
    if (2 * sized.length > launches.length || launches.some(({ preloads }) => preloads.length > 0)) return undefined;
    const sequence = device.sequenceOf?.(launches.length);
    return sequence && new StepHistory(fitting, launches, sizes, sequence);
  }

  private constructor({ blueprint }: Fitting, launches: readonly Launch[], sizes: Size[][], sequence: Sequence) {
    const weights = new Set(blueprint.weights.map(({ buffer }) => buffer));
    this.#sequence = sequence;
    this.#launches = launches;
    this.#buffers = launches.map(({ reads, writes }) => [...reads, ...writes].filter((at) => !weights.has(at)));
    this.#sizes = sizes;
    this.#values = sizes.map(() => []);
    this.#places = blueprint.buffers.map(() => undefined);
    this.#movedIn = blueprint.buffers.map(() => 0);
  }

  /** Makes the tables, and runs the steps. `fitting` has the builds that this was made with. */
  queue(fitting: Fitting, places: Places): void {
    const [{ sizes, builds }, launches, run] = [fitting, this.#launches, ++this.#runs];
    const hasScratchMoved = !isSamePlace(this.#scratch, places.scratch);
    this.#scratch = places.scratch;
    const differs = builds.map(
      ({ scratch }, kernel) => this.#resize(kernel, sizes.of) || (scratch !== undefined && hasScratchMoved),
    );
    const argumentsOf = argumentsIn(fitting, places);
    this.#sequence.run(
      (at) => !this.#move(this.#buffers[at], places, run) && !differs[launches[at].kernel],
      (at) => builds[launches[at].kernel].executable.launch(argumentsOf(launches[at])),
    );
  }

  /** These two say whether that is a change. */
  #resize(kernel: number, of: (size: Size) => number): boolean {
    const sizes = this.#sizes[kernel];
    const values = this.#values[kernel];
    let differs = false;
    for (let at = 0; at < sizes.length; at++) {
      const value = of(sizes[at]);
      if (value !== values[at]) differs = true;
      values[at] = value;
    }
    return differs;
  }

  #move(buffers: readonly number[], places: Places, run: number): boolean {
    let hasMoved = false;
    for (const buffer of buffers) {
      const place = places.ofBuffer(buffer);
      if (!isSamePlace(this.#places[buffer], place)) this.#movedIn[buffer] = run;
      this.#places[buffer] = place;
      hasMoved ||= this.#movedIn[buffer] === run;
    }
    return hasMoved;
  }
}
