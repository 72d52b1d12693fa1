/** The flags that several commands share, and how their text is read. This file loads nothing of the compiler. */
import { InvalidArgumentError, Option } from "commander";
import { quote } from "shlex";

export const stages = ["graph", "tile", "block", "layout", "schedule", "thread", "source", "ptx"] as const;
export type Stage = (typeof stages)[number];

export interface KernelFlags {
  readonly dim?: ReadonlyMap<string, number>;
  readonly input?: ReadonlyMap<string, string>;
  readonly fastMath?: boolean;
  readonly fp16?: boolean;
  readonly bf16?: boolean;
  readonly tf32?: boolean;
  readonly tune?: boolean;
}

export interface DeviceFlags extends KernelFlags {
  readonly device: string;
}

export interface TargetFlags extends KernelFlags {
  readonly target: string;
}

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError(`${text} is not a whole number.`);
  return Number(text);
}

export function positiveInteger(text: string): number {
  if (wholeNumber(text) === 0) throw new InvalidArgumentError("It must be at least 1.");
  return Number(text);
}

/** Extents, as in 64x128. */
export function extents(text: string): number[] {
  if (!/^[1-9]\d{0,5}(x[1-9]\d{0,5}){0,7}$/.test(text))
    throw new InvalidArgumentError("Write up to 8 extents from 1 to 999999, as in 64x128.");
  return text.split("x").map(Number);
}

/** Gathers the repeats of a flag whose argument is NAME=VALUE. */
function collector<Value>(form: RegExp, read: (text: string) => Value) {
  return (text: string, earlier: ReadonlyMap<string, Value> = new Map()): ReadonlyMap<string, Value> => {
    const [, name, value] = form.exec(text) ?? [];
    if (name === undefined) throw new InvalidArgumentError("Write a name, then =, then its value.");
    if (earlier.has(name)) throw new InvalidArgumentError(`${name} is given twice.`);
    return new Map(earlier).set(name, read(value));
  };
}

/** A flag as it can be pasted into a shell. */
export const suggestion = (flag: string, name: string, value: string): string => `${flag} ${quote(`${name}=${value}`)}`;

export const inputOption = (meaning = "a model's input: a scalar's value, or a tensor's file"): Option =>
  new Option("--input <NAME=VALUE>", `${meaning}; may be repeated`).argParser(collector(/^([^=]+)=(.+)$/s, String));

export const dimensionOption = (): Option =>
  new Option("--dim <NAME=N>", "the value of a named size, or of INPUT:AXIS; may be repeated").argParser(
    collector(/^(.+)=(.+)$/s, wholeNumber),
  );
function range(text: string): { min: number; max: number } {
  const [min, max] = /^(\d+)\.\.(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (!(min <= max)) throw new InvalidArgumentError("Write the least and the greatest, as in 1..64.");
  return { min, max };
}

export const rangeOption = (): Option =>
  new Option("--range <NAME=MIN..MAX>", "leave a size of a .tw file free; may be repeated").argParser(
    collector(/^(.+)=(.+)$/s, range),
  );
export const fastMathOption = (): Option => new Option("--fast-math", "allow approximate arithmetic");
export const halfOption = (): Option => new Option("--fp16", "round an f32 model's weights and activations to f16");
export const bfloatOption = (): Option =>
  new Option("--bf16", "the same with bf16, which has the range of f32").conflicts("fp16");
export const tf32Option = (): Option => new Option("--tf32", "let a model's f32 products take their factors as tf32");
/** Of a front end, whose defaults fit the target. */
export const archOption = (): Option => new Option("--arch <arch>", "the target to choose tiles for").default("sm_90a");
