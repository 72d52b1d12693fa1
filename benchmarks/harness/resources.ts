import type { Target } from "@dialect/gpu-layout";
import type { Report } from "tilewright";
import type { Resources } from "../report/rows.ts";

export function resourcesOf({ kernels }: Report, { waveSize, limits }: Target): Resources {
  const heaviest = kernels.reduce((most, kernel) =>
    Number(kernel.registers) > Number(most.registers) ? kernel : most,
  );
  return {
    launches: kernels.length,
    registers: Number(heaviest.registers),
    occupancy: (Number(heaviest.blocksPerSm) * heaviest.threads) / waveSize / limits.warpsPerSm,
    spillBytes: kernels.reduce((sum, kernel) => sum + Number(kernel.spillBytes), 0),
  };
}
