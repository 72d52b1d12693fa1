import { type GeneratedProgram, type KernelPlan, type KernelReport, plannedReport, type Report } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { architectureNamed, residentGroups, simdsPerMultiprocessor } from "../hardware/architecture.ts";
import { type CompiledHip, compileHip, whyNoHiprtc } from "./hiprtc.ts";

/** Compiles a program and says what it costs. It needs no GPU; with no hipRTC, that compiler's figures are null. */
export const reportFor = (generated: GeneratedProgram, target: Target): Report =>
  reportOf(generated, target, whyNoHiprtc() ? undefined : compileHip(generated, target.name));

export function reportOf({ plan }: GeneratedProgram, target: Target, compiled: CompiledHip | undefined): Report {
  const kernels = plan.kernels.map((kernel) => (compiled ? measured(kernel, target, compiled) : plannedReport(kernel)));
  return { target: target.name, scratchBytes: 0, kernels };
}

function measured(kernel: KernelPlan, { name, waveSize }: Target, compiled: CompiledHip): KernelReport {
  const resources = compiled.kernels.get(kernel.name);
  if (!resources) throw new Error(`hipRTC did not compile ${kernel.name}:\n${compiled.log}`);
  const { vgprs, agprs, sgprs, scratchBytes, staticLdsBytes } = resources;
  const [waves, registers, ldsBytes] = [kernel.threads / waveSize, vgprs + agprs, kernel.sharedBytes + staticLdsBytes];
  const groups = residentGroups({ waves, registers, ldsBytes }, architectureNamed(name));
  return {
    ...plannedReport(kernel),
    registers,
    // The code object gives one figure for spills and the stack.
    spillBytes: scratchBytes,
    stackBytes: scratchBytes,
    sharedBytes: ldsBytes,
    blocksPerSm: groups,
    vendorFigures: {
      VGPRs: vgprs,
      AGPRs: agprs,
      SGPRs: sgprs,
      "waves per SIMD": (groups * waves) / simdsPerMultiprocessor,
    },
    warnings: scratchBytes > 0 ? [`${scratchBytes} bytes of each lane lie in scratch memory`] : [],
  };
}
