import { generateCuda } from "../generate.ts";
import { cudaTarget } from "../target.ts";
import { CudaDevice } from "./cuda-device.ts";
import { type Opened, once, openDriver, openNvrtc, required } from "./libraries.ts";

/** Cards whose target has another name. Hopper's own instructions need the `a`; a cubin also runs on later minors. */
const targetNames: Readonly<Record<string, string>> = { sm_90: "sm_90a", sm_103: "sm_100", sm_121: "sm_120" };

const open: (ordinal: number) => Opened<CudaDevice> = once((ordinal: number) => {
  const driver = required(openDriver(ordinal));
  required(openNvrtc());
  const { architecture } = driver.info();
  const target = cudaTarget(targetNames[architecture] ?? architecture);
  return new CudaDevice(ordinal === 0 ? "cuda" : `cuda:${ordinal}`, target, driver, generateCuda);
});

/** The device of a card, always the same object. Refuses with the line that `whyNoCuda` gives. */
export const cudaDevice = (ordinal = 0): CudaDevice => required(open(ordinal));

/** What this machine lacks to run on a card (the addon, the driver, a GPU or NVRTC), in one line; or undefined. */
export const whyNoCuda = (ordinal = 0): string | undefined => open(ordinal).missing;
