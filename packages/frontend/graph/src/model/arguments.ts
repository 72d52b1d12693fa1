/** Checks what a caller passes against what a model declares. */
import { Refusal } from "@core/ir";
import { formatShape, Tensor } from "@core/runtime";
import type { InputInfo, ModelSource, Port } from "../plan/source.ts";
import { overlapsAmong } from "../run/overlaps.ts";
import { isSameShape } from "../sizes/shape.ts";
import { asTensor, type Homes, type RunInput } from "./arrays.ts";

export type NamedTensors = Readonly<Record<string, Tensor>>;

type Side = "input" | "output";

const quoted = (names: readonly string[]): string => names.map((name) => JSON.stringify(name)).join(", ");

export const describeInput = ({ dtype, shape }: InputInfo): string =>
  `${dtype.name}${shape ? formatShape(shape.map((extent) => extent ?? "?")) : ""}`;

type Declared = readonly (string | { readonly name: string })[];

/** A decoder has some sixty inputs, and as many outputs, and is asked of them for every token. */
const nameSets = new WeakMap<Declared, ReadonlySet<string>>();

function namesOf(declared: Declared): ReadonlySet<string> {
  const names =
    nameSets.get(declared) ?? new Set(declared.map((each) => (typeof each === "string" ? each : each.name)));
  nameSets.set(declared, names);
  return names;
}

function checkKnown(given: readonly string[], declared: Declared | undefined, what: Side, model: string): void {
  const names = declared && given.length > 0 && namesOf(declared);
  const strangers = names ? given.filter((name) => !names.has(name)) : [];
  if (!names || strangers.length === 0) return;
  throw new Refusal(`${model} has no ${what} ${quoted(strangers)}`, {
    notes: [`its ${what}s are ${quoted([...names])}`],
  });
}

function checkNames(given: object, declared: Declared | undefined, what: Side, model: string): void {
  if (typeof given !== "object" || given === null || given instanceof Tensor || Array.isArray(given)) {
    const named = declared ? `, named ${quoted([...namesOf(declared)])}` : "";
    throw new Refusal(`the ${what}s of ${model} are an object of tensors${named}`);
  }
  checkKnown(Object.keys(given), declared, what, model);
}

const wrongInput = (model: string, input: InputInfo, fault: string): Refusal =>
  new Refusal(`the input ${quoted([input.name])} of ${model} is ${describeInput(input)}, ${fault}`);

/** The tensors in the order of the model's inputs. With `homes`, an array becomes a tensor. */
export function checkInputs(
  { name: model, inputs }: Pick<ModelSource, "name" | "inputs">,
  given: Readonly<Record<string, RunInput>>,
  homes?: Homes,
): Tensor[] {
  checkNames(given, inputs, "input", model);
  return inputs.map((input) => {
    const value = Object.hasOwn(given, input.name) ? given[input.name] : undefined;
    const tensor = homes ? asTensor(value, input, model, homes) : value;
    if (tensor === undefined) throw wrongInput(model, input, "and is missing");
    if (!(tensor instanceof Tensor))
      throw wrongInput(model, input, "and must be a Tensor, an array or { shape, data }");
    if (tensor.disposed) throw wrongInput(model, input, "and the tensor given for it has been disposed");
    const { dtype, shape = tensor.shape } = input;
    const fits =
      shape.length === tensor.shape.length &&
      shape.every((extent, axis) => typeof extent !== "number" || extent === tensor.shape[axis]);
    if (dtype !== tensor.dtype || !fits) throw wrongInput(model, input, `not ${tensor}`);
    return tensor;
  });
}

/** A copy of the object, which the caller may then change. A graph's outputs may have no names until it is built. */
export function checkOutputNames(
  { name, outputs }: Pick<ModelSource, "name" | "outputs">,
  given: NamedTensors = {},
): NamedTensors {
  checkNames(given, outputs, "output", name);
  return { ...given };
}

const wrongOutput = (model: string, { name, dtype, shape }: Port, fault: string): Refusal =>
  new Refusal(
    `the output ${quoted([name])} of ${model} takes a contiguous ${dtype.name}${formatShape(shape)}, ${fault}`,
  );

export function checkKept(
  { name, outputs }: Pick<ModelSource, "name" | "outputs">,
  kept: readonly string[] = [],
): Set<string> {
  if (!Array.isArray(kept)) throw new Refusal(`onDevice is a list of the names of outputs, not ${kept}`);
  checkKnown(kept, outputs, "output", name);
  return new Set(kept);
}

/** For each output in order, the tensor that is given for it, if any. */
export function checkOutputs(model: string, declared: readonly Port[], given: NamedTensors): (Tensor | undefined)[] {
  checkNames(given, declared, "output", model);
  const tensors = declared.map(({ name }) => (Object.hasOwn(given, name) ? given[name] : undefined));
  for (const [at, tensor] of tensors.entries()) {
    if (tensor === undefined) continue;
    const port = declared[at];
    if (
      !(
        tensor instanceof Tensor &&
        tensor.isContiguous &&
        tensor.dtype === port.dtype &&
        isSameShape(tensor.shape, port.shape)
      )
    )
      throw wrongOutput(model, port, `not this ${tensor}`);
    if (tensor.disposed) throw wrongOutput(model, port, "and the tensor given for it has been disposed");
  }
  const rivals = overlapsAmong(tensors);
  const later = rivals.findIndex((others, at) => others.some((other) => other < at));
  if (later >= 0) {
    const names = [declared[Math.min(...rivals[later])].name, declared[later].name];
    throw new Refusal(`the tensors for the outputs ${quoted(names)} of ${model} overlap`);
  }
  return tensors;
}

/** A prepared run may be queued long after its tensors were checked. */
export function checkUndisposed(model: string, tensors: readonly (Tensor | undefined)[]): void {
  const gone = tensors.find((tensor) => tensor?.disposed);
  if (gone) throw new Refusal(`this ${gone} was disposed before ${model} could run on it`);
}
