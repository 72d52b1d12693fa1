import { type GeneratedProgram, type KernelPlan, type KernelReport, plannedReport, type Report } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { whyNoNvrtc } from "./libraries.ts";
import { type CompiledCuda, compileGenerated } from "./nvrtc.ts";
import { blocksPerSm } from "./occupancy.ts";

/** Compiles a program and says what it costs. It needs no GPU; with no NVRTC, that compiler's figures are null. */
export function reportFor(generated: GeneratedProgram, target: Target): Report {
  return reportOf(generated, target, whyNoNvrtc(target.name) ? undefined : compileGenerated(generated, target.name));
}

export function reportOf({ plan }: GeneratedProgram, target: Target, compiled: CompiledCuda | undefined): Report {
  const kernels = plan.kernels.map((kernel) => (compiled ? measured(kernel, target, compiled) : plannedReport(kernel)));
  // A scratch parameter is the binder's to allocate, by the sizes of each call. A plan takes no memory of its own.
  return { target: target.name, scratchBytes: 0, kernels };
}

function measured(kernel: KernelPlan, target: Target, compiled: CompiledCuda): KernelReport {
  const resources = compiled.kernels.get(kernel.name);
  if (!resources) throw new Error(`ptxas did not compile ${kernel.name}:\n${compiled.log}`);
  const { registers, spillBytes, stackBytes } = resources;
  const sharedBytes = kernel.sharedBytes + resources.staticSharedBytes;
  const warnings = [...resources.warnings];
  if (spillBytes > 0) warnings.push(`${spillBytes} bytes of registers spill to local memory`);
  else if (stackBytes > 0) warnings.push(`a stack frame of ${stackBytes} bytes lies in local memory`);
  const resident = blocksPerSm({ threads: kernel.threads, registers, sharedBytes }, target);
  return { ...plannedReport(kernel), registers, spillBytes, stackBytes, sharedBytes, blocksPerSm: resident, warnings };
}
