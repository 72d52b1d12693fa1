/** `.tw` files: models that are compiled on one machine, and run on another with its driver alone. */
import { cpu } from "@backend/cpu";
import { Refusal } from "@core/ir";
import {
  attempt,
  type Device,
  fileInMemory,
  Recorder,
  type Report,
  readScript,
  readTensorFile,
  type StoredScript,
  startsAsScript,
  writeScript,
} from "@core/runtime";
import {
  GraphModel,
  type Model,
  type ModelOptions,
  type ModelSource,
  Planner,
  portsOf,
  recordModel,
  StoredModel,
} from "@frontend/graph";
import { graphKernels } from "@library/kernels";
import { backendFor } from "./backends.ts";
import { cardsOf, device as deviceNamed } from "./devices.ts";

export const isStored = (file: string | Uint8Array): boolean =>
  typeof file === "string" ? /\.tw$/i.test(file) : startsAsScript(file);

function withScript<Result>(file: string | Uint8Array, use: (stored: StoredScript) => Result): Result {
  return typeof file === "string"
    ? readTensorFile(file, (opened) => use(readScript(opened)))
    : use(readScript(fileInMemory(file)));
}

export interface StoringOptions extends ModelOptions {
  readonly target: string;
  /** Of each input, in order. */
  readonly shapes: readonly (readonly number[])[];
}

export async function storeModel(source: ModelSource, path: string, given: StoringOptions): Promise<Report> {
  const { target, shapes, ...options } = given;
  const backend = backendFor(target);
  const recorder = new Recorder(backend.target(target), backend);
  using model = new GraphModel(
    source,
    new Planner(source, recorder, graphKernels, { ...options, sizes: "fixed" }),
    recorder,
    options,
  );
  const ports = source.inputs.map(({ name, dtype }, at) => ({ name, dtype, shape: shapes[at] }));
  const script = await recordModel(source.name, model, recorder, ports);
  writeScript(path, script, recorder.blobs);
  return script.report;
}

/** The first card of that target. Such a file cannot fall back to the cpu, and a card serves it even where it has no compiler. */
export function cardFor(target: string): Device {
  const reasons = new Set<string>();
  let other: Device | undefined;
  for (const { open } of cardsOf(backendFor(target))) {
    const card = attempt(open);
    if (card.missing !== undefined) reasons.add(card.missing);
    else if (card.value.target.name === target) return card.value;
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
  const fixed = (["fp16", "bf16", "fastMath", "tune"] as const).find((option) => options[option] !== undefined);
  if (fixed) throw new Refusal(`a model that is compiled already cannot take the option ${fixed}`);
  return withScript(file, (stored) => {
    if (typeof device === "object") return new StoredModel(stored, device, cpu);
    return new StoredModel(stored, device === "auto" ? cardFor(stored.script.report.target) : deviceNamed(device), cpu);
  });
}

/** What a file says of itself. It needs no card. */
export function describeStored(path: string): { source: ModelSource; report: Report } {
  const { name, inputs, outputs, report } = withScript(path, ({ script }) => script);
  function specialise(): never {
    throw new Refusal(`${path} is compiled already, and holds no graph`, {
      notes: ["give the model that it was made from"],
    });
  }
  return {
    source: { name, inputs: portsOf(inputs), outputs: outputs.map((output) => output.name), specialise },
    report,
  };
}
