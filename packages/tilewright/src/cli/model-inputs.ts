/** Inputs for a model that a command is given none for, and the outputs to expect. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cpu } from "@backend/cpu";
import { isFloat, Refusal } from "@core/ir";
import { type Device, Tensor } from "@core/runtime";
import {
  checkInputs,
  describeInput,
  Elements,
  extentsOf,
  fixInputs,
  type GivenInput,
  type graph,
  type InputInfo,
  type ModelSource,
  type NamedTensors,
  pinnedAll,
  readOnnxDataSets,
  sizeNamesIn,
} from "@frontend/graph";
import { evaluateModel } from "../models.ts";
import { type KernelFlags, suggestion } from "./flags.ts";
import { isValue, readModelInputs, takesValue, tensorOf } from "./input-values.ts";
import type { ModelFile } from "./model-file.ts";
import { checkSizeNames } from "./settings.ts";

export interface ModelTrial {
  readonly label: string;
  readonly inputs: NamedTensors;
  expected(): NamedTensors;
}

function storedTrials({ title, source }: ModelFile, folder: string, device: Device): ModelTrial[] {
  return readOnnxDataSets(folder).map((set, _, { length }) => {
    const byName = (what: "inputs" | "outputs", names: readonly string[], where: Device): NamedTensors => {
      if (set[what].length !== names.length)
        throw new Refusal(
          `${join(folder, set.name)} holds ${set[what].length} ${what}, and the model has ${names.length}`,
        );
      return Object.fromEntries(set[what].map((tensor, at) => [names[at], tensorOf(tensor, where)]));
    };
    return {
      label: length > 1 ? join(title, set.name) : title,
      inputs: byName(
        "inputs",
        source.inputs.map(({ name }) => name),
        device,
      ),
      expected: () => byName("outputs", source.outputs ?? [], cpu),
    };
  });
}

/** Unless `--dim` or the files of `--input` state sizes, the inputs that are stored beside a model stand for all. */
function storedInputs(file: ModelFile, { dim, input }: KernelFlags, device: Device): NamedTensors | undefined {
  const { folder } = file;
  const statesSizes = dim !== undefined || ![...(input?.values() ?? [])].every(isValue);
  return folder && !statesSizes && existsSync(join(folder, "test_data_set_0"))
    ? storedTrials(file, folder, device)[0].inputs
    : undefined;
}

/** For each input of the model, the tensor that is stated or stored for it, or else its shape. */
function inputsOf(file: ModelFile, flags: KernelFlags, device: Device): (Tensor | number[])[] {
  const { name: model, inputs } = file.source;
  const { dim = new Map<string, number>() } = flags;
  checkSizeNames(model, sizeNamesIn(inputs), dim);
  const given = { ...storedInputs(file, flags, device), ...readModelInputs(file.source, flags, device) };
  const known = inputs.filter(({ name }) => Object.hasOwn(given, name));
  const sizes = new Map<string | number, number>(dim);
  const tensors = checkInputs({ name: model, inputs: known }, given);
  for (const [at, input] of known.entries())
    for (const [axis, size] of (extentsOf(input) ?? []).entries()) {
      const extent = tensors[at].shape[axis];
      if (typeof size === "string" && dim.has(size) && dim.get(size) !== extent)
        throw new Refusal(`${size} is ${dim.get(size)}, but ${input.name} is ${tensors[at]}`);
      sizes.set(size, extent);
    }
  const open = inputs.filter((input) => !known.includes(input));
  return inputs.map((input) => {
    if (known.includes(input)) return given[input.name];
    const shape = extentsOf(input)?.map((extent) => (typeof extent === "string" ? sizes.get(extent) : extent));
    if (shape?.every((extent) => extent !== undefined)) return shape;
    const flagsWanted = [
      ...sizeNamesIn(open).flatMap((size) => (sizes.has(size) ? [] : suggestion("--dim", size, "N"))),
      ...open.flatMap(({ name, shape }) => (shape ? [] : suggestion("--input", name, "FILE.npy"))),
    ];
    throw new Refusal(`the input ${input.name} of ${model} is ${describeInput(input)}, which leaves its shape open`, {
      notes: [`add ${flagsWanted.join(" ")}`],
    });
  });
}

function refuseForValue(input: InputInfo): never {
  const value = takesValue(input) ? (input.dtype.name === "bool" ? "false" : "N") : "FILE.npy";
  throw new Refusal(`the value of the input ${input.name} decides a shape or a branch`, {
    notes: [
      `add ${suggestion("--input", input.name, value)}${value === "false" ? ", or true" : ""}`,
      "that value is then built in; for one that changes, give the model itself to run or to loadModel",
    ],
  });
}

/**
 * The model's graph, for compiling with no tensors. It would be wrong for any other value of an input that has decided a shape or
 * a branch, so such an input becomes a constant. So does one whose value is written out.
 */
export const graphOf = (file: ModelFile, flags: KernelFlags): graph.GraphOp => specialisedOf(file, flags).graph;

function specialisedOf(
  file: ModelFile,
  flags: KernelFlags,
): { graph: graph.GraphOp; given: GivenInput[]; fixed: Map<string, Elements> } {
  const { source } = file;
  const fixed = new Map<string, Elements>();
  const given = inputsOf(file, flags, cpu).map((each, at): GivenInput => {
    const input = source.inputs[at];
    if (!(each instanceof Tensor)) return { shape: each, elements: () => refuseForValue(input) };
    const elements = (): Elements => {
      const values = new Elements(each.dtype, each.toBytes());
      fixed.set(input.name, values);
      return values;
    };
    if (isValue(flags.input?.get(input.name) ?? "")) elements();
    return { shape: each.shape, elements };
  });
  const specialised = source.specialise(given);
  fixInputs(specialised, fixed);
  return { graph: specialised, given, fixed };
}

/** The same as a model of its own, in which the sizes that are named stay free, and the shapes of its inputs. */
export function settledSource(
  file: ModelFile,
  flags: KernelFlags,
  free: readonly string[],
): [ModelSource, (readonly number[])[]] {
  const [{ source }, { graph, given, fixed }] = [file, specialisedOf(file, flags)];
  const taken = [...source.inputs.keys()].filter((at) => !fixed.has(source.inputs[at].name));
  const shapes = taken.map((at) => pinnedAll(given[at].shape));
  const inputs = taken.map((at, place) => {
    const names = extentsOf(source.inputs[at]);
    const shape = shapes[place].map((extent, axis) => free.find((name) => name === names?.[axis]) ?? extent);
    return { ...source.inputs[at], shape };
  });
  function specialise(own: readonly GivenInput[]): graph.GraphOp {
    const made = source.specialise(given.map((each, at) => own[taken.indexOf(at)] ?? each));
    fixInputs(made, fixed);
    return made;
  }
  return [{ name: source.name, inputs, outputs: graph.outputs, outputInfo: source.outputInfo, specialise }, shapes];
}

/** Floats are random. Integers are 1, which is a token, a position and a mask alike. */
export function exampleInputs(file: ModelFile, flags: KernelFlags, device: Device): NamedTensors {
  const example = ({ dtype }: InputInfo, shape: readonly number[], seed: number): Tensor =>
    isFloat(dtype) ? Tensor.random(dtype, shape, device, { seed }) : Tensor.full(dtype, shape, 1, device);
  return Object.fromEntries(
    inputsOf(file, flags, device).map((each, at) => {
      const input = file.source.inputs[at];
      return [input.name, each instanceof Tensor ? each : example(input, each, at)];
    }),
  );
}

/** A test folder's stored sets, or else one example and what the reference evaluator makes of it. */
export function trialsOf(file: ModelFile, flags: KernelFlags, device: Device): ModelTrial[] {
  const { title, source, folder, isTest } = file;
  if (folder && isTest && !flags.dim && !flags.input) return storedTrials(file, folder, device);
  const inputs = exampleInputs(file, flags, device);
  return [{ label: title, inputs, expected: () => evaluateModel(source, inputs) }];
}
