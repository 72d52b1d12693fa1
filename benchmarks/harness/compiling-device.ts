import { compileCudaAsync, optionsFor } from "@backend/cuda";
import { compileHip } from "@backend/hip";
import type { Operation } from "@core/ir";
import { type Device, type Executable, type Report, Storage, type Timing, type Variant } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { backendFor } from "../../packages/tilewright/src/backends.ts";
import { countInstructions } from "./instructions.ts";

class NoMemory extends Storage {
  protected free(): void {}
}

/**
 * A device that compiles for a target as its card would, into the same disk cache, but holds no data and runs nothing.
 * So a case of any size is posed on it at no cost.
 */
export class CompilingDevice implements Device {
  readonly name: string;
  readonly target: Target;
  /** Of each report that this device has made. */
  readonly instructions = new WeakMap<Report, number>();
  /** By source, since many programs come to the same. */
  readonly #binaries = new Map<string, Promise<Uint8Array>>();
  readonly #loading = new Map<Operation, Map<Variant, Promise<Executable>>>();

  constructor(target: Target) {
    this.name = `compiler for ${target.name}`;
    this.target = target;
  }

  allocate(byteLength: number): Storage {
    return new NoMemory(this, byteLength);
  }

  write(): void {}
  copy(): void {}
  fill(): void {}
  synchronize(): void {}

  read(): void {
    throw new Error(`the ${this.name} holds no data`);
  }

  time(): Timing {
    throw new Error(`the ${this.name} runs nothing`);
  }

  load(program: Operation, variant: Variant): Executable {
    const { generate, report } = backendFor(this.target.name);
    return { report: report(generate(program, variant, this.target), this.target), launch() {} };
  }

  loadAsync(program: Operation, variant: Variant): Promise<Executable> {
    const byVariant = this.#loading.get(program) ?? new Map<Variant, Promise<Executable>>();
    const loading = byVariant.get(variant) ?? this.#compile(program, variant);
    this.#loading.set(program, byVariant.set(variant, loading));
    return loading;
  }

  async #compile(program: Operation, variant: Variant): Promise<Executable> {
    const { target } = this;
    const backend = backendFor(target.name);
    const generated = backend.generate(program, variant, target);
    // hipRTC compiles one program at a time, so another thread would gain it nothing.
    const build = async (): Promise<Uint8Array> =>
      backend.name === "hip"
        ? compileHip(generated, target.name).codeObject
        : (await compileCudaAsync(generated.source, target.name, optionsFor(generated))).cubin;
    const binary = this.#binaries.get(generated.source) ?? build();
    this.#binaries.set(generated.source, binary);
    const count = countInstructions(await binary);
    // This finds the binary in the cache.
    const report = backend.report(generated, target);
    this.instructions.set(report, count);
    return { report, launch() {} };
  }
}
