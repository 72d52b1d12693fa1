/** A model's compiled kernels, which its plans for different shapes share. */

import { setImmediate } from "node:timers/promises";
import type { Value } from "@core/ir";
import type { Configuration, Device, Executable } from "@core/runtime";
import { arrayType } from "../dialect/types.ts";
import { type KernelArgument, type Place, tensorsFor } from "../lowering/kernel-argument.ts";
import type { Plan, Step } from "./plan.ts";
import { Recent } from "./recent.ts";
import { storedTiling, tune } from "./tuning.ts";

export type Progress = (compiled: number, total: number) => void;

interface Loaded {
  readonly executable: Executable;
  readonly args: readonly KernelArgument[];
}

/** How many of the latest kernels a new plan may find compiled. */
const mostShared = 256;

export class Programs {
  readonly #device: Device;
  readonly #loading = new Recent<string, Promise<Loaded>>(mostShared);
  /** A kernel stays loaded for as long as a plan has it. */
  readonly #loaded = new WeakMap<Step, Loaded>();
  readonly #tunes: boolean;
  /** One search runs at a time, since each holds a kernel's buffers. */
  #search: Promise<unknown> = Promise.resolve();

  constructor(device: Device, tunes = false) {
    this.#tunes = tunes;
    this.#device = device;
  }

  /** Compiles side by side each kernel that is new, and leaves the event loop a turn between any two. */
  async compile(plan: Plan, progress?: Progress): Promise<void> {
    const all = [...plan.steps, ...plan.preparations.values()];
    const steps = new Map(all.map((step) => [step.key, step]));
    const loaded = new Map<string, Loaded>();
    let compiled = 0;
    let turn = Promise.resolve();
    const loadTiled = async ({ lowered }: Step, tiling: Configuration | undefined): Promise<Loaded> => {
      turn = turn.then(() => setImmediate());
      await turn;
      const { program, variant, args } = lowered(tiling);
      return {
        args,
        executable: await (this.#device.loadAsync?.(program, variant) ?? this.#device.load(program, variant)),
      };
    };
    const load = async (step: Step): Promise<Loaded> => {
      const stored = storedTiling(step, this.#device);
      if (stored || !this.#tunes || step.tilings.length === 0) return loadTiled(step, stored);
      const found = this.#search.then(() =>
        tune(step, this.#device, async (tiling) => (await loadTiled(step, tiling)).executable),
      );
      this.#search = found.catch(() => {});
      return loadTiled(step, await found);
    };
    progress?.(0, steps.size);
    await Promise.all(
      [...steps].map(async ([key, step]) => {
        const loading = this.#loading.use(key, () => load(step));
        // What has failed is tried again.
        loading.catch(() => this.#loading.drop(key));
        loaded.set(key, await loading);
        progress?.(++compiled, steps.size);
      }),
    );
    for (const step of all) this.#loaded.set(step, loaded.get(step.key) as Loaded);
  }

  executableOf(step: Step): Executable {
    return (this.#loaded.get(step) as Loaded).executable;
  }

  dispose(): void {
    this.#loading.dispose();
  }

  /** A function that launches a compiled step on those buffers. */
  launcher(step: Step, placeOf: (buffer: Value) => Place): () => void {
    const { executable, args } = this.#loaded.get(step) as Loaded;
    const tensors = tensorsFor(
      args,
      [...step.kernel.buffers, ...step.written, ...step.checks.map(({ result }) => result)].map(placeOf),
    );
    const preloads = step.preloads.map(({ result, from }) => {
      const { size, element } = arrayType(result);
      // Not the padding, which in a caller's tensor is its neighbour.
      return { to: placeOf(result), from: from && placeOf(from), bytes: (size * element.bits) / 8 };
    });
    return () => {
      for (const { to, from, bytes } of preloads) {
        if (!from) this.#device.fill(to.storage, to.offset, bytes, 0);
        else if (from.storage !== to.storage || from.offset !== to.offset)
          this.#device.copy(to.storage, to.offset, from.storage, from.offset, bytes);
      }
      executable.launch(tensors);
    };
  }
}
