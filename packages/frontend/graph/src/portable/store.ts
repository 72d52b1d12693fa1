/** Compiles a model for all the sizes in some ranges, with no card, into a catalogue. */
import { Refusal, refuse } from "@core/ir";
import type { BuiltProgram, KernelPlan, Report } from "@core/runtime";
import type { HostProgram } from "@dialect/gpu-layout";
import type { KernelLibrary } from "@frontend/tracer";
import { offsetsIn } from "../plan/arena.ts";
import type { Blueprint, Build } from "../plan/blueprint.ts";
import { checkRanges, extentsOf, rangesOf } from "../plan/free-sizes.ts";
import { type CompileOptions, type Foundry, Planner } from "../plan/planner.ts";
import { admitted } from "../plan/request.ts";
import type { GivenTensor, ModelSource } from "../plan/source.ts";
import { compileUpTo } from "../plan/warm-up.ts";
import { shapesPast } from "../sizes/edges.ts";
import type { Shapes, SizeValues } from "../sizes/scope.ts";
import { isNumber } from "../sizes/size.ts";
import { type Catalogue, catalogueSchema } from "./catalogue.ts";
import { plainBlueprint, plainOf } from "./plain.ts";

/** A program as a file holds it. */
export interface StoredProgram extends BuiltProgram, HostProgram {
  readonly kernels: readonly KernelPlan[];
}

export interface StoreOptions extends CompileOptions {
  readonly onProgress?: (compiled: number, total: number) => void;
}

type Builds = Build<StoredProgram>[][];

/** Shapes beside those that are served, which may not be. */
interface Neighbour {
  readonly shapes: Shapes;
  /** A run takes whichever blueprint admits it and was used last, so each needs kernels for all that it admits. */
  readonly within?: Blueprint;
  /** The size that is one less here. */
  readonly lowered?: string;
}

/** How many compilations may be added for what the samples have missed. */
const mostGaps = 64;

class Collection {
  readonly blueprints = new Map<Blueprint, Builds>();
  readonly planner: Planner<StoredProgram>;
  readonly #source: ModelSource;
  readonly #options: StoreOptions;
  readonly #neighbours: Neighbour[] = [];
  #compiled = 0;
  #total = 0;

  constructor(source: ModelSource, foundry: Foundry<StoredProgram>, library: KernelLibrary, options: StoreOptions) {
    this.planner = new Planner(source, foundry, library, options);
    this.#source = source;
    this.#options = options;
  }

  async serve(
    given: readonly GivenTensor[],
    within?: Blueprint,
  ): Promise<{ blueprint: Blueprint; sizes: SizeValues; builds: Builds[number] }> {
    checkRanges(this.#source, rangesOf(this.#options), given);
    const blueprint =
      within ?? [...this.blueprints.keys()].find((each) => admitted(each, given)) ?? this.planner.draw(given, "whole");
    const all =
      this.blueprints.get(blueprint) ?? Array.from({ length: blueprint.kernelCount }, (): Builds[number] => []);
    const sizes = admitted(blueprint, given) as SizeValues;
    const { scope } = blueprint;
    if (!this.blueprints.has(blueprint)) {
      for (const shapes of shapesPast(scope, scope.guards, sizes.symbols)) this.#neighbours.push({ shapes });
      this.#lowerEachSize(given);
    }
    this.blueprints.set(blueprint, all);
    const buildOf = async (known: Builds[number], kernel: number): Promise<Builds[number][number]> => {
      const found = known.find(({ guards }) => sizes.pass(guards));
      if (found) return found;
      this.#options.onProgress?.(this.#compiled, ++this.#total);
      const made = await this.planner.build(blueprint, kernel, sizes);
      known.push(made);
      for (const shapes of shapesPast(scope, made.guards, sizes.symbols))
        if (scope.admit(shapes)) this.#neighbours.push({ shapes, within: blueprint });
      this.#options.onProgress?.(++this.#compiled, this.#total);
      return made;
    };
    return { blueprint, sizes, builds: await Promise.all(all.map(buildOf)) };
  }

  /** Each size whose range starts at 0 is also tried so, since an empty axis has a blueprint of its own. */
  async serveUpTo(largest: readonly GivenTensor[], firstEmptied = 0): Promise<void> {
    const { blueprint } = await this.serve(largest);
    await compileUpTo(blueprint, largest, (given) => this.serve(given));
    const symbols = blueprint.scope.symbolsAt(largest.map(({ shape }) => shape));
    for (let at = firstEmptied; at < symbols.length; at++) {
      const shapes = blueprint.scope.shapesAt(symbols.with(at, 0));
      const emptied = largest.map((given, input) => ({ ...given, shape: shapes[input] }));
      await this.serveUpTo(emptied, at).catch(unlessRefusal);
    }
  }

  /** Serves every neighbour that the model takes, and the neighbours of those. */
  async closeGaps(like: readonly GivenTensor[]): Promise<void> {
    const gaps = new Map<Blueprint | undefined, number>();
    for (const { shapes, within, lowered } of this.#neighbours) {
      const given = like.map((input, at) => ({ ...input, shape: shapes[at] }));
      if (this.#serves(given, within)) continue;
      await (within ? this.serve(given, within) : this.serveUpTo(given)).catch(unlessRefusal);
      if (!this.#serves(given, within)) continue;
      const count = (gaps.get(within) ?? 0) + 1;
      gaps.set(within, count);
      if (count + (lowered ? this.#valuesBelow(lowered, given) : 0) <= mostGaps) continue;
      const what = lowered ? `values of the size ${JSON.stringify(lowered)}` : "shapes in these ranges";
      refuse(
        `${this.#source.name} needs a compilation of its own for more than ${mostGaps} ${what}`,
        "narrow the range, or fix the size with --dim",
      );
    }
  }

  #serves(given: readonly GivenTensor[], within: Blueprint | undefined): boolean {
    if (!within) return [...this.blueprints.keys()].some((each) => admitted(each, given, "required"));
    const sizes = admitted(within, given) as SizeValues;
    return (this.blueprints.get(within) ?? []).every((known) =>
      known.some(({ guards }) => sizes.pass(guards, "required")),
    );
  }

  /** How many values of a size are still to come, if the blueprint for a request has it as a number. */
  #valuesBelow(name: string, given: readonly GivenTensor[]): number {
    const blueprint = [...this.blueprints.keys()].find((each) => admitted(each, given));
    const [extent] = this.#source.inputs.flatMap(
      (input, at) => blueprint?.scope.shapes[at].filter((_, axis) => extentsOf(input)?.[axis] === name) ?? [],
    );
    return typeof extent === "number" ? extent - (rangesOf(this.#options).get(name)?.min ?? 0) : 0;
  }

  /** No guard shows that a blueprint takes a size as a number, or only where it is even. */
  #lowerEachSize(given: readonly GivenTensor[]): void {
    const names = this.#source.inputs.map(extentsOf);
    for (const lowered of rangesOf(this.#options).keys()) {
      const shapes = given.map(({ shape }, input) =>
        shape.map((extent, axis) => extent - Number(names[input]?.[axis] === lowered)),
      );
      this.#neighbours.push({ shapes, lowered });
    }
  }
}

function unlessRefusal(error: unknown): void {
  if (!(error instanceof Refusal)) throw error;
}

/** `largest` has the greatest value of each size. The source's free sizes all have ranges. */
export async function catalogueOf(
  source: ModelSource,
  largest: readonly (readonly number[])[],
  foundry: Foundry<StoredProgram>,
  library: KernelLibrary,
  options: StoreOptions,
): Promise<{ catalogue: Catalogue; blobs: Uint8Array[] }> {
  const collection = new Collection(source, foundry, library, options);
  const elements = (): never =>
    refuse(
      "the value of an input decides a shape, so this model cannot be compiled ahead of time",
      "make that input a constant of the model",
    );
  const given = source.inputs.map(({ dtype }, at): GivenTensor => ({ dtype, shape: largest[at], elements }));
  const { blueprint: first, sizes, builds: firstBuilds } = await collection.serve(given);
  await collection.serveUpTo(given);
  await collection.closeGaps(given);

  const [blobs, programs, constants] = [
    [] as Uint8Array[],
    new Map<StoredProgram, number>(),
    new Map<string, number>(),
  ];
  const numberOf = (program: StoredProgram): number => {
    if (!programs.has(program)) programs.set(program, programs.size);
    return programs.get(program) as number;
  };
  const blueprints = [...collection.blueprints].map(([blueprint, all]) => {
    for (const weight of blueprint.weights.filter(({ isConstant, recipe }) => isConstant && !constants.has(recipe)))
      constants.set(weight.recipe, blobs.push(collection.planner.elementsOf(blueprint, weight)) - 1);
    const builds = all.map((known) =>
      known.map(({ executable, ...build }) => ({ ...build, program: numberOf(executable) })),
    );
    return { blueprint: plainBlueprint(blueprint), builds: plainOf(builds) };
  });
  const partials = firstBuilds.reduce((most, { scratch = 0 }) => Math.max(most, sizes.of(scratch)), 0);
  const report: Report = {
    target: foundry.target.name,
    scratchBytes: offsetsIn(first.arena, sizes.of).bytes + partials,
    kernels: first.steps.flatMap(({ kernel }) => firstBuilds[kernel].executable.report.kernels),
  };
  const outputs = first.outputs.map(({ name, buffer }, at) => {
    const { dtype, shape } = first.buffers[buffer];
    const declared = source.outputInfo?.[at].shape;
    const nameOf = (axis: number): string =>
      typeof declared?.[axis] === "string" ? declared[axis] : `${name}:${axis}`;
    return { name, dtype, shape: shape.map((extent, axis) => (isNumber(extent) ? extent : nameOf(axis))) };
  });
  const described = {
    name: source.name,
    inputs: source.inputs.map((input) => ({ ...input, shape: extentsOf(input) })),
    outputs,
    ranges: [...rangesOf(options)].map(([name, { min = 0, max }]) => ({ name, min, max })),
    report,
    programs: [...programs.keys()].map(({ binary, ...program }) => ({ ...program, blob: blobs.push(binary) - 1 })),
    constants: [...constants].map(([recipe, blob]) => ({ recipe, blob })),
  };
  return { catalogue: catalogueSchema.parse({ ...(plainOf(described) as object), blueprints }), blobs };
}
