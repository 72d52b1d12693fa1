/**
 * Checks a caller's named arguments against a signature. This runs before every launch, so whatever depends on the
 * signature alone is worked out once, and a refusal's text is built only when it is thrown.
 */

import { inspect } from "node:util";
import { Refusal, type Scalar } from "@core/ir";
import { deriveSizes, formulasAmong, type SizeFormula } from "./checks/derived-sizes.ts";
import { checkUnclaimed } from "./claims.ts";
import type { Argument, Device } from "./device.ts";
import { scalarConverter } from "./elements.ts";
import { overlap } from "./overlap.ts";
import { type ScalarParameter, type Signature, sizeLimit, type TensorParameter, type Variant } from "./signature.ts";
import { formatShape } from "./strides.ts";
import { Tensor } from "./tensor.ts";
import { VariantNode } from "./variant.ts";

export type NamedArguments = Readonly<Record<string, unknown>>;

/** One call, checked and ready to launch. */
export interface Binding {
  readonly device: Device;
  readonly args: readonly Argument[];
  /** Equal variants are the same object, so this is its own key in a `Map` of executables. */
  readonly variant: Variant;
  /** The `output` and `inout` tensors. */
  readonly outputs: Record<string, Tensor>;
  /** To be disposed of as soon as the launch is queued. */
  readonly scratch: readonly Tensor[];
  /** Clears the `zeroed` tensors. It is for the launch to call, once the program's own requirements have been met. */
  clear(): void;
}

/** `device` is needed only by a call that passes no tensor. If it is given, every tensor must be on it. */
export type Binder = (named: NamedArguments, device?: Device) => Binding;

/** `position` is a place in the flat list of arguments. */
interface TensorSlot extends TensorParameter {
  readonly position: number;
  /** For each axis, the position of its named size, or -1 if its extent is fixed. */
  readonly sizePositions: readonly number[];
}

interface ScalarSlot extends ScalarParameter {
  readonly position: number;
  readonly convert: (value: unknown) => Scalar | undefined;
}

/** The arguments of a call, as far as they are known. */
type Draft = (Argument | undefined)[];

export function binder(signature: Signature): Binder {
  const call = new CallChecker(signature);
  return (named, device) => call.bind(named, device);
}

class CallChecker {
  readonly #signature: Signature;
  readonly #tensors: readonly TensorSlot[];
  readonly #packed: readonly TensorSlot[];
  readonly #scalars: readonly ScalarSlot[];
  readonly #names: ReadonlySet<string>;
  readonly #formulas: ReadonlyMap<string, SizeFormula>;
  readonly #blank: Readonly<Draft>;

  constructor(signature: Signature) {
    const { parameters, sizes } = signature;
    const sizePosition = (extent: number | string): number =>
      typeof extent === "number" ? -1 : parameters.length + sizes.indexOf(extent);
    this.#signature = signature;
    this.#tensors = parameters.flatMap((parameter, position) =>
      parameter.kind === "tensor" ? { ...parameter, position, sizePositions: parameter.shape.map(sizePosition) } : [],
    );
    this.#packed = this.#tensors.filter(({ dtype }) => dtype.bits < 8);
    this.#scalars = parameters.flatMap((parameter, position) =>
      parameter.kind === "scalar" ? { ...parameter, position, convert: scalarConverter(parameter.dtype) } : [],
    );
    const passed = parameters.filter((parameter) => parameter.kind === "scalar" || parameter.role !== "scratch");
    this.#names = new Set([...passed.map(({ name }) => name), ...sizes]);
    this.#formulas = formulasAmong(sizes);
    this.#blank = [...parameters, ...sizes].map(() => undefined);
  }

  bind(named: NamedArguments, requested: Device | undefined): Binding {
    this.#checkNames(named);
    const args = this.#blank.slice();
    const device = this.#takeTensors(named, args, requested);
    for (const slot of this.#scalars) args[slot.position] = this.#takeScalar(slot, named[slot.name]);
    this.#takeSizes(named, args);
    for (const slot of this.#packed) checkWholeBytes(slot, args);
    this.#checkOverlaps(args);

    // Nothing is allocated until every check has passed.
    const outputs: Record<string, Tensor> = {};
    const scratch: Tensor[] = [];
    const zeroed: Tensor[] = [];
    let node = VariantNode.root;
    for (const slot of this.#tensors) {
      const tensor = (args[slot.position] as Tensor | undefined) ?? allocate(slot, args, device);
      args[slot.position] = tensor;
      if (slot.role !== "input") tensor.storage.noteWrite();
      if (slot.zeroed) zeroed.push(tensor);
      if (slot.role === "scratch") scratch.push(tensor);
      else if (slot.role !== "input") outputs[slot.name] = tensor;
      node = node.followedBy(tensor.facts);
    }
    const clear = (): void => {
      for (const tensor of zeroed) tensor.zero();
    };
    return { device, args: args as Argument[], variant: node.variant, outputs, scratch, clear };
  }

  #checkNames(named: NamedArguments): void {
    if (typeof named !== "object" || named === null || named instanceof Tensor || Array.isArray(named)) {
      throw this.#refusal(`${this.#signature.name} takes one object of named arguments, not ${describe(named)}`);
    }
    for (const name in named) {
      if (this.#names.has(name)) continue;
      const meant = nearest(
        name,
        [...this.#names].filter((known) => named[known] === undefined),
      );
      const hint = meant === undefined ? "" : `; did you mean ${meant}?`;
      throw this.#refusal(`${this.#signature.name} takes no argument named ${name}${hint}`);
    }
  }

  #takeTensors(named: NamedArguments, args: Draft, requested: Device | undefined): Device {
    let device = requested;
    for (const slot of this.#tensors) {
      const { name, role } = slot;
      const tensor = named[name];
      if (tensor === undefined) {
        if (role === "output" || role === "scratch") continue;
        throw this.#refusal(`${this.#signature.name} needs the argument ${name}`);
      }
      if (!(tensor instanceof Tensor) || tensor.dtype !== slot.dtype || tensor.shape.length !== slot.shape.length) {
        throw this.#wrongType(slot, tensor);
      }
      if (tensor.disposed) throw new Refusal(`${name} has been disposed`);
      checkUnclaimed(tensor);
      device ??= tensor.device;
      if (tensor.device !== device) {
        const other = requested ? this.#signature.name : this.#tensors.find((first) => args[first.position])?.name;
        throw new Refusal(`${name} is on ${tensor.device.name}, but ${other} is on ${device.name}`, {
          notes: [`${name}.to(device) makes a copy on another device`],
        });
      }
      args[slot.position] = tensor;
      this.#takeShape(slot, tensor, args);
    }
    if (device) return device;
    throw new Refusal(`${this.#signature.name} was given no tensor, so it must be told on which device to run`);
  }

  #takeShape(slot: TensorSlot, tensor: Tensor, args: Draft): void {
    for (let axis = 0; axis < slot.shape.length; axis++) {
      const extent = tensor.shape[axis];
      const position = slot.sizePositions[axis];
      if (position < 0) {
        if (extent !== slot.shape[axis]) throw this.#wrongType(slot, tensor);
      } else if (args[position] === undefined) {
        args[position] = extent;
      } else if (args[position] !== extent) {
        throw new Refusal(`${slot.name} has ${slot.shape[axis]} = ${extent}, but ${this.#origin(position, args)}`);
      }
    }
  }

  #takeScalar({ name, dtype, convert }: ScalarSlot, value: unknown): Scalar {
    if (value === undefined) throw this.#refusal(`${this.#signature.name} needs the argument ${name}`);
    const scalar = convert(value);
    const overflows = typeof scalar === "number" && !Number.isFinite(scalar) && Number.isFinite(value);
    if (scalar !== undefined && !overflows) return scalar;
    throw new Refusal(`${name} is ${describe(value)}, which ${dtype.name} cannot hold`);
  }

  #takeSizes(named: NamedArguments, args: Draft): void {
    const { parameters, sizes } = this.#signature;
    const derived = this.#formulas.size > 0 ? this.#derivedSizes(named, args) : undefined;
    for (let index = 0; index < sizes.length; index++) {
      const name = sizes[index];
      const position = parameters.length + index;
      const given = named[name] ?? derived?.[name];
      if (given === undefined) {
        if (args[position] !== undefined) continue;
        throw this.#refusal(`${this.#signature.name} needs the size ${name}, which none of the given tensors has`);
      }
      if (typeof given !== "number" || !Number.isInteger(given) || given < 0 || given > sizeLimit) {
        throw new Refusal(`${name} is ${describe(given)}, but a size is a whole number from 0 to ${sizeLimit}`);
      }
      args[position] ??= given;
      if (args[position] !== given) throw new Refusal(`${name} is ${given}, but ${this.#origin(position, args)}`);
    }
  }

  #derivedSizes(named: NamedArguments, args: Draft): Record<string, number> {
    const { parameters, sizes } = this.#signature;
    const known = sizes.map((name, at) => [name, args[parameters.length + at] ?? named[name]] as const);
    return deriveSizes(
      this.#formulas,
      Object.fromEntries(known.flatMap(([name, value]) => (typeof value === "number" ? [[name, value]] : []))),
    );
  }

  /** Blocks run in no order, so what one writes must not be what another reads or writes by a different name. */
  #checkOverlaps(args: Draft): void {
    for (const slot of this.#tensors) {
      const written = args[slot.position] as Tensor | undefined;
      if (slot.role === "input" || !written) continue;
      if (written.overlapsItself) {
        throw new Refusal(`${slot.name} is written, but its strides ${formatShape(written.strides)} overlap`);
      }
      for (const other of this.#tensors) {
        const tensor = args[other.position] as Tensor | undefined;
        if (other === slot || !tensor || !overlap(written, tensor)) continue;
        throw new Refusal(`${slot.name} is written, but it shares memory with ${other.name}`, {
          notes: ["a kernel that works in place takes that tensor once, as an in-out parameter"],
        });
      }
    }
  }

  /** Says which tensor first gave the size at `position` its value. */
  #origin(position: number, args: Draft): string {
    const first = this.#tensors.find((slot) => args[slot.position] && slot.sizePositions.includes(position));
    const size = this.#signature.sizes[position - this.#signature.parameters.length];
    return `${first?.name} has ${size} = ${args[position]}`;
  }

  #wrongType(slot: TensorSlot, value: unknown): Refusal {
    return new Refusal(`${slot.name} must be a tensor of ${formatType(slot)}, but it is ${describe(value)}`);
  }

  /** A refusal that also shows how to make the call. */
  #refusal(reason: string): Refusal {
    const passed = this.#signature.parameters.filter(({ name }) => this.#names.has(name));
    const entries = passed.map((parameter) =>
      parameter.kind === "scalar"
        ? `${parameter.name}: ${parameter.dtype.name}`
        : `${parameter.name}${parameter.role === "output" ? "?" : ""}: ${formatType(parameter)}`,
    );
    return new Refusal(reason, { notes: [`it takes { ${entries.join(", ")} }`] });
  }
}

function checkWholeBytes({ name, dtype, shape, sizePositions }: TensorSlot, args: Draft): void {
  const row = Number(args[sizePositions[shape.length - 1]] ?? shape.at(-1));
  if ((row * dtype.bits) % 8 !== 0)
    throw new Refusal(`a row of ${name}, ${row} elements of ${dtype.name}, is not whole bytes`, {
      notes: ["pad the last axis"],
    });
}

function allocate({ dtype, shape, sizePositions }: TensorSlot, args: Draft, device: Device): Tensor {
  const extents = shape.map((extent, axis) =>
    typeof extent === "number" ? extent : Number(args[sizePositions[axis]]),
  );
  return Tensor.empty(dtype, extents, device);
}

const formatType = ({ dtype, shape }: TensorParameter): string => `${dtype.name}${formatShape(shape)}`;

function describe(value: unknown): string {
  if (typeof value !== "object" || value === null) return inspect(value);
  return value instanceof Tensor ? `${value}` : `an instance of ${value.constructor?.name ?? "Object"}`;
}

/** The candidate that `name` is most likely a slip for: the same but for case, or for an edit in every three letters. */
function nearest(name: string, candidates: readonly string[]): string | undefined {
  const distances = candidates.map((candidate) => editDistance(name.toLowerCase(), candidate.toLowerCase()));
  const least = Math.min(...distances);
  return least <= Math.round(name.length / 3) ? candidates[distances.indexOf(least)] : undefined;
}

function editDistance(from: string, to: string): number {
  let row = Array.from({ length: to.length + 1 }, (_, column) => column);
  for (const letter of from) {
    const next = [row[0] + 1];
    for (let column = 0; column < to.length; column++) {
      next.push(Math.min(row[column + 1] + 1, next[column] + 1, row[column] + Number(letter !== to[column])));
    }
    row = next;
  }
  return row[to.length];
}
