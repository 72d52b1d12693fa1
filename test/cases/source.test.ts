/** The simulator never reads the printed C++, so every case's kernels must at least get through NVRTC. The reference device gives their values. */
import { ReferenceDevice } from "@backend/cpu";
import { compileCudaAsync, cudaTarget, generateCuda, optionsFor, whyNoNvrtc } from "@backend/cuda";
import type { Operation } from "@core/ir";
import type { Executable, Variant } from "@core/runtime";
import { describe, expect, test } from "vitest";
import { caseLists } from "./index.ts";

const target = cudaTarget("sm_90a");

class CompilingDevice extends ReferenceDevice {
  readonly logs: Promise<string>[] = [];

  override load(program: Operation, variant: Variant): Executable {
    const generated = generateCuda(program, variant, target);
    this.logs.push(compileCudaAsync(generated.source, target.name, optionsFor(generated)).then(({ log }) => log));
    return super.load(program, variant);
  }
}

describe.skipIf(whyNoNvrtc()).each(Object.entries(caseLists))("%s on cpu, and in NVRTC", (_, cases) => {
  test.each(cases)("$name", async ({ run }) => {
    const device = new CompilingDevice();
    await run(device);
    for (const log of await Promise.all(device.logs)) expect(log).toMatch(/Compiling entry function/);
  });
});
