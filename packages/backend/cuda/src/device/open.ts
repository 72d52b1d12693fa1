import { Refusal } from "@core/ir";
import { CardDevice, type Opened, once, required, type Toolchain } from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { generateCuda } from "../generate.ts";
import { cudaTarget, cudaTargetNames } from "../target.ts";
import { openDriver, whyNoNvrtc, whyNvrtcIsTooNew } from "./libraries.ts";
import { compileCuda, compileCudaAsync, optionsFor } from "./nvrtc.ts";
import { reportOf } from "./report.ts";

export type CudaDevice = CardDevice<Target>;

export const cudaToolchain: Toolchain<Target> = {
  generate: generateCuda,
  build(generated, target) {
    const compiled = compileCuda(generated.source, target.name, optionsFor(generated));
    return { binary: compiled.cubin, report: reportOf(generated, target, compiled) };
  },
  async buildAsync(generated, target) {
    const compiled = await compileCudaAsync(generated.source, target.name, optionsFor(generated));
    return { binary: compiled.cubin, report: reportOf(generated, target, compiled) };
  },
};

/** Cards whose target has another name. Hopper's own instructions need the `a`; a cubin also runs on later minors. */
const targetNames: Readonly<Record<string, string>> = { sm_90: "sm_90a", sm_103: "sm_100", sm_121: "sm_120" };

const open: (ordinal: number) => Opened<CudaDevice> = once((ordinal: number) => {
  const driver = required(openDriver(ordinal));
  const { name, architecture, multiprocessors } = driver.info();
  const targetName = targetNames[architecture] ?? architecture;
  if (!cudaTargetNames.includes(targetName))
    throw new Refusal(`${name} is an ${architecture}, and the NVIDIA targets are ${cudaTargetNames.join(", ")}`);
  const target = { ...cudaTarget(targetName), multiprocessors };
  return new CardDevice(ordinal === 0 ? "cuda" : `cuda:${ordinal}`, target, driver, cudaToolchain);
});

/** The device of a card, always the same object. It needs NVRTC only once it compiles. */
export const cudaDevice = (ordinal = 0): CudaDevice => required(open(ordinal));

/** What this machine lacks to compile and run on a card (the addon, the driver, a GPU or NVRTC), in one line; or undefined. */
export const whyNoCuda = (ordinal = 0): string | undefined =>
  open(ordinal).missing ?? whyNoNvrtc(cudaDevice(ordinal).target.name) ?? whyNvrtcIsTooNew();

/** The first card, running the kernels that an older architecture gets. With it one card tests every way of lowering. */
export function cudaDeviceImitating(architecture: string): CudaDevice {
  const { target } = cudaDevice();
  const older = cudaTarget(architecture);
  const imitation = { ...older, name: target.name, limits: target.limits };
  return new CardDevice(`cuda as ${architecture}`, imitation, required(openDriver(0)), cudaToolchain);
}
