/** Which of a caller's tensors kernels use where they lie, in place of copies in the model's own buffers. */
import type { Device, Storage, Tensor } from "@core/runtime";
import { bufferMapOf } from "./buffer-map.ts";
import type { Fitting } from "./launcher.ts";
import { overlapsAmong } from "./overlaps.ts";

export interface Binding {
  readonly inputs: readonly Tensor[];
  /** For each output, the tensor that is to have it, if there is one yet. */
  readonly given: readonly (Tensor | undefined)[];
  /** By their buffers. */
  readonly direct: ReadonlyMap<number, Tensor>;
  /** The buffers that are to be new tensors, each with the output that it then is. */
  readonly fresh: ReadonlyMap<number, number>;
  /** Equal where kernels use the same memory. There is none where no later run will. */
  readonly key: string | undefined;
}

const storageNumbers = new WeakMap<Storage, number>();
let storagesSeen = 0;

function keyOf({ storage, byteOffset }: Tensor): string {
  storageNumbers.set(storage, storageNumbers.get(storage) ?? storagesSeen++);
  return `${storageNumbers.get(storage)}+${byteOffset}`;
}

export const startTogether = (a: Tensor, b: Tensor): boolean =>
  a.storage === b.storage && a.byteOffset === b.byteOffset;

/** Kernels were compiled for buffers that start on a vector, and have room to end on one. */
function suits(tensor: Tensor, buffer: number, { blueprint, sizes }: Fitting, device: Device): boolean {
  const { byteOffset, storage } = tensor;
  const end = byteOffset + sizes.of(blueprint.buffers[buffer].bytes);
  return storage.device === device && byteOffset % 16 === 0 && end <= storage.byteLength && tensor.isContiguous;
}

/** An input that becomes an output may be that output's tensor. No other output may overlap anything. */
function directAmong({ inputs, given }: Pick<Binding, "inputs" | "given">, fitting: Fitting, device: Device) {
  const { blueprint } = fitting;
  const { owners, written } = bufferMapOf(blueprint);
  const direct = new Map<number, Tensor>();
  const rivals = given.some(Boolean) ? overlapsAmong([...inputs, ...given]) : undefined;
  inputs.forEach((input, at) => {
    const buffer = blueprint.inputs[at];
    const isSafe = owners[buffer] === buffer && (rivals?.[at].every((rival) => rival < inputs.length) ?? true);
    if (isSafe && suits(input, buffer, fitting, device)) direct.set(buffer, input);
  });
  given.forEach((output, at) => {
    const { buffer } = blueprint.outputs[at];
    if (!output || !written.has(buffer) || !suits(output, buffer, fitting, device)) return;
    const becomesIt = (rival: number): boolean =>
      rival < inputs.length &&
      owners[blueprint.inputs[rival]] === buffer &&
      inputs[rival].isContiguous &&
      startTogether(inputs[rival], output);
    if (rivals?.[inputs.length + at].every(becomesIt)) direct.set(buffer, output);
  });
  return direct;
}

/**
 * With a tensor given for every output, or one that is an input too, kernels read and write the caller's tensors where they can.
 * Else they work on copies, and the same recording serves every run.
 */
export function bound(inputs: Binding["inputs"], given: Binding["given"], fitting: Fitting, device: Device): Binding {
  const hasAll = given.length === fitting.blueprint.outputs.length && given.every(Boolean);
  const isDirect = hasAll || given.some((output) => output && inputs.includes(output));
  const direct = isDirect ? directAmong({ inputs, given }, fitting, device) : new Map<number, Tensor>();
  const key = [...direct].map(([buffer, tensor]) => `${buffer}:${keyOf(tensor)}`).join();
  return { inputs, given, direct, fresh: new Map(), key };
}

/** For a run that is not recorded: kernels use all the tensors that are on the device, and write the outputs that stay there. */
export function boundInPlace(
  binding: Binding,
  stays: (output: string) => boolean,
  fitting: Fitting,
  device: Device,
): Binding {
  const { written } = bufferMapOf(fitting.blueprint);
  const [direct, fresh] = [directAmong(binding, fitting, device), new Map<number, number>()];
  fitting.blueprint.outputs.forEach(({ name, buffer }, at) => {
    if (!binding.given[at] && stays(name) && written.has(buffer) && !direct.has(buffer)) fresh.set(buffer, at);
  });
  const key = direct.size + fresh.size > 0 ? undefined : "";
  return { inputs: binding.inputs, given: binding.given, direct, fresh, key };
}
