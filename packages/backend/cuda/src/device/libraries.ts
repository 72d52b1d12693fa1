/** Finds the addon, NVRTC and the driver. Each is opened when it is first needed, and any of them may be missing. */

import { type Opened, once, required, VendorCompiler } from "@core/runtime";
import { type Addon, type Driver, loadAddon } from "@native/addon";

const openAddon: () => Opened<Addon> = once<void, Addon>(loadAddon);

export const nvrtc: VendorCompiler = new VendorCompiler({
  name: "NVRTC",
  homeVariable: "CUDA_HOME",
  files: ["libnvrtc.so.13", "libnvrtc.so.12"],
  load: (libraries) => required(openAddon()).openCompiler("cuda", libraries),
});

/** The driver belongs to the system: a toolkit's `libcuda` is only a stub to link against. */
export const openDriver: (ordinal: number) => Opened<Driver> = once((ordinal: number) =>
  required(openAddon()).openDriver("cuda", ["libcuda.so.1"], ordinal),
);

/** Whether NVRTC, which must be there, is of that version or a later one. */
export const hasNvrtcOf = (version: string): boolean =>
  required(nvrtc.open()).version().localeCompare(version, "en", { numeric: true }) >= 0;

/** Why nothing can be compiled to a cubin here, or nothing for that target, in one line; or undefined if it can. */
export function whyNoNvrtc(targetName?: string): string | undefined {
  const opened = nvrtc.open();
  if (opened.missing !== undefined) return opened.missing;
  // `__maxnreg__` came with 12.4, and Blackwell with 12.8.
  const [needed, subject] = /^sm_1\d\d/.test(targetName ?? "") ? ["12.8", targetName] : ["12.4", "Tilewright"];
  return hasNvrtcOf(needed) ? undefined : `NVRTC is ${opened.value.version()}, and ${subject} needs ${needed} or later`;
}
