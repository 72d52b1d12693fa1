/** The facts of each AMD architecture, from its ISA manual and from ROCm's "GPU hardware specifications". */
import { Refusal } from "@core/ir";
import { architectureOf, type Banks } from "@dialect/gpu-layout";

export type Family = "cdna2" | "cdna3" | "cdna4" | "rdna3" | "rdna4";

/** What HIP calls a multiprocessor: a compute unit on CDNA, and on RDNA a pair of them, a work-group processor. */
export interface Architecture {
  readonly name: string;
  readonly family: Family;
  readonly waveSize: number;
  readonly wavesPerSimd: number;
  /** For each lane of a SIMD: how many there are, how many a wave may take, and in what steps. CDNA's include AGPRs. */
  readonly registers: { readonly file: number; readonly most: number; readonly step: number };
  readonly ldsBytesPerGroup: number;
  readonly ldsBytesPerMultiprocessor: number;
  /** Each work-group of several waves takes one. */
  readonly barriers: number;
  readonly banks: Banks;
  /** Of the MI250X's die, MI300X, MI355X, RX 7900 XTX and RX 9070 XT. A device knows its own multiprocessors. */
  readonly multiprocessors: number;
  readonly chiplets?: number;
}

/** They each have their own waves and registers, and share the LDS. */
export const simdsPerMultiprocessor = 4;

const kibibyte = 1024;

const cdna = {
  ...{ waveSize: 64, wavesPerSimd: 8, registers: { file: 512, most: 512, step: 8 }, barriers: 16 },
  ...{ ldsBytesPerGroup: 64 * kibibyte, ldsBytesPerMultiprocessor: 64 * kibibyte },
  banks: { cycleBytes: 128, wideLoadLanes: [1, 2, 20] },
} as const;

const rdna = {
  ...{ waveSize: 32, wavesPerSimd: 16, registers: { file: 1536, most: 256, step: 24 }, barriers: 32 },
  ...{ ldsBytesPerGroup: 64 * kibibyte, ldsBytesPerMultiprocessor: 128 * kibibyte },
} as const;

export const architectures: readonly Architecture[] = [
  { name: "gfx90a", family: "cdna2", ...cdna, multiprocessors: 110 },
  { name: "gfx942", family: "cdna3", ...cdna, multiprocessors: 304, chiplets: 8 },
  {
    ...{ name: "gfx950", family: "cdna4", ...cdna, multiprocessors: 256, chiplets: 8 },
    ...{ ldsBytesPerGroup: 160 * kibibyte, ldsBytesPerMultiprocessor: 160 * kibibyte },
    banks: { cycleBytes: 256, wideLoadLanes: [1, 2, 12, 20] },
  },
  { name: "gfx1100", family: "rdna3", ...rdna, multiprocessors: 48, banks: cdna.banks },
  { name: "gfx1201", family: "rdna4", ...rdna, multiprocessors: 32, banks: { cycleBytes: 128 } },
];

export const isRdna = ({ family }: Architecture): boolean => family.startsWith("rdna");

export function architectureNamed(name: string): Architecture {
  const architecture = architectures.find((candidate) => candidate.name === architectureOf(name));
  if (architecture) return architecture;
  throw new Refusal(`there is no AMD target ${JSON.stringify(name)}`, {
    notes: [`the targets are ${architectures.map((known) => known.name).join(", ")}`],
  });
}

/** What one work-group asks of a multiprocessor. */
export interface GroupDemand {
  readonly waves: number;
  readonly ldsBytes: number;
  /** For each lane. Left out, they are no limit. */
  readonly registers?: number;
}

/** How many work-groups one multiprocessor holds at once: the runtime's answer, with no card to ask. */
export function residentGroups({ waves, ldsBytes, registers = 1 }: GroupDemand, architecture: Architecture): number {
  const { file, step } = architecture.registers;
  const byRegisters = Math.floor(file / (Math.ceil(Math.max(registers, 1) / step) * step));
  const slots = simdsPerMultiprocessor * Math.min(architecture.wavesPerSimd, byRegisters);
  const byBarriers = waves > 1 ? architecture.barriers : slots;
  return Math.floor(Math.min(slots / waves, architecture.ldsBytesPerMultiprocessor / ldsBytes, byBarriers));
}
