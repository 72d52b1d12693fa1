/** What kernels, cases and models become for an AMD target. */
import { ReferenceDevice } from "@backend/cpu";
import { generateHip, hipTarget } from "@backend/hip";
import type { Operation } from "@core/ir";
import { alignedVariant, type Device, type Executable, type GeneratedProgram, type Variant } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { type graph, optimiseGraph, planGraph } from "@frontend/graph";
import type { Kernel } from "@frontend/tracer";
import { graphKernels } from "@library/kernels";
import type { Sizes } from "../examples.ts";

/** Kernels of different parameters have no type in common. */
export function programOf(subject: unknown, arch: string, sizes: Sizes = {}): GeneratedProgram {
  const [kernel, target] = [subject as Kernel, hipTarget(arch)];
  return generateHip(kernel.program(target, sizes), alignedVariant(kernel.signature), target);
}

/** Kernels are traced for the target, and generated for it. The reference device computes their values, which takes least long. */
class GeneratingDevice extends ReferenceDevice {
  override readonly target: Target;
  readonly programs: GeneratedProgram[] = [];

  constructor(target: Target) {
    super();
    this.target = target;
  }

  override load(program: Operation, variant?: Variant): Executable {
    this.programs.push(generateHip(program, variant ?? [], this.target));
    return super.load(program);
  }
}

export async function programsOfCase(run: (device: Device) => unknown, arch: string): Promise<GeneratedProgram[]> {
  const device = new GeneratingDevice(hipTarget(arch));
  await run(device);
  return device.programs;
}

/** Those that make its weights too. `seen` has the keys of the kernels to leave out, and gains the others. */
export function programsOfModel(
  specialised: graph.GraphOp,
  arch: string,
  seen = new Set<string>(),
  options: Parameters<typeof optimiseGraph>[1] = {},
): GeneratedProgram[] {
  const target = hipTarget(arch);
  const { steps, preparations } = planGraph(optimiseGraph(specialised, options), graphKernels, target, {});
  return [...steps, ...preparations].flatMap(({ key, lower }) => {
    if (seen.has(key)) return [];
    seen.add(key);
    return [generateHip(lower().program, lower().variant, target)];
  });
}
