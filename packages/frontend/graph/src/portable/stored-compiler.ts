/** Serves a model from a catalogue. It compiles nothing, and so needs only a card's driver. */
import { Refusal } from "@core/ir";
import { type Device, type Executable, formatShape, type KernelPlan, loaderFor } from "@core/runtime";
import { planOfHost } from "@dialect/gpu-layout";
import type { Blueprint, Build, Compiler, Weight } from "../plan/blueprint.ts";
import type { SizeRange } from "../plan/free-sizes.ts";
import { admitted } from "../plan/request.ts";
import type { GivenTensor, InputInfo, ModelInfo } from "../plan/source.ts";
import type { SizeValues } from "../sizes/scope.ts";
import type { Catalogue } from "./catalogue.ts";
import { revived, revivedBlueprint } from "./plain.ts";

type StoredBuild = Omit<Build, "executable"> & { readonly program: number };

export function infoOf({
  name,
  inputs,
  outputs,
  ranges,
}: Catalogue): ModelInfo & { readonly sizes: Record<string, SizeRange> } {
  return {
    name,
    inputs: revived<InputInfo[]>(inputs),
    outputs: outputs.map((output) => output.name),
    outputInfo: revived<InputInfo[]>(outputs),
    sizes: Object.fromEntries(ranges.map(({ name, min, max }) => [name, { min, max }])),
  };
}

export class StoredCompiler implements Compiler {
  readonly isImmediate = true;
  readonly #name: string;
  readonly #builds = new Map<Blueprint, readonly (readonly StoredBuild[])[]>();
  readonly #programs: readonly (() => Executable)[];
  readonly #constants: Map<string, Uint8Array>;

  /** It reads every blob now. */
  constructor(
    { name, report, blueprints, programs, constants }: Catalogue,
    blob: (number: number) => Uint8Array,
    device: Device,
  ) {
    const load = loaderFor(report.target, device);
    this.#name = name;
    for (const stored of blueprints) {
      const blueprint = revivedBlueprint(stored.blueprint);
      this.#builds.set(blueprint, revived(stored.builds, blueprint.scope.symbols));
    }
    this.#programs = programs.map((program) => {
      // A copy, since a loader may need the binary to start at an aligned address.
      const built = { binary: new Uint8Array(blob(program.blob)), report: program.report };
      let executable: Executable | undefined;
      return () => (executable ??= load(planOfHost(program, revived<KernelPlan[]>(program.kernels)), built));
    });
    this.#constants = new Map(constants.map(({ recipe, blob: number }) => [recipe, blob(number)]));
  }

  /** Where none was made for just these sizes, another that is right for them serves. */
  draw(given: readonly GivenTensor[]): Blueprint {
    const all = [...this.#builds.keys()];
    const found = all.find((each) => admitted(each, given)) ?? all.find((each) => admitted(each, given, "required"));
    return found ?? this.#refuse(`the shapes ${given.map(({ shape }) => formatShape(shape)).join(", ")}`);
  }

  async build(blueprint: Blueprint, kernel: number, sizes: SizeValues): Promise<Build> {
    const all = this.#builds.get(blueprint)?.[kernel] ?? [];
    const found =
      all.find(({ guards }) => sizes.pass(guards)) ?? all.findLast(({ guards }) => sizes.pass(guards, "required"));
    const { program, ...build } = found ?? this.#refuse("these shapes");
    return { ...build, executable: this.#programs[program]() };
  }

  elementsOf(_: Blueprint, { recipe }: Weight): Uint8Array {
    return this.#constants.get(recipe) as Uint8Array;
  }

  dispose(): void {
    this.#constants.clear();
  }

  #refuse(shapes: string): never {
    throw new Refusal(`${this.#name} was compiled ahead of time, and not for ${shapes}`, {
      notes: [
        "check that sizes of one name agree; if they do, compile a file for these shapes, or load the original model",
      ],
    });
  }
}
