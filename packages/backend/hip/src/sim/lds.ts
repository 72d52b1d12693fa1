/** The banks of the LDS, as the "AMDGPU Kernel Optimization Guide" of AMD's SHARK project gives them from measurements. */
import type { MemoryGeometry } from "@backend/cpu";
import type { Family } from "../hardware/architecture.ts";

/** The phases of ds_read_b128 among the first 32 lanes, by the first lane of each four. The other 32 go likewise. */
const phasesOf32Banks = [
  [0, 20],
  [4, 16],
  [8, 28],
  [12, 24],
];
const phasesOf64Banks = [
  [0, 12, 20, 24],
  [4, 8, 16, 28],
];

const spelledOut = (phases: readonly number[][], halves: readonly number[]): number[][] =>
  halves.flatMap((half) =>
    phases.map((fours) => fours.flatMap((first) => [0, 1, 2, 3].map((at) => half + first + at))),
  );

/** The guide did not measure CDNA 2, which is taken to be as CDNA 3. */
const banks: Readonly<Record<Family, Pick<MemoryGeometry, "banks" | "wideLoadPhases">>> = {
  cdna2: { banks: 32, wideLoadPhases: spelledOut(phasesOf32Banks, [0, 32]) },
  cdna3: { banks: 32, wideLoadPhases: spelledOut(phasesOf32Banks, [0, 32]) },
  cdna4: { banks: 64, wideLoadPhases: spelledOut(phasesOf64Banks, [0, 32]) },
  rdna3: { banks: 32, wideLoadPhases: spelledOut(phasesOf32Banks, [0]) },
  rdna4: { banks: 32 },
};

/** A sector is a line of the vector L1 cache. */
export const geometryOf = (family: Family): MemoryGeometry => ({
  ...banks[family],
  bankBytes: 4,
  sectorBytes: family === "cdna2" ? 64 : 128,
});
