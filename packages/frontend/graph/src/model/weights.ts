/** A model's fixed values on its device. Its plans for different shapes share those that they make alike. */
import { createHash } from "node:crypto";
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

/** A weight's memory is freed when the last share in it is disposed of. */
interface Share {
  readonly storage: Storage;
  dispose(): void;
}

export class Weights {
  readonly #device: Device;
  readonly #programs: Programs;
  readonly #recipes = new WeakMap<Value, string>();
  readonly #kept = new Map<string, { readonly storage: Storage; shares: number }>();

  constructor(device: Device, programs: Programs) {
    this.#device = device;
    this.#programs = programs;
  }

  /** Puts a fixed value on the device, unless it is there. */
  share(weight: Value, plan: Plan, checking: Checking): Share {
    for (const value of ingredientsOf(weight, plan, (each) => this.#recipes.has(each))) this.#recipeOf(value, plan);
    const recipe = this.#recipeOf(weight, plan);
    const kept = this.#kept.get(recipe) ?? { storage: this.#make(weight, plan, checking), shares: 0 };
    this.#kept.set(recipe, kept);
    kept.shares++;
    return {
      storage: kept.storage,
      dispose: () => {
        if (--kept.shares > 0) return;
        kept.storage.dispose();
        this.#kept.delete(recipe);
      },
    };
  }

  /** What it is made from is kept only if something else has a share in that. */
  #make(weight: Value, plan: Plan, checking: Checking): Storage {
    const recipeOf = (value: Value): string => this.#recipeOf(value, plan);
    const passing = new Map<string, Storage>();
    const found = (value: Value): Storage | undefined =>
      this.#kept.get(recipeOf(value))?.storage ?? passing.get(recipeOf(value));
    const placeOf = (value: Value): Place =>
      value.definedBy(Check) ? checking.placeOf(value) : { storage: found(value) as Storage, offset: 0 };
    try {
      for (const value of ingredientsOf(weight, plan, (each) => this.#kept.has(recipeOf(each)))) {
        if (found(value)) continue;
        const storage = this.#device.allocate(bytesOf(arrayType(value)));
        passing.set(recipeOf(value), storage);
        const [step, constant] = [plan.preparations.get(value), value.definedBy(Constant)];
        if (step) this.#programs.launcher(step, placeOf)();
        else if (constant) this.#device.write(storage, 0, constant.elements.bytes);
        if (step?.checks.length) checking.verify();
      }
      const storage = found(weight) as Storage;
      passing.delete(recipeOf(weight));
      return storage;
    } finally {
      for (const storage of passing.values()) storage.dispose();
    }
  }

  /** Equal only for equal values. It is a hash, and so stays short however deep the ingredients go. */
  #recipeOf(value: Value, plan: Plan): string {
    const known = this.#recipes.get(value);
    if (known) return known;
    const step = plan.preparations.get(value);
    const text = step
      ? `${step.key}(${step.kernel.buffers.map((buffer) => this.#recipeOf(buffer, plan))})`
      : (value.definedBy(Constant)?.elements.key ?? "empty");
    const recipe = createHash("sha256").update(text).digest("base64");
    this.#recipes.set(value, recipe);
    return recipe;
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
