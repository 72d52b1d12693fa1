/**
 * Reads what `-Rpass-analysis=kernel-resource-usage` puts in the log, a figure a line:
 *
 *   kernel.hip:9:1: remark: Function Name: matmul_kernel [-Rpass-analysis=kernel-resource-usage]
 *   kernel.hip:9:1: remark:     ScratchSize [bytes/lane]: 0 [-Rpass-analysis=kernel-resource-usage]
 */
export interface KernelResources {
  /** For each lane, VGPRs and AGPRs together. */
  readonly registers: number;
  /** For each lane: what spills, and any array that could not stay in registers. */
  readonly scratchBytes: number;
  /** How many waves a SIMD holds at once. The compiler does not know of the LDS that a launch asks for. */
  readonly wavesPerSimd: number;
}

export function parseResourceRemarks(log: string): Map<string, KernelResources> {
  const [, ...sections] = log.split(/remark: Function Name: /);
  return new Map(
    sections.map((section) => {
      const [name] = section.split(/\s/, 1);
      const figure = (label: string): number => {
        const found = new RegExp(`remark: +${label}(?: \\[.*?\\])?: (\\d+)`).exec(section);
        if (!found) throw new Error(`hipRTC did not give the ${label} of ${name}:\n${log}`);
        return Number(found[1]);
      };
      const registers = figure("VGPRs") + figure("AGPRs");
      return [name, { registers, scratchBytes: figure("ScratchSize"), wavesPerSimd: figure("Occupancy") }];
    }),
  );
}
