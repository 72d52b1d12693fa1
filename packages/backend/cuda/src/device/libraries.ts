/** Finds the addon, NVRTC and the driver. Each is opened when it is first needed, and any of them may be missing. */

import { extname } from "node:path";
import { type Opened, once, required, VendorCompiler } from "@core/runtime";
import { type Addon, type Driver, loadAddon } from "@native/addon";
import { architectureNamed, cudaTargetNames } from "../architectures.ts";

const openAddon: () => Opened<Addon> = once<void, Addon>(loadAddon);

/** The driver belongs to the system: a toolkit's `libcuda` is only a stub to link against. */
const driverFiles = ["libcuda.so.1"];

export const countCards: () => Opened<number> = once<void, number>(() =>
  required(openAddon()).countCards("cuda", driverFiles),
);

export const openDriver: (ordinal: number) => Opened<Driver> = once((ordinal: number) =>
  required(openAddon()).openDriver("cuda", driverFiles, ordinal),
);

const driverMajor: () => Opened<number> = once<void, number>(() =>
  Math.floor(required(openAddon()).cudaDriverVersion(driverFiles) / 1000),
);

/** A driver loads the cubins of its own major version and earlier ones: CUDA Compatibility, "Minor Version Compatibility". */
function driverLoads(major: number): boolean {
  const driver = driverMajor();
  return driver.missing !== undefined || major <= driver.value;
}

const nvrtcFiles = ["libnvrtc.so.13", "libnvrtc.so.12"];

export const nvrtc: VendorCompiler = new VendorCompiler({
  name: "NVRTC",
  homeVariable: "CUDA_HOME",
  files: nvrtcFiles,
  load(libraries) {
    const suitsDriver = (file: string): boolean => driverLoads(Number(extname(file).slice(1)));
    // One that is too new for this driver still compiles for other machines, and so comes last.
    const preferred = (libraries.some(suitsDriver) ? libraries : nvrtcFiles).filter(suitsDriver);
    return required(openAddon()).openCompiler("cuda", [...preferred, ...libraries]);
  },
});

/** Why the driver cannot load what NVRTC makes, in one line; or undefined if it can. Both must be there. */
export function whyNvrtcIsTooNew(): string | undefined {
  const version = required(nvrtc.open()).version();
  if (driverLoads(Number.parseInt(version, 10))) return undefined;
  const major = required(driverMajor());
  return `the NVIDIA driver is for CUDA ${major}, and cannot load what NVRTC ${version} makes: update it, or set CUDA_HOME to a CUDA ${major}`;
}

/** Whether NVRTC, which must be there, is of that version or a later one. */
export const hasNvrtcOf = (version: string): boolean =>
  required(nvrtc.open()).version().localeCompare(version, "en", { numeric: true }) >= 0;

/** Why nothing can be compiled to a cubin here, or nothing for that target, in one line; or undefined if it can. */
export function whyNoNvrtc(targetName?: string): string | undefined {
  const opened = nvrtc.open();
  if (opened.missing !== undefined) return opened.missing;
  const [needed, subject] = [architectureNamed(targetName ?? cudaTargetNames[0]).nvrtc, targetName ?? "Tilewright"];
  return hasNvrtcOf(needed) ? undefined : `NVRTC is ${opened.value.version()}, and ${subject} needs ${needed} or later`;
}
