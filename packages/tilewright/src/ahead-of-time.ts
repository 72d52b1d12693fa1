/** `.tw` files: models that are compiled on one machine, and run on another with its driver alone. */
import { cpu } from "@backend/cpu";
import { Refusal } from "@core/ir";
import {
  attempt,
  type Device,
  fileInMemory,
  type Report,
  readStored,
  readTensorFile,
  type StoredFile,
  scriptSchema,
  startsAsStored,
  writeStored,
} from "@core/runtime";
import { hostProgramOf, lower } from "@dialect/gpu-layout";
import {
  catalogueOf,
  catalogueSchema,
  type Foundry,
  GraphModel,
  infoOf,
  type Model,
  type ModelInfo,
  type ModelOptions,
  type ModelSource,
  portsOf,
  ScriptModel,
  StoredCompiler,
  type StoredProgram,
} from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { backendFor } from "./backends.ts";
import { cardsOf, device as deviceNamed } from "./devices.ts";

export const isStored = (file: string | Uint8Array): boolean =>
  typeof file === "string" ? /\.tw$/i.test(file) : startsAsStored(file);

function withStored<Result>(file: string | Uint8Array, use: (stored: StoredFile) => Result): Result {
  return typeof file === "string"
    ? readTensorFile(file, (opened) => use(readStored(opened)))
    : use(readStored(fileInMemory(new Uint8Array(file))));
}

export interface StoringOptions extends ModelOptions {
  readonly target: string;
  /** Of each input, in order, with each free size at its greatest. */
  readonly shapes: readonly (readonly number[])[];
}

function foundryFor(name: string): Foundry<StoredProgram> {
  const backend = backendFor(name);
  const target = backend.target(name);
  return {
    name,
    target,
    async load(program, variant) {
      const generated = backend.generate(program, variant, target);
      const { kernels, journal } = generated.plan;
      if (journal) throw new Refusal(`${kernels[0].name} prints or asserts, which a compiled model cannot`);
      const host = hostProgramOf(lower(program, variant, target).program);
      const { binary, report } = await backend.buildAsync(generated, target);
      return { binary, report, kernels, ...host };
    },
  };
}

export async function storeModel(source: ModelSource, path: string, given: StoringOptions): Promise<Report> {
  const { target, shapes, ...options } = given;
  const { catalogue, blobs } = await catalogueOf(source, shapes, foundryFor(target), graphKernels, options);
  writeStored(path, catalogue, blobs);
  return catalogue.report;
}

/** The first card of that target. Such a file cannot fall back to the cpu, and a card serves it even where it has no compiler. */
export function cardFor(target: string): Device {
  const reasons = new Set<string>();
  let other: Device | undefined;
  for (const { open } of cardsOf(backendFor(target))) {
    const card = attempt(open);
    if (card.missing !== undefined) reasons.add(card.missing);
    else if (card.value.loads?.includes(target)) return card.value;
    else other ??= card.value;
  }
  // Loading then says how the targets differ.
  if (other) return other;
  throw new Refusal(`the model was compiled for ${target}, and ${[...reasons].join("; ")}`);
}

export function loadStored(
  file: string | Uint8Array,
  device: Device | string = "auto",
  options: ModelOptions = {},
): Model {
  const fixed = (["fp16", "bf16", "tf32", "fastMath", "tune", "sizes"] as const).find(
    (option) => options[option] !== undefined,
  );
  if (fixed) throw new Refusal(`a model that is compiled already cannot take the option ${fixed}`);
  const cardOf = ({ target }: Report): Device =>
    typeof device === "object" ? device : device === "auto" ? cardFor(target) : deviceNamed(device);
  return withStored(file, ({ version, model, blob }) => {
    if (version === 1) {
      const script = model(scriptSchema);
      return new ScriptModel(script, blob, cardOf(script.report), cpu);
    }
    const catalogue = model(catalogueSchema);
    const [card, info] = [cardOf(catalogue.report), infoOf(catalogue)];
    return new GraphModel(info, new StoredCompiler(catalogue, blob, card), card, { sizes: info.sizes }, cpu);
  });
}

function describe({ version, model }: StoredFile): ModelInfo & { readonly report: Report } {
  if (version > 1) {
    const catalogue = model(catalogueSchema);
    return { ...infoOf(catalogue), report: catalogue.report };
  }
  const { name, inputs, outputs, report } = model(scriptSchema);
  return { name, inputs: portsOf(inputs), outputs: outputs.map((output) => output.name), report };
}

/** What a file says of itself. It needs no card. */
export function describeStored(path: string): { source: ModelSource; report: Report } {
  const { report, ...info } = withStored(path, describe);
  function specialise(): never {
    throw new Refusal(`${path} is compiled already, and holds no graph`, {
      notes: ["give the model that it was made from"],
    });
  }
  return { source: { ...info, specialise }, report };
}
