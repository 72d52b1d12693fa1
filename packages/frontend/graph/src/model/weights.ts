/** A model's fixed values on its device. Its plans for different shapes share those that they make alike. */
import type { Value } from "@core/ir";
import type { Device, Storage } from "@core/runtime";
import { Check, Constant } from "../dialect/ops.ts";
import { arrayType } from "../dialect/types.ts";
import { bytesOf, type Place } from "../lowering/kernel-argument.ts";
import type { Plan } from "./plan.ts";
import type { Programs } from "./programs.ts";

/** Where the checks of a plan's preparations report. `verify` throws for one that has failed. */
interface Checking {
  placeOf(check: Value): Place;
  verify(): void;
}

export class Weights {
  readonly #device: Device;
  readonly #programs: Programs;
  /** A recipe names its ingredients by their numbers, so that it stays short however deep they go. */
  readonly #numbersByRecipe = new Map<string, number>();
  readonly #numbers = new WeakMap<Value, number>();
  readonly #kept = new Map<number, Storage>();

  constructor(device: Device, programs: Programs) {
    this.#device = device;
    this.#programs = programs;
  }

  /** Puts a fixed value on the device, unless it is there. What it is made from is kept only if something else has asked for that. */
  storageOf(weight: Value, plan: Plan, checking: Checking): Storage {
    const numberOf = (value: Value): number => this.#numberOf(value, plan);
    for (const value of ingredientsOf(weight, plan, (each) => this.#numbers.has(each))) numberOf(value);
    const passing = new Map<number, Storage>();
    const found = (value: Value): Storage | undefined =>
      this.#kept.get(numberOf(value)) ?? passing.get(numberOf(value));
    const placeOf = (value: Value): Place =>
      value.definedBy(Check) ? checking.placeOf(value) : { storage: found(value) as Storage, offset: 0 };
    try {
      for (const value of ingredientsOf(weight, plan, (each) => this.#kept.has(numberOf(each)))) {
        if (found(value)) continue;
        const storage = this.#device.allocate(bytesOf(arrayType(value)));
        passing.set(numberOf(value), storage);
        const [step, constant] = [plan.preparations.get(value), value.definedBy(Constant)];
        if (step) this.#programs.launcher(step, placeOf)();
        else if (constant) this.#device.write(storage, 0, constant.elements.bytes);
        if (step?.checks.length) checking.verify();
      }
      const storage = found(weight) as Storage;
      this.#kept.set(numberOf(weight), storage);
      passing.delete(numberOf(weight));
      return storage;
    } finally {
      for (const storage of passing.values()) storage.dispose();
    }
  }

  dispose(): void {
    for (const storage of this.#kept.values()) storage.dispose();
    this.#kept.clear();
  }

  /** Equal only for equal values. */
  #numberOf(value: Value, plan: Plan): number {
    const known = this.#numbers.get(value);
    if (known !== undefined) return known;
    const step = plan.preparations.get(value);
    const recipe = step
      ? `${step.key}(${step.kernel.buffers.map((buffer) => this.#numberOf(buffer, plan))})`
      : (value.definedBy(Constant)?.elements.key ?? "empty");
    const number = this.#numbersByRecipe.get(recipe) ?? this.#numbersByRecipe.size;
    this.#numbersByRecipe.set(recipe, number);
    this.#numbers.set(value, number);
    return number;
  }
}

/** A weight and all that it takes to make it, each after its own ingredients. The chain may be deeper than the call stack. */
function ingredientsOf(weight: Value, { preparations }: Plan, isReady: (value: Value) => boolean): Value[] {
  const needed = new Set<Value>();
  const need = (value: Value): unknown => isReady(value) || needed.add(value);
  need(weight);
  for (const value of needed) preparations.get(value)?.kernel.buffers.forEach(need);
  // Kernels were made in the order in which they run, and after every constant.
  return [...needed].sort((a, b) => a.id - b.id);
}
