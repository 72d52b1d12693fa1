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

/** Why nothing can be compiled to a cubin here, in one line; or undefined if it can. */
export const whyNoNvrtc = (): string | undefined => nvrtc.open().missing;
