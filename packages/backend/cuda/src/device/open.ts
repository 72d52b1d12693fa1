import { Refusal } from "@core/ir";
import {
  attempt,
  CardDevice,
  type CardKind,
  type GeneratedProgram,
  once,
  required,
  type Toolchain,
} from "@core/runtime";
import type { Target } from "@dialect/gpu-layout";
import { cudaTargetNames, isPortable, targetsForCard } from "../architectures.ts";
import { generateCuda } from "../generate.ts";
import { cudaTarget } from "../target.ts";
import { openDriver, whyNoNvrtc, whyNvrtcIsTooNew } from "./libraries.ts";
import { binaryOf, type CompiledCuda, compileGenerated, compileGeneratedAsync } from "./nvrtc.ts";
import { reportOf } from "./report.ts";

export type CudaDevice = CardDevice<Target>;

const builtFrom = (generated: GeneratedProgram, target: Target, compiled: CompiledCuda) => ({
  binary: binaryOf(compiled, target.name),
  report: reportOf(generated, target, compiled),
});

export const cudaToolchain: Toolchain<Target> = {
  generate: generateCuda,
  build: (generated, target) => builtFrom(generated, target, compileGenerated(generated, target.name)),
  buildAsync: async (generated, target) =>
    builtFrom(generated, target, await compileGeneratedAsync(generated, target.name)),
};

/** It makes no context on the card. */
export function describeCudaCard(ordinal: number): CardKind {
  const { name, architecture } = required(openDriver(ordinal)).info();
  const targets = targetsForCard(architecture);
  if (targets.length === 0)
    throw new Refusal(`${name} is an ${architecture}, and the NVIDIA targets are ${cudaTargetNames.join(", ")}`);
  return { name, architecture, targets, isKnown: !isPortable(targets[0]), hasRun: architecture === "sm_90" };
}

const open = once((ordinal: number) =>
  once((targetName: string): CudaDevice => {
    const [driver, { targets }] = [required(openDriver(ordinal)), describeCudaCard(ordinal)];
    const target = { ...cudaTarget(targetName), multiprocessors: driver.info().multiprocessors };
    return new CardDevice(ordinal === 0 ? "cuda" : `cuda:${ordinal}`, target, driver, cudaToolchain, targets);
  }),
);

/** The device of a card for one of its targets, always the same object. It needs NVRTC only once it compiles. */
export const cudaDevice = (ordinal = 0, targetName: string = describeCudaCard(ordinal).targets[0]): CudaDevice =>
  required(required(open(ordinal))(targetName));

/** What this machine lacks to compile and run on a card (the addon, the driver, a GPU or NVRTC), in one line; or undefined. */
export function whyNoCuda(ordinal = 0, targetName?: string): string | undefined {
  const opened = attempt(() => cudaDevice(ordinal, targetName));
  return opened.missing !== undefined ? opened.missing : (whyNoNvrtc(opened.value.target.name) ?? whyNvrtcIsTooNew());
}

/**
 * The first card, running the kernels that another architecture gets. With it one card tests every way of lowering. A portable
 * target's are compiled as its own too. Block scales for which the card has no instruction are applied by arithmetic.
 */
export function cudaDeviceImitating(architecture: string): CudaDevice {
  const [{ target }, other] = [cudaDevice(), cudaTarget(architecture)];
  const owned = target.mmaInstructions.map(({ name }) => name);
  const mmaInstructions = other.mmaInstructions.filter(({ name, scales }) => !scales || owned.includes(name));
  const imitation = isPortable(architecture) ? other : { ...other, name: target.name, mmaInstructions };
  return new CardDevice(`cuda as ${architecture}`, imitation, required(openDriver(0)), cudaToolchain);
}
