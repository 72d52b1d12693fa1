/** What each of NVIDIA's architectures has, and which targets suit a card. */
import { Refusal } from "@core/ir";
import { architectureOf, plainName } from "@dialect/gpu-layout";

/** By the "Target ISA Notes" of each instruction in the PTX ISA manual. */
export type Feature =
  /** With 32 bytes along K, and for bf16 and tf32 too. Without it, mma.sync has Turing's shapes. */
  | "mma.sync"
  | "mma.sync of fp8"
  | "mma.sync with block scales"
  | "cp.async"
  | "red of vectors"
  | "wgmma"
  /** With tensor memory, block scales and pairs of blocks. */
  | "tcgen05"
  | "tcgen05 of int8"
  /** With mbarriers, setmaxnreg and clusters. */
  | "TMA"
  /** Where the manual does not warn that it is slow. */
  | "multicast"
  | "stmatrix"
  | "programmatic dependent launch";

const ampere: readonly Feature[] = ["mma.sync", "cp.async"];
const ada: readonly Feature[] = [...ampere, "mma.sync of fp8"];
const withRed: readonly Feature[] = [...ada, "red of vectors"];
const withTma: readonly Feature[] = [...withRed, "TMA", "stmatrix", "programmatic dependent launch"];
const withScales: readonly Feature[] = [...withTma, "mma.sync with block scales"];
const withMulticast: readonly Feature[] = [...withTma, "multicast"];
const withTcgen05: readonly Feature[] = [...withMulticast, "tcgen05"];
const blackwell: readonly Feature[] = [...withTcgen05, "tcgen05 of int8"];

export interface Architecture {
  readonly features: readonly Feature[];
  readonly sharedKibPerSm: number;
  readonly warpsPerSm: number;
  readonly blocksPerSm: number;
  /** Of its best-known card. A device knows its own. */
  readonly multiprocessors: number;
  /** The first release of NVRTC that serves it. `__maxnreg__` came with 12.4. */
  readonly nvrtc: string;
}

type Row = readonly [readonly Feature[], number, number, number, number, string];

/** CUDA C++ Programming Guide, "Technical Specifications per Compute Capability". */
// biome-ignore format: a table
const rows: Readonly<Record<string, Row>> = {
  //        features                     KiB  warps blocks SMs  NVRTC
  sm_75:   [[],                           64,  32,  16,   40, "12.4"], // T4
  sm_80:   [ampere,                      164,  64,  32,  108, "12.4"], // A100
  sm_86:   [ampere,                      100,  48,  16,   82, "12.4"], // RTX 3090
  sm_87:   [ampere,                      164,  48,  16,   16, "12.4"], // Jetson AGX Orin
  sm_89:   [ada,                         100,  48,  24,  128, "12.4"], // RTX 4090
  sm_90a:  [[...withMulticast, "wgmma"], 228,  64,  32,  132, "12.4"], // H100 SXM
  sm_100:  [withRed,                     228,  64,  32,  148, "12.8"], // B200
  sm_100a: [blackwell,                   228,  64,  32,  148, "12.8"],
  sm_103a: [withTcgen05,                 228,  64,  32,  148, "12.9"], // B300
  sm_110a: [blackwell,                   228,  48,  24,   20, "13.0"], // Jetson AGX Thor
  sm_120:  [withRed,                     100,  48,  24,  170, "12.8"], // RTX 5090
  sm_120a: [withScales,                  100,  48,  24,  170, "12.8"],
  sm_121a: [withScales,                  100,  48,  24,   48, "12.9"], // DGX Spark
};

export const cudaTargetNames: readonly string[] = Object.keys(rows);

/** `compute_89` is the kernels of `sm_89` as PTX, which the driver compiles for any later card. These ask for the least shared memory. */
const portable = [75, 86, 89, 120];

export const isPortable = (targetName: string): boolean => targetName.startsWith("compute_");

/** What NVRTC compiles for. */
export const compiledAs = (targetName: string): string => architectureOf(targetName).replace("compute_", "sm_");

export const isCudaTarget = (name: string): boolean =>
  [...cudaTargetNames, ...portable.map((capability) => `compute_${capability}`)].includes(architectureOf(name));

export function architectureNamed(name: string): Architecture {
  if (!isCudaTarget(name))
    throw new Refusal(`there is no NVIDIA target ${JSON.stringify(name)}`, {
      notes: [`the targets are ${cudaTargetNames.join(", ")}`],
    });
  const [features, sharedKibPerSm, warpsPerSm, blocksPerSm, multiprocessors, nvrtc] = rows[compiledAs(name)];
  return { features, sharedKibPerSm, warpsPerSm, blocksPerSm, multiprocessors, nvrtc };
}

/** A cubin also runs on later minors, unless its name has the `a`. */
const earlierMinors: Readonly<Record<string, string>> = { sm_103: "sm_100", sm_121: "sm_120" };

/** The targets whose kernels a card can run, the best first. One before Turing has none. */
export function targetsForCard(architecture: string): string[] {
  const known = [`${architecture}a`, earlierMinors[architecture] ?? architecture].filter(isCudaTarget);
  const nearest = portable.findLast((capability) => capability <= Number(architecture.slice("sm_".length)));
  if (!nearest) return [];
  const general = known.find((name) => !name.endsWith("a")) ?? `compute_${nearest}`;
  return [...new Set([...known, general, plainName(general)])];
}
